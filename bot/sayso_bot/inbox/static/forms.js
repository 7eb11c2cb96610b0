// What every form gains from a script: it is sent once however often it is tapped, and its draft outlives the page.
// Without this, the gate still hands back what was typed, and takes a second tap as the first.

const PREFIX = "draft:";
const DRAFT_LIFE_MS = 24 * 60 * 60 * 1000;
const RETRY_AFTER_MS = 10_000;

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), RETRY_AFTER_MS); // the answer may never come
});
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) for (const form of document.forms) form.ariaBusy = null;
});

const read = (key) => JSON.parse(localStorage.getItem(key)) ?? { fields: {} };

function dropDrafts(isSpent) {
  for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX) && isSpent(key)) localStorage.removeItem(key);
}

function save(key, boxes) {
  const typed = boxes.filter((box) => box.value !== box.defaultValue || "typed" in box.dataset);
  const fields = Object.fromEntries(typed.map((box) => [box.name, box.value]));
  localStorage.setItem(key, JSON.stringify({ at: Date.now(), fields }));
}

function restore(form, fields) {
  const leftOver = form.querySelector(".draft[hidden]");
  for (const [name, text] of Object.entries(fields)) {
    const box = form.elements.namedItem(name);
    if (box) {
      box.value = text;
      box.closest("details")?.setAttribute("open", "");
    } else if (leftOver && text.trim()) {
      const label = name.startsWith("arg:") ? `${name.slice("arg:".length)}: ` : "";
      leftOver.append(Object.assign(document.createElement("pre"), { textContent: label + text }));
      leftOver.hidden = false;
    }
  }
}

function keepDraft(form) {
  const key = PREFIX + form.dataset.draft;
  const boxes = [...form.querySelectorAll("textarea")];
  restore(form, read(key).fields);
  form.addEventListener("input", () => save(key, boxes));
  form.elements.undo?.addEventListener("click", () => save(key, [form.elements.comment]));
}

try {
  const answered = document.querySelector("[data-answered]")?.dataset.answered;
  const reviewer = document.querySelector("[data-reviewer]")?.dataset.reviewer;
  // Signing in ends this browser's earlier sign-in, so another reviewer's drafts go as at a sign-out.
  if (reviewer) dropDrafts((key) => !key.startsWith(`${PREFIX}${reviewer}/`));
  dropDrafts((key) => key === PREFIX + answered || Date.now() - read(key).at > DRAFT_LIFE_MS);
  for (const form of document.querySelectorAll("[data-signs-out]")) {
    form.addEventListener("submit", () => dropDrafts(() => true));
  }
  document.querySelectorAll("[data-draft]").forEach(keepDraft);
} catch {
  // Storage is switched off.
}
