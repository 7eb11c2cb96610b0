// Keeps the Pending page true without moving its rows, since a tap may be on its way to one. A row that has left
// says so where it stands, and arrivals wait behind a bar.

import { poll } from "./poll.js";
import { notify } from "./queue_notifications.js";
import "./queue_keys.js";

const byId = (id) => document.getElementById(id);
const rowsOf = (page) => [...page.getElementById("requests").children];
const stateOf = (row) => row.querySelector("[data-current]");
let drawn = { ...byId("pending").dataset }; // as it was when the rows were drawn
let announced = 0;
const bannered = drawn.halts; // those that the top of the page shows

function renew(part, fresh) {
  if (!part.isEqualNode(fresh)) part.replaceChildren(...fresh.cloneNode(true).childNodes);
}

function renewRows(fresh) {
  for (const row of rowsOf(document)) {
    const current = fresh.getElementById(row.id);
    row.classList.toggle("gone", !current);
    if (current) renew(stateOf(row), stateOf(current));
    else stateOf(row).textContent = "No longer waiting";
  }
}

// Those that belong among the rows are seen. Those that belong on another page show only in the count.
function arrivals(fresh, count) {
  const among = rowsOf(fresh).filter((row) => !byId(row.id) && (!drawn.next || row.dataset.place <= drawn.next));
  return Math.max(among.length, count - drawn.count + document.querySelectorAll(".gone").length);
}

function showHalts(halts) {
  const notice = byId("halts");
  const words = halts ? `Halted: ${halts}` : "Nothing is halted any more.";
  if (notice.textContent !== words) notice.textContent = words;
  notice.hidden = halts === bannered;
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const list = fresh.getElementById("pending");
  const count = Number(list.dataset.count);
  document.title = `${count ? `(${count.toLocaleString("en")}) ` : ""}Pending · Sayso`;
  showHalts(list.dataset.halts);
  renewRows(fresh);
  const arrived = arrivals(fresh, count);
  if (arrived > announced) notify(arrived);
  announced = arrived;

  const bar = byId("refresh");
  if (!rowsOf(document).length && rowsOf(fresh).length) { // there is no row to move
    [drawn, announced, bar.hidden] = [{ ...list.dataset }, 0, true];
    return byId("pending").replaceWith(list);
  }
  byId("pending").dataset.live = list.dataset.live;
  for (const id of ["summary", "rest"]) renew(byId(id), fresh.getElementById(id));
  const words = arrived ? `Show ${arrived} new` : "Refresh the list";
  if (bar.textContent !== words) bar.textContent = words;
  bar.hidden = !arrived && !document.querySelector(".gone");
}

const shown = () => rowsOf(document).map((row) => row.id.replace("request-", ""));
poll(() => `${byId("pending").dataset.live}&shown=${shown()}`, show);
