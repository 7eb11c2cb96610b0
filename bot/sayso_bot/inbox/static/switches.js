// Choices that stay in this browser.

// Ties a checkbox to a stored choice. Where storage is refused, the choice lasts as long as the page.
export function remembered(checkbox, name, atFirst) {
  checkbox.checked = atFirst;
  try {
    checkbox.checked = (localStorage.getItem(name) ?? String(atFirst)) === "true";
    checkbox.addEventListener("change", () => localStorage.setItem(name, checkbox.checked));
  } catch {
    // It keeps its first value.
  }
  return checkbox;
}
