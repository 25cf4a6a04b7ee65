// Forgetting a fact, or something that was only said, and the preview of each.

import { announceChange } from "./conversations.js";
import { askAbout } from "./facts.js";
import { call } from "./http.js";
import { otherCaller } from "./session.js";

export const previewFact = (fact, withSources) =>
  askAbout("GET", fact, "/preview_forget", { query: { with_sources: withSources } });
export const forgetFact = (fact, choices) =>
  askAbout("DELETE", fact, "", { json: { ...choices, if_revision: fact.revision } }).finally(announceChange);

/** `whose` is anything with a `caller`, such as a conversation. */
const askOf = (whose, path, json) => call("POST", path, { query: { caller: otherCaller(whose) }, json });
export const previewSaid = (whose, text, withSources) =>
  askOf(whose, "preview_forget", { text, with_sources: withSources });
export const forgetSaid = (whose, text, choices) =>
  askOf(whose, "forget", { text, ...choices }).finally(announceChange);
