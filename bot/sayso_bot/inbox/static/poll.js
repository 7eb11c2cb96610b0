// Asks the gate every two seconds whether a page is still current, and shows `#offline` while it does not answer.

const PAUSE_MS = 2000;

// The address answers 204 while nothing has changed. `onChange` gets the text of a 200, and ends the polling by
// returning false.
export function poll(address, onChange) {
  async function ask() {
    let answered = false;
    let goesOn = true;
    try {
      const response = await fetch(address(), { signal: AbortSignal.timeout(10_000) });
      // Signed out: the page says so once it is reloaded, which must not cost typed words.
      if (response.status === 401 && !document.querySelector("textarea")) return location.reload();
      if (response.status === 200) goesOn = onChange(await response.text()) !== false;
      answered = response.ok;
    } catch {
      // The gate is restarting or the network is down: say so, and ask again.
    }
    document.getElementById("offline")?.toggleAttribute("hidden", answered);
    if (goesOn) setTimeout(ask, PAUSE_MS);
  }
  setTimeout(ask, PAUSE_MS);
}
