// Learning and retention, which the owner sets for the whole deployment. Null goes back to keepmind.toml.

import { announceChange } from "./conversations.js";
import { call } from "./http.js";
import { session } from "./session.js";

/** Other pages read the mode from the session. */
async function askLearning(method, json) {
  const state = await call(method, "learning", { json });
  session.settings.facts.learn = state.mode;
  return state;
}

export const learningState = () => askLearning("GET");
export const setLearning = (mode) => askLearning("PUT", { mode });

export const retentionState = () => call("GET", "retention");
export const setRetention = (days) => call("PUT", "retention", { json: { days } });
export const previewSweep = (days) => call("POST", "sweep", { json: { dry_run: true, days } });
export const sweep = (confirm) => call("POST", "sweep", { json: { confirm } }).finally(announceChange);
