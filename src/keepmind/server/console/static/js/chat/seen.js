// What the model saw: the facts, summary and excerpts behind one reply, and what was left out.

import { turnContext } from "../api/conversations.js";
import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { count, joined, number, time } from "../lib/format.js";
import { showHowToAddModel } from "../settings/add-model.js";
import { button } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { badge, meter, rows } from "../ui/parts.js";
import { emptyState, region } from "../ui/states.js";
import { usageText } from "./gauge.js";
import { chatHref } from "./places.js";

export function showWhatTheModelSaw(chat, turn) {
  const build = async () => (turn.context.max_tokens ? contents(chat, turn, await turnContext(chat, turn)) : noModel());
  showDialog("What the model saw", region(build).element);
}

function noModel() {
  const text =
    "Fixed rules wrote this reply, from the tool calls above it. With a model, this lists the facts, summary and excerpts that it was given.";
  return emptyState("eye", "No model was asked", text, session.memoryOnly && button("Add a model", showHowToAddModel));
}

function contents(chat, turn, seen) {
  const fact = ({ text, pinned }) =>
    h("li.row", h("span.grow.verbatim", text), pinned && badge("Pinned", "good", "pin"));
  const excerpt = (message) => {
    const source = h("a", { href: chatHref({ ...chat, id: message.conversation_id }, message.id) }, "Open the message");
    return h(
      "li",
      h("p.verbatim.excerpt", message.text),
      h("p.hint", joined(message.name ?? message.role, time(message.timestamp), source)),
    );
  };
  const leftOut = [
    seen.facts_left_out && `${count(seen.facts_left_out, "fact")}, for lack of room.`,
    seen.messages_left_out &&
      `${count(seen.messages_left_out, "earlier message")}${seen.summary || seen.summary_gone ? ", apart from what the summary says of them" : ""}.`,
    seen.shortened_ids.length && `Part of ${count(seen.shortened_ids.length, "long message")}.`,
  ];
  const line = (text) => text && h("li", text);
  return [
    h(
      "div.stack.tight",
      h(
        "p.hint",
        joined(usageText(seen), `${count(seen.messages, "recent message")} word for word`, `Model: ${turn.model}`),
      ),
      meter(seen.tokens / seen.max_tokens),
    ),
    section(
      "Facts",
      seen.facts.map(fact),
      "No facts were given.",
      seen.facts_gone && `${count(seen.facts_gone, "fact")} forgotten since.`,
    ),
    section(
      "Summary",
      [seen.summary && h("li.verbatim", seen.summary.text)],
      "There was no summary.",
      seen.summary_gone && "The summary has been erased since.",
    ),
    section(
      "Excerpts",
      seen.excerpts.map(excerpt),
      "Nothing was recalled from earlier messages.",
      seen.excerpts_gone && `${count(seen.excerpts_gone, "message")} erased since.`,
    ),
    section("Left out", leftOut.map(line), "Nothing: it all fitted."),
    seen.notices.length > 0 && section("Notices", seen.notices.map(line)),
  ];
}

function section(title, all, whenEmpty, gone) {
  const items = all.filter(Boolean);
  return h(
    "section.seen-section.stack.tight",
    { "aria-label": title },
    h("h3", title, items.length > 1 && badge(number(items.length))),
    items.length > 0 && rows(items),
    h("p.hint", gone || (!items.length && whenEmpty)),
  );
}
