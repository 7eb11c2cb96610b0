// A request's page only says that it has moved on, because what a person is about to approve must never change under
// their finger.

import { poll } from "./poll.js";

poll(
  () => document.querySelector("[data-live]").dataset.live,
  () => {
    document.getElementById("moved-on").hidden = false;
    return false;
  },
);
