// What the inbox says when nothing waits.

import { session } from "../api/session.js";
import { whatIsOn } from "../api/suggestions.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/router.js";
import { emptyState } from "../ui/states.js";

const LEARNING = {
  off: "Learning is off, so no model reads your conversations for more.",
  suggest: "Learning is on, so what a model finds in new turns waits here too.",
  save: "Learning is on. It saves most of what it finds at once, and leaves the rest here.",
};

export async function emptyInbox() {
  const { learning, memory } = await whatIsOn();
  const toSettings = (label) => h("a.button", { href: href(["settings"]) }, label);
  if (!memory)
    return emptyState("inbox", "Memory is off", "Nothing is suggested until it is on.", toSettings("Open Settings"));
  const who = learning === "off" && !session.owner ? " The owner can turn it on." : "";
  return emptyState(
    "inbox",
    "No suggestions",
    `When you say something lasting, such as “I’m allergic to peanuts”, it waits here. ${LEARNING[learning]}${who}`,
    session.owner && toSettings(learning === "off" ? "Set up learning in Settings" : "Change learning in Settings"),
  );
}
