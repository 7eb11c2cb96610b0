// A second way back to this browser's secret path, for when its cache has not kept the redirect.
// Like the cache, local storage tells ports apart. The pending list notes the path, and the signed-out page follows it.

const KEY = "secret-path";
const [own] = location.pathname.match(/^\/inbox\/~[0-9a-f]+/) ?? [];

try {
  if (own && document.querySelector(".account")) localStorage.setItem(KEY, own);
  // The gate shows a page here only if it cannot lead on. `/resume` never leads back, so this cannot loop.
  const known = location.pathname.startsWith("/inbox/enter/") && localStorage.getItem(KEY);
  if (known) location.replace(`${known}/resume`);
} catch {
  // Storage is switched off.
}
