// Tells of new requests through the browser, if that is wanted. It names only their number, as a locked screen shows it.

import { remembered } from "./switches.js";

const label = document.getElementById("notify");
const wanted = remembered(label.querySelector("input"), "sayso_notify", false);
const isOffered = isSecureContext && "Notification" in window;

function decline(reason) {
  wanted.checked = false;
  label.querySelector("span").textContent = reason;
}

label.hidden = !isOffered;
wanted.checked &&= isOffered && Notification.permission === "granted";
wanted.addEventListener("change", async () => {
  if (wanted.checked && (await Notification.requestPermission()) !== "granted") {
    decline("Notifications are blocked in this browser's settings");
  }
});

export function notify(count) {
  if (!wanted.checked || document.hasFocus()) return;
  const body = count === 1 ? "A new request is waiting." : `${count} new requests are waiting.`;
  try {
    new Notification("Sayso", { body, tag: "pending", renotify: true }).onclick = () => window.focus();
  } catch {
    decline("This browser does not let a page show notifications");
  }
}
