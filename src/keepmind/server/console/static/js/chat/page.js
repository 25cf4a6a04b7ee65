// The chat page: a blank one, or the conversation that the address names.

import { getConversation } from "../api/conversations.js";
import { otherCaller } from "../api/session.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { newConversationId } from "../lib/ids.js";
import { go, reload } from "../lib/router.js";
import { setTitle, topBar } from "../shell/top-bar.js";
import { iconButton } from "../ui/controls.js";
import { emptyState, errorState } from "../ui/states.js";
import { createWithOptions } from "./actions.js";
import { composer } from "./composer.js";
import { ConversationView, sendInOwn } from "./conversation.js";
import { chatHref, NEW_CHAT, setLastOpened, spanIn } from "./places.js";
import { welcome } from "./welcome.js";

export function chatPage({ path, query }, signal) {
  if (!path[1]) return blankChat(signal);
  const page = h("div.chat-body");
  const wanted = { id: path[1], caller: otherCaller(query) };
  new ConversationView(wanted, signal).open(page, query.at, spanIn(query)).catch(async (error) => {
    if (signal.aborted) return;
    const onlyMessageIsGone = error.status === 404 && query.at && (await getConversation(wanted).catch(() => null));
    if (onlyMessageIsGone) return location.replace(chatHref(wanted));
    if (error.status === 404) setLastOpened(null);
    const state = unopenable(error) ?? errorState(error, reload);
    keepingFocus(page, () => fill(page, topBar(h("h1", "Conversation")), state), page.closest("main"));
  });
  return page;
}

/** For the refusals that no second try would change. */
function unopenable({ status }) {
  const why = {
    403: ["This conversation is someone else’s", "Only they and the owner can read it."],
    404: ["This conversation does not exist", "It may have been deleted."],
  }[status];
  return why && emptyState("chat", ...why, h("a.button", { href: NEW_CHAT }, "Start a new one"));
}

function blankChat(signal) {
  setTitle("New conversation");
  // The first turn makes the conversation, so a refused message leaves no empty one behind.
  const onSend = (text) => sendInOwn(newConversationId(), text, { address: NEW_CHAT, signal });
  const writing = composer(NEW_CHAT, { onSend });
  const setUp = iconButton("settings", "Name, model and memory", () => createWithOptions((chat) => go(chatHref(chat))));
  return [
    topBar(h("h1.grow", "New conversation"), setUp),
    h("div.chat-body", h("div.scroller", h("div.column", welcome(writing.suggest)))),
    writing.element,
  ];
}
