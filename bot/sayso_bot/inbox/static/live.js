// Keeps a page current by asking its `data-live` address, which answers 204 while nothing has changed.
// The pending list is updated in place. A request's page only says that it has moved on, because what a person is
// about to approve must never change under their finger.

const PAUSE_MS = 2000;
const live = document.querySelector("[data-live]");
const byId = (id) => document.getElementById(id);

// Leaves alone whatever is the same, and keeps the keyboard's place in whatever is not.
function update(part, fresh) {
  if (part.isEqualNode(fresh)) return;
  const hadFocus = part.contains(document.activeElement);
  part.replaceChildren(...fresh.childNodes);
  if (hadFocus) part.querySelector("a")?.focus({ preventScroll: true });
}

function updateRows(list, rows) {
  const wanted = new Set(rows.map((row) => row.id));
  const hadFocus = list.contains(document.activeElement);
  for (const row of [...list.children]) if (!wanted.has(row.id)) row.remove();
  rows.forEach((row, place) => {
    const shown = byId(row.id);
    if (shown) update(shown, row);
    else list.insertBefore(row, list.children[place] ?? null);
  });
  if (hadFocus && !list.contains(document.activeElement)) list.querySelector("a")?.focus({ preventScroll: true });
}

function showList(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const rows = [...fresh.getElementById("requests").children];
  const arrived = rows.filter((row) => !byId(row.id)).length;
  const before = live.dataset.count;
  Object.assign(live.dataset, fresh.getElementById("pending").dataset);
  for (const id of ["summary", "rest"]) update(byId(id), fresh.getElementById(id));
  updateRows(byId("requests"), rows);
  const { count } = live.dataset;
  document.title = `${count === "0" ? "" : `(${count}) `}Pending · Sayso`;
  if (arrived || count !== before) byId("announcer").textContent = `${arrived ? `${arrived} new, ` : ""}${count} waiting`;
}

async function poll() {
  const isList = live.id === "pending";
  let answered = false;
  try {
    const response = await fetch(live.dataset.live, { signal: AbortSignal.timeout(10_000) });
    if (isList && response.status === 401) return location.reload();
    if (response.status === 200) {
      if (!isList) return byId("moved-on").removeAttribute("hidden");
      showList(await response.text());
    }
    answered = response.ok;
  } catch {
    // The gate is restarting or the network is down: say so, and ask again.
  }
  byId("offline")?.toggleAttribute("hidden", answered);
  setTimeout(poll, PAUSE_MS);
}

setTimeout(poll, PAUSE_MS);
