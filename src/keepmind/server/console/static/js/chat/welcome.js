// What a conversation shows before its first message.

import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { logo } from "../ui/parts.js";

const STARTERS = [
  ["Save a fact", "Remember that I prefer metric units"],
  ["See what is kept", "What do you remember?"],
  ["Take it back", "Forget that I prefer metric units"],
];

export function welcome(suggest, { remembers = true } = {}) {
  const isOff = !remembers || !session.remembers;
  if (isOff || !session.fullAccess) {
    return h(
      "div.welcome.stack",
      logo(44),
      h("h2", "Start a conversation"),
      isOff && h("p", "Memory is off here, so no fact is saved or used."),
    );
  }
  const starter = ([title, text]) =>
    h(
      "button.starter.panel",
      { type: "button", onclick: () => suggest(text) },
      h("strong", title),
      h("span.muted", text),
    );
  return h(
    "div.welcome.stack",
    logo(44),
    h("h2", "What should I remember?"),
    h("p", "Facts that you save here carry over to every conversation, until you ask to forget them."),
    h("div.starters", STARTERS.map(starter)),
  );
}
