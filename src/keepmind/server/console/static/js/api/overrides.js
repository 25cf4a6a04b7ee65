// Learning and retention, which the owner sets for the whole deployment. Null goes back to keepmind.toml.

import { announceChange } from "./conversations.js";
import { call } from "./http.js";

export const learningState = () => call("GET", "learning");
export const setLearning = (mode) => call("PUT", "learning", { json: { mode } });

export const retentionState = () => call("GET", "retention");
export const setRetention = (days) => call("PUT", "retention", { json: { days } });
export const previewSweep = (days) => call("POST", "sweep", { json: { dry_run: true, days } });
export const sweep = (confirm) => call("POST", "sweep", { json: { confirm } }).finally(announceChange);
