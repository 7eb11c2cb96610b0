// Single keys for working through the queue. A key presses the page's `data-key` control, so it can do nothing that
// a tap could not. On the list, next and previous move between the rows.

import { remembered } from "./switches.js";

const SETTLING_MS = 400; // a key that comes sooner was meant for what stood here before
const OVERLAP_PX = 80; // of one screen with the next

const help = document.getElementById("keys");
const enabled = remembered(help.querySelector("input"), "sayso_keys", true);
const control = (name) => document.querySelector(`[data-key="${name}"]:not([hidden])`);
const hint = (words) => (document.getElementById("keys-hint").textContent = words);
let settling;
let seenUntil = 0; // how far down the page has been on screen, with no gap from its top

function settle() {
  clearTimeout(settling);
  delete help.dataset.settled;
  if (!document.hidden) settling = setTimeout(() => (help.dataset.settled = ""), SETTLING_MS);
}

// The help may lie over the foot of the screen.
const screenEnd = () => Math.min(innerHeight, help.getBoundingClientRect().top);

function noteSeen() {
  if (!document.hidden && scrollY <= seenUntil) seenUntil = Math.max(seenUntil, scrollY + screenEnd());
}

function answer(name) {
  if (!("settled" in help.dataset)) return;
  settle();
  control(name)?.click();
}

function approve() {
  const end = document.querySelector("[data-action-end]")?.getBoundingClientRect().bottom;
  if (end === undefined || !control("approve") || !("settled" in help.dataset)) return;
  noteSeen();
  const isUnread = scrollY + end > seenUntil + 1;
  if (!isUnread && end > OVERLAP_PX && end <= screenEnd() + 1) return answer("approve");
  scrollTo({ top: isUnread ? seenUntil - OVERLAP_PX : scrollY + end - screenEnd() + OVERLAP_PX, behavior: "instant" });
  noteSeen();
  settle();
  hint(document.querySelector("[data-action-end]").getBoundingClientRect().bottom > screenEnd() + 1
    ? "Not approved: there is more to read."
    : "That is the end of the action. Press a again to approve.");
}

const rows = () => [...document.querySelectorAll("#requests > :not(.gone) > a")];

function move(step) {
  const all = [...document.querySelectorAll("#requests a")];
  const from = all.indexOf(document.activeElement);
  const onward = step > 0 ? all.slice(from + 1) : all.slice(0, Math.max(from, 0)).reverse();
  onward.find((row) => rows().includes(row))?.focus();
}

const ON_THE_LIST = {
  j: () => move(1),
  k: () => move(-1),
  o: () => (document.activeElement.closest("#requests a") ?? rows()[0])?.click(),
  u: () => control("refresh")?.click(),
};
const ON_A_REQUEST = {
  j: () => control("next")?.click(),
  k: () => history.back(),
  u: () => control("list")?.click(),
  a: approve,
  r: () => answer("reject"),
};

addEventListener("keydown", (event) => {
  const isTyping = event.isComposing || event.target.closest("textarea, select, input:not([type=checkbox])");
  const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
  const act = (document.getElementById("requests") ? ON_THE_LIST : ON_A_REQUEST)[event.key];
  if (!act || !enabled.checked || isTyping || !isPlain) return;
  event.preventDefault();
  act();
});
addEventListener("scroll", noteSeen, { passive: true });
for (const name of ["pageshow", "focus", "visibilitychange"]) addEventListener(name, settle);

help.hidden = false;
noteSeen();
settle();
