// A conversation's name, badges and menu.

import { otherCaller, session } from "../api/session.js";
import { fill, h } from "../lib/dom.js";
import { go, href } from "../lib/router.js";
import { setTitle } from "../shell/top-bar.js";
import { menuButton } from "../ui/menu.js";
import { badge } from "../ui/parts.js";
import { clear, move, remove, rename, setKeeping, setOptions } from "./actions.js";
import { showArchives } from "./archives.js";
import { keepDraft } from "./drafts.js";
import { chatHref, NEW_CHAT, setLastOpened, titleOf } from "./places.js";

export function showTitle(element, chat) {
  setTitle(titleOf(chat));
  const badges = [
    otherCaller(chat) && badge(chat.caller, "warning", "person"),
    chat.model && badge(chat.model, "neutral", "model"),
    chat.project && h("span.project", { title: `Project: ${chat.project}` }, badge(chat.project, "neutral", "folder")),
    !chat.memory_enabled && badge("Memory off"),
    chat.keep && badge("Kept", "neutral", "pin"),
  ];
  fill(element, h("h1.one-line", { dir: "auto", title: titleOf(chat) }, titleOf(chat)), h("div.row", badges));
}

/** `current()` is the conversation as last read, and `refresh()` reads it again. `signal` fires when it is left. */
export function actionsMenu(current, refresh, signal) {
  const leave = () => {
    setLastOpened(null);
    keepDraft(chatHref(current()), "");
    location.replace(NEW_CHAT);
  };
  const preload = () => go(href(["memory", "preload"], { id: current().id, caller: otherCaller(current()) }));
  const then = (dialog, after) => async () => (await dialog(current())) && !signal.aborted && after();
  return menuButton("more", "Conversation actions", () => [
    { label: "Rename", symbol: "edit", action: then(rename, refresh) },
    { label: "Model and memory", symbol: "settings", action: then(setOptions, refresh) },
    { label: "Move to a project", symbol: "folder", action: then(move, refresh) },
    session.fullAccess && { label: "Retention", symbol: "clock", action: then(setKeeping, refresh) },
    session.fullAccess && { label: "Preload messages", symbol: "upload", action: preload },
    { label: "Archives", symbol: "archive", action: () => showArchives(current()) },
    { label: "Clear Conversation", symbol: "clear", action: then(clear, () => go(chatHref(current()))) },
    { label: "Delete", symbol: "trash", danger: true, action: then(remove, leave) },
  ]);
}
