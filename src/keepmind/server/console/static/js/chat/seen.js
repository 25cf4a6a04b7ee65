// What the model saw: the facts, summary, statements and excerpts behind one reply, and what was left out.

import { turnContext } from "../api/conversations.js";
import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { count, exactTime, joined, number, time } from "../lib/format.js";
import { plainWords } from "../lib/wording.js";
import { showHowToAddModel } from "../settings/add-model.js";
import { button } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { badge, meter, notice, rows } from "../ui/parts.js";
import { emptyState, region } from "../ui/states.js";
import { usageText } from "./gauge.js";
import { chatHref } from "./places.js";

const INEXACT =
  "This reply is from before exact records were kept. Its facts are as they read when it began, and the model got only a part of each long message below.";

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
  const wholeMessages = seen.excerpts.map((message) => ({ ...message, kind: "excerpt", message_id: message.id }));
  const quotes = (kind) =>
    (seen.exact ? seen.quotes : wholeMessages).filter((each) => each.kind === kind).map((each) => quote(chat, each));
  const quotesGone = seen.exact ? seen.quotes_gone : seen.excerpts_gone;
  const statements = quotes("statement");
  return [
    h(
      "div.stack.tight",
      h(
        "p.hint",
        joined(
          `About ${usageText(seen)}`,
          `${count(seen.messages, "recent message")} word for word`,
          `Model: ${turn.model}`,
        ),
      ),
      meter(seen.tokens / seen.max_tokens),
      turn.output_ids.length > 1 &&
        h("p.hint", "The model was asked again after its tool calls. This is the last time."),
    ),
    !seen.exact && notice("warning", INEXACT),
    section(
      "Facts",
      seen.facts.map(fact),
      "No facts were given.",
      seen.facts_gone && `It also saw ${count(seen.facts_gone, "fact")}, forgotten or expired since.`,
    ),
    section(
      "Summary",
      [seen.summary && h("li", h("p.verbatim", seen.summary.text))],
      "There was no summary.",
      seen.summary_gone
        ? "It saw a summary, which has been erased since."
        : seen.summary_masked && "A part of it has been forgotten since.",
    ),
    statements.length > 0 && section("Statements", statements),
    section(
      "Excerpts",
      quotes("excerpt"),
      "No excerpts were recalled.",
      quotesGone && `It also saw ${count(quotesGone, "quotation")}, forgotten or erased since.`,
    ),
    section("Left out", leftOut(seen).map(line), "Nothing: it all fitted."),
    seen.notices.length > 0 && section("Notices", seen.notices.map(plainWords).map(line)),
  ];
}

const line = (text) => text && h("li", text);

function fact({ text, pinned, topic, project, common, expires_at, conflicts }) {
  const labels = [topic, project, common && "For everyone", expires_at && ["Until ", exactTime(expires_at)]];
  return h(
    "li",
    h("div.row", h("p.grow.verbatim", text), pinned && badge("Pinned", "good", "pin")),
    conflicts.map((other) => h("p.hint", "A conflicting edit says: ", h("span.verbatim", other.text))),
    labels.some(Boolean) && h("p.hint", joined(...labels)),
  );
}

function quote(chat, { text, message_id, conversation_id, span, name, role, timestamp, superseded, masked }) {
  const source = h("a", { href: chatHref({ ...chat, id: conversation_id }, message_id, span) }, "Open the message");
  return h(
    "li",
    h("p.verbatim", text),
    h(
      "p.hint",
      joined(
        name ?? role,
        time(timestamp),
        superseded && "Marked as superseded",
        masked && "Partly forgotten since",
        source,
      ),
    ),
  );
}

function leftOut(seen) {
  const summarised = seen.summary || seen.summary_gone ? ", apart from what the summary says of them" : "";
  return [
    seen.facts_left_out && `${count(seen.facts_left_out, "fact")}, for lack of room.`,
    seen.messages_left_out && `${count(seen.messages_left_out, "earlier message")}${summarised}.`,
    seen.matches_left_out && `${count(seen.matches_left_out, "more message")} that matched the request.`,
    seen.shortened_ids.length && `Part of ${count(seen.shortened_ids.length, "long message")}.`,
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
