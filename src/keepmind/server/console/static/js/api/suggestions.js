// Suggestions, and deciding on them.

import { call } from "./http.js";

/** Fires "total" with the number of suggestions, each time the server tells it. */
export const tally = new EventTarget();
let [lastAsked, lastTold] = [0, 0];

export async function listSuggestions(query) {
  const asked = ++lastAsked;
  const page = await call("GET", "suggestions", { query });
  // A slow answer must not bring back the number from before a decision.
  if (asked > lastTold) {
    lastTold = asked;
    tally.dispatchEvent(new CustomEvent("total", { detail: page.total }));
  }
  return page;
}

/** Resolves to what came of each. A fact is replaced only while it reads as `replaces` showed it. */
export async function acceptSuggestions(suggestions, texts = {}) {
  const replacing = Object.fromEntries(
    suggestions.filter((each) => each.fact_id).map((each) => [each.id, each.replaces]),
  );
  const json = { ids: suggestions.map((each) => each.id), texts, replacing };
  return (await call("POST", "suggestions/accept-each", { json })).data;
}

export const dismissSuggestions = (suggestions) =>
  call("POST", "suggestions/dismiss", { json: { ids: suggestions.map((each) => each.id) } });

/** Asked afresh, since the owner can change both while the console is open. */
export async function whatIsOn() {
  const [{ facts }, { enabled }] = await Promise.all([call("GET", "settings"), call("GET", "memory")]);
  return { learning: facts.learn, memory: enabled };
}
