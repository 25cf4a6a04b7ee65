// The number beside Suggestions in the sidebar.

import { changes } from "../api/conversations.js";
import { connection } from "../api/http.js";
import { listSuggestions, tally } from "../api/suggestions.js";
import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";

// Learning and other clients add suggestions unannounced.
const CHECK_EVERY_MS = 15_000;
// Counting reads all that a caller has said of themselves, so a large store is asked less often.
const REST_PER_WORK = 50;

export function suggestionCount(signal) {
  const element = h("span.count", { hidden: true });
  let [timer, isAsking, isStale] = [null, false, false];

  function show({ detail: total }) {
    element.hidden = !total;
    fill(element, total > 0 && [h("span.visually-hidden", ", "), number(total), h("span.visually-hidden", " waiting")]);
  }

  async function check() {
    if (isAsking || document.hidden || signal.aborted) return;
    clearTimeout(timer);
    [isAsking, isStale] = [true, false];
    const began = performance.now();
    // The last number stays. The page itself says when the server is away.
    const page = await listSuggestions({ limit: 1 }).catch(() => null);
    isAsking = false;
    if (isStale) return check();
    timer = setTimeout(check, Math.max(CHECK_EVERY_MS, page ? REST_PER_WORK * (performance.now() - began) : 0));
  }

  function checkAfterChange() {
    isStale = true;
    check();
  }

  tally.addEventListener("total", show, { signal });
  changes.addEventListener("change", checkAfterChange, { signal });
  connection.addEventListener("back", check, { signal });
  document.addEventListener("visibilitychange", check, { signal });
  for (const event of ["hashchange", "opendrawer"]) addEventListener(event, check, { signal });
  check();
  return element;
}
