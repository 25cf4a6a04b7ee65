// The callers other than the owner, as the owner sees them.

import { announceChange } from "./conversations.js";
import { call } from "./http.js";
import { session } from "./session.js";

const PAGE = 50;
const pathOf = (name) => `callers/${encodeURIComponent(name)}`;

export async function listCustomers(query, earlierPage) {
  const page = await call("GET", "callers", { query: { query, limit: PAGE, after: earlierPage?.last_id } });
  return { ...page, data: page.data.filter(({ id }) => id !== session.caller) };
}

export const getCustomer = (name) => call("GET", pathOf(name));
export const factsOf = (caller, earlierPage) =>
  call("GET", "facts", { query: { caller, limit: PAGE, after: earlierPage?.last_id } });
export const conversationsOf = (caller, earlierPage) =>
  call("GET", "conversations", { query: { caller, limit: PAGE, after: earlierPage?.next_cursor, openings: true } });
export const eraseCustomer = (name) =>
  call("DELETE", pathOf(name), { query: { revoke: true } }).finally(announceChange);
