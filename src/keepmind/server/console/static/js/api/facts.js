// Facts, their events, memory.md, and the switch for all of memory.

import { call, send } from "./http.js";
import { otherCaller, session } from "./session.js";

/** Whose facts a request is about. `of` is a fact, or anything else with `common` or another's `caller`. */
const whose = (of) => ({ scope: of.common && "common", caller: otherCaller(of) });

export const askAbout = (method, fact, rest = "", { query, json } = {}) =>
  call(method, `facts/${encodeURIComponent(fact.id)}${rest}`, { query: { ...query, ...whose(fact) }, json });

export const listFacts = (query) => call("GET", "facts", { query });
export const addFact = (json) => call("POST", "facts", { json });
export const getFact = (fact) => askAbout("GET", fact);
export const updateFact = (fact, values) =>
  askAbout("PATCH", fact, "", { json: { ...values, if_revision: fact.revision } });
export const factHistory = async (fact) => (await askAbout("GET", fact, "/history")).data;
export const listEvents = (earlierPage) =>
  call("GET", "events", { query: { order: "desc", limit: 50, before: earlierPage?.next_cursor } });

export async function getMarkdown() {
  const response = await send("GET", "memory.md");
  return { text: await response.text(), etag: response.headers.get("ETag") };
}

export function putMarkdown({ text, etag }, query) {
  const headers = { "Content-Type": "text/markdown; charset=utf-8", ...(etag && { "If-Match": etag }) };
  return call("PUT", "memory.md", { body: text, headers, query });
}

export async function memoryState() {
  const state = await call("GET", "memory");
  session.remembers = state.enabled;
  return state;
}

export const enableMemory = () => call("POST", "memory/enable");
export const disableMemory = (count, everywhere) =>
  call("POST", "memory/disable", { json: { confirm_count: count, everywhere } });
