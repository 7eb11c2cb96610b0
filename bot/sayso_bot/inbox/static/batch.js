// A batch's page follows how its items stand. What they ask for never changes under a finger: a banner says so instead.

import { poll } from "./poll.js";

const byId = (id) => document.getElementById(id);
const switches = [...document.querySelectorAll(".item input")];
const all = document.querySelector("#all input");

function count() {
  const on = switches.filter((each) => each.checked).length;
  byId("chosen").textContent = `${on} of ${switches.length} switched on.`;
  if (all) Object.assign(all, { checked: on === switches.length, indeterminate: on > 0 && on < switches.length });
}

if (all) {
  byId("all").hidden = false;
  all.addEventListener("change", () => switches.forEach((each) => (each.checked = all.checked)));
}
if (switches.length) {
  for (const name of ["change", "pageshow"]) addEventListener(name, count);
  count();
}

poll(
  () => byId("batch").dataset.live,
  (html) => {
    const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("batch");
    for (const part of fresh.children) byId(part.id)?.replaceChildren(...part.childNodes);
    byId("batch").dataset.live = fresh.dataset.live;
    byId("moved-on").hidden = fresh.dataset.waiting === byId("batch").dataset.waiting;
  },
);
