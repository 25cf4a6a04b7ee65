// Facts, their events, memory.md, and the switch for all of memory.

import { announceChange } from "./conversations.js";
import { call, send } from "./http.js";
import { otherCaller, session } from "./session.js";

/** Whose facts a request is about. `of` is a fact, or anything else with `common` or another's `caller`. */
const whose = (of) => ({ scope: of.common && "common", caller: otherCaller(of) });

export const askAbout = (method, fact, rest = "", { query, json } = {}) =>
  call(method, `facts/${encodeURIComponent(fact.id)}${rest}`, { query: { ...query, ...whose(fact) }, json });

export const listFacts = (of, query) => call("GET", "facts", { query: { ...query, ...whose(of) } });

export async function addFact(of, json) {
  const response = await send("POST", "facts", { query: whose(of), json });
  return { fact: await response.json(), isNew: response.status === 201 };
}

export const getFact = (fact) => askAbout("GET", fact);
export const updateFact = (fact, values) =>
  askAbout("PATCH", fact, "", { json: { ...values, if_revision: fact.revision } });
export const factHistory = async (fact) => (await askAbout("GET", fact, "/history")).data;
export const listEvents = (of, earlierPage) =>
  call("GET", "events", { query: { order: "desc", limit: 50, before: earlierPage?.next_cursor, ...whose(of) } });

export async function getMarkdown(of) {
  const response = await send("GET", "memory.md", { query: whose(of) });
  return { text: await response.text(), etag: response.headers.get("ETag") };
}

export function putMarkdown(of, { text, etag }, query) {
  const headers = { "Content-Type": "text/markdown; charset=utf-8", ...(etag && { "If-Match": etag }) };
  const answer = call("PUT", "memory.md", { body: text, headers, query: { ...query, ...whose(of) } });
  return query?.preview ? answer : answer.finally(announceChange);
}

export async function memoryState() {
  const state = await call("GET", "memory");
  session.remembers = state.enabled;
  return state;
}

export const enableMemory = () => call("POST", "memory/enable");
export const disableMemory = (count, everywhere) =>
  call("POST", "memory/disable", { json: { confirm_count: count, everywhere } });
