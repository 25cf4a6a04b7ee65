// What a conversation shows before its first message.

import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { logo } from "../ui/parts.js";

const SUGGESTIONS = [
  ["Save a fact", "Remember that I prefer metric units"],
  ["See what is kept", "What do you remember?"],
  ["Take it back", "Forget that I prefer metric units"],
];

export function welcome(suggest, { remembers = true } = {}) {
  if (!remembers || !session.fullAccess) {
    return h("div.welcome.stack", logo(44), h("h2", "Start a conversation"), !remembers && h("p", "Memory is off here: nothing is saved as a fact, and nothing is recalled."));
  }
  const suggestion = ([title, text]) =>
    h("button.suggestion.panel", { type: "button", onclick: () => suggest(text) }, h("strong", title), h("span.muted", text));
  return h(
    "div.welcome.stack",
    logo(44),
    h("h2", "What should I remember?"),
    h("p", "Facts that you save here carry over to every conversation, until you ask to forget them."),
    h("div.suggestions", SUGGESTIONS.map(suggestion)),
  );
}
