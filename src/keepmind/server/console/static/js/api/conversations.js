// Conversations, their messages and their turns. A `chat` is anything with an `id`, and a `caller` if it is another's.

import { ApiError, call, failure, linesOf, pause, send } from "./http.js";
import { otherCaller, session } from "./session.js";

const NAME_CHECKS = [700, 2000, 5000, 15000];

/** Fires "change" when the list of conversations may look different, and "named" with one that a model has named. */
export const changes = new EventTarget();
export const announceChange = () => changes.dispatchEvent(new Event("change"));

const pathOf = (chat, rest = "") => `conversations/${encodeURIComponent(chat.id)}${rest}`;
const ask = (method, chat, rest, { query, json } = {}) =>
  call(method, pathOf(chat, rest), { query: { ...query, caller: otherCaller(chat) }, json });
const change = (...request) => ask(...request).finally(announceChange);

export function listConversations({ query, project, general, after, limit = 50 }) {
  return call("GET", "conversations", {
    query: { query, project, general, limit, after: after?.next_cursor, caller: session.owner && "*" },
  });
}

/** Those of everyone's conversations for the owner, unless `chat` says whose are meant. */
export async function listProjects(chat) {
  const caller = chat ? otherCaller(chat) : session.owner && "*";
  return (await call("GET", "conversation_projects", { query: { caller } })).data;
}

export const createConversation = (json) => call("POST", "conversations", { json }).finally(announceChange);
export const getConversation = (chat) => ask("GET", chat);
export const updateConversation = (chat, json) => change("POST", chat, "", { json });
export const deleteConversation = (chat) => change("DELETE", chat);
export const clearConversation = (chat) => change("POST", chat, "/clear");
export const compactConversation = (chat) => ask("POST", chat, "/compact");
export const retentionDays = async () => (await call("GET", "settings")).retention.days;
export const contextUsage = (chat) => ask("GET", chat, "/usage");

export const listMessages = (chat, where) => ask("GET", chat, "/messages", { query: { ...where, html: true } });
export const preloadMessages = (chat, messages) =>
  change("POST", chat, "/messages", { json: { messages, preloaded: true } });
export const listSummaries = async (chat, archive) =>
  session.fullAccess ? (await ask("GET", chat, "/summaries", { query: { archive } })).data : [];
export const listArchives = async (chat) => (await ask("GET", chat, "/archives")).data;
export const restoreArchive = (chat, archive) =>
  change("POST", chat, `/archives/${encodeURIComponent(archive.id)}/restore`);
export const readmit = (chat, message, spans) =>
  change("POST", chat, `/messages/${encodeURIComponent(message.id)}/readmit`, { json: { spans } });
/** Hits are dated in the browser's zone, so a day in the query is read in it too, if the server knows that zone. */
export function recall(query, limit) {
  const search = (timezone) => call("POST", "recall", { json: { query, limit, timezone, openings: true } });
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return search(timeZone).catch((error) => {
    if (error.body?.error?.param !== "timezone") throw error;
    return search();
  });
}

export const listTurns = (chat, query) => ask("GET", chat, "/turns", { query });
export const turnContext = (chat, turn) =>
  call("GET", `turns/${encodeURIComponent(turn.id)}/context`, { query: { caller: otherCaller(chat) } });
export const stopTurn = (chat) => ask("POST", chat, "/stop");

/** Runs a turn in one's own conversation of this id, which is made if it is new, and yields the turn's events. */
export async function* streamTurn(chat, input) {
  const response = await send("POST", pathOf(chat, "/turns"), { json: { input, stream: true } });
  announceChange();
  for await (const line of linesOf(response)) {
    if (!line.startsWith("data:")) continue;
    const event = JSON.parse(line.slice("data:".length));
    if (event.type === "error") throw new ApiError(response.status, event);
    if (event.type === "turn.finished") announceChange();
    yield event;
    if (event.type === "turn.finished") return;
  }
  throw failure("The connection to the server ended before the reply did.");
}

/**
 * Resolves to true once no turn runs in the conversation, or to false if the signal fires first.
 * It waits out a server that is away, and tells `onReach` whether each try got through.
 */
export async function untilIdle(chat, { signal, every = 1000, onReach = () => {} }) {
  while (!signal.aborted) {
    const state = await getConversation(chat).catch((error) => (error.isOutage ? null : Promise.reject(error)));
    if (state && !state.running_turn) return true;
    onReach(Boolean(state));
    await pause(every);
  }
  return false;
}

/** A model names a conversation some time after its first reply. By then it may be closed, or deleted. */
export async function watchForName(chat) {
  if (chat.name || session.memoryOnly) return;
  const query = { query: chat.id, caller: otherCaller(chat) };
  for (const delay of NAME_CHECKS) {
    await pause(delay);
    const page = await call("GET", "conversations", { query }).catch(() => null);
    const found = page?.data.find(({ id }) => id === chat.id);
    if (!found) return;
    if (!found.name) continue;
    changes.dispatchEvent(new CustomEvent("named", { detail: found }));
    return announceChange();
  }
}
