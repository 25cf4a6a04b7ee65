// A briefing with its reasons, and the projects that one can be asked for.

import { call } from "./http.js";

export const explainBriefing = ({ text, project, budget }) =>
  call("POST", "briefing", { json: { text, project: project || null, max_tokens: budget, explain: true } });

export async function briefingProjects() {
  const ofFacts = async (scope) => (await call("GET", "facts", { query: { scope, limit: 1 } })).projects;
  const ofConversations = async () => (await call("GET", "conversation_projects")).data;
  const names = await Promise.all([ofFacts(), ofFacts("common"), ofConversations()]);
  return [...new Set(names.flat())].sort((a, b) => a.localeCompare(b));
}
