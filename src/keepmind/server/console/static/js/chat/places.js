// Where conversations are in the console, and what they are called.

import { otherCaller, session } from "../api/session.js";
import { href } from "../lib/router.js";
import { save, saved } from "../lib/saved.js";

export const NEW_CHAT = href(["chat"]);
export const NAME_HINT = "Ticket or customer numbers help you find it again. Keep personal data out.";

export const chatHref = (chat, messageId) => href(["chat", chat.id], { caller: otherCaller(chat), at: messageId });

/** An id that a client chose, such as "ticket-42", says more than "Untitled" does. */
export const titleOf = (chat) => chat.name ?? (chat.id.startsWith("conv_") ? "Untitled" : chat.id);

export const lastOpened = () => saved(`open:${session.caller}`) ?? NEW_CHAT;
export const setLastOpened = (chat) => save(`open:${session.caller}`, chat && chatHref(chat));
