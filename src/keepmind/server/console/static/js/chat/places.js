// Where conversations are in the console, and what they are called.

import { otherCaller, session } from "../api/session.js";
import { href } from "../lib/router.js";
import { save, saved } from "../lib/saved.js";

export const NEW_CHAT = href(["chat"]);
export const NAME_HINT = "Ticket or customer numbers help you find it again. Keep personal data out.";

const RANDOM_ID = /^conv_|[0-9a-f]{8}-[0-9a-f]{4}-|[0-9a-f]{20}/i;

/** `span` is the start and end of a passage in that message. */
export const chatHref = (chat, messageId, span) =>
  href(["chat", chat.id], { caller: otherCaller(chat), at: messageId, span: span?.join("-") });
export const spanIn = (query) =>
  query.span
    ?.match(/^(\d+)-(\d+)$/)
    ?.slice(1)
    .map(Number);

/** An id that a client chose, such as "ticket-42", says more than the first words do. */
export function titleOf({ id, name, opening }) {
  return name ?? ((RANDOM_ID.test(id) && opening) || (id.startsWith("conv_") ? "Untitled" : id));
}

export const lastOpened = () => saved(`open:${session.caller}`) ?? NEW_CHAT;
export const setLastOpened = (chat) => save(`open:${session.caller}`, chat && chatHref(chat));
