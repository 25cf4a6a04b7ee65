// A briefing, taken apart: what is in it and why, what is not, and its exact text.

import { chatHref, titleOf } from "../chat/places.js";
import { h } from "../lib/dom.js";
import { count, joined, number, time } from "../lib/format.js";
import { href } from "../lib/router.js";
import { plainWords } from "../lib/wording.js";
import { showHistory } from "../memory/history.js";
import { linkButton } from "../ui/controls.js";
import { copyable } from "../ui/copyable.js";
import { badge, meter, notice, rows, sectionHead } from "../ui/parts.js";
import { emptyState } from "../ui/states.js";
import { announce } from "../ui/toast.js";

const KINDS = {
  fact: ["Facts", "What is saved in memory."],
  statement: ["Statements", "Lasting things that were said in passing."],
  excerpt: ["Excerpts", "Earlier messages that a search for the request found."],
};
const NEVER_READ = "Other projects, archives, withheld sentences and conversations with memory off are not looked at.";

const section = (title, text, ...content) =>
  h("section.stack.tight", { "aria-label": title }, sectionHead(title, text), content);

export function briefingView(briefing) {
  const { text, parts, notices } = briefing;
  const said = (code) => notices.find((each) => each.code === code)?.message;
  announce(text ? `The briefing has ${count(parts.length, "part")}.` : "The briefing is empty.");
  if (said("memory_off")) {
    const toSettings = h("a.button", { href: href(["settings"]) }, "Open Settings");
    return emptyState("eye", "Memory is off", "A model is told nothing, whatever the request.", toSettings);
  }
  const byKind = Object.groupBy(parts, (part) => part.kind);
  const row = (part) => partRow(part, briefing);
  const leftOut = leftOutSection(briefing);
  return [
    said("recall_degraded") && notice("warning", plainWords(said("recall_degraded"))),
    text ? size(briefing) : nothingToTell(Boolean(leftOut)),
    Object.entries(byKind).map(([kind, some]) => section(...KINDS[kind], rows(some.map(row)))),
    leftOut || (text && section("Left out", `Nothing was left out for lack of room. ${NEVER_READ}`)),
    text && section("The exact text", "As it would go into the prompt.", copyable("the briefing", text)),
  ];
}

function nothingToTell(hadNoRoom) {
  return hadNoRoom
    ? notice("warning", "Nothing fits in this budget, so a model would be told nothing. Try a larger one.")
    : emptyState("eye", "A model would be told nothing", `Memory holds nothing for this request. ${NEVER_READ}`);
}

function size({ tokens, max_tokens: budget, parts }) {
  const framing = tokens - parts.reduce((sum, part) => sum + part.tokens, 0);
  const headings = framing > 0 && `${number(framing)} of them for headings`;
  return h(
    "div.stack.tight",
    h(
      "p",
      joined(
        h("strong", `About ${number(tokens)} of ${count(budget, "token")}`),
        headings && h("span.muted", headings),
      ),
    ),
    meter(tokens / budget, "good"),
  );
}

function leftOutSection(briefing) {
  const listed = briefing.left_out;
  const totals = [
    [briefing.facts_left_out, "fact", "fact"],
    [briefing.statements_left_out, "statement", "statement"],
    [briefing.messages_left_out, "excerpt", "matching message"],
  ].filter(([total]) => total);
  if (!totals.length && !listed.length) return null;
  const counted = new Intl.ListFormat("en").format(totals.map(([total, , noun]) => count(total, noun)));
  const isCut = totals.some(([total, kind]) => total > listed.filter((part) => part.kind === kind).length);
  const text = [counted && `There was no room for ${counted}.`, isCut && "Only the nearest are listed.", NEVER_READ];
  return section(
    "Left out",
    text.filter(Boolean).join(" "),
    listed.length > 0 &&
      h(
        "details.left-out",
        { open: listed.length <= 5 },
        h("summary", `${count(listed.length, "part")} that did not go in`),
        rows(listed.map((part) => partRow(part, briefing))),
      ),
  );
}

function partRow(part, briefing) {
  return h(
    "li.part",
    h("p.verbatim", part.text),
    badge(count(part.tokens, "token")),
    h("p.hint", "Why: ", part.reason, "."),
    h("p.hint", part.kind === "fact" ? factSource(part) : messageSource(part, briefing)),
    part.score && h("details.score.hint", h("summary", "Score"), h("p", part.score)),
    part.superseded && h("p", badge("Marked as outdated by a fact", "warning")),
  );
}

function factSource(fact) {
  const place = href(["memory", "facts"], { scope: fact.common && "common", project: fact.project });
  return joined(
    h("a", { href: place }, fact.common ? "Common facts" : "Facts"),
    fact.project && ["Project: ", h("bdi", fact.project)],
    time(fact.at),
    linkButton("History", () => showHistory(fact)),
  );
}

function messageSource(part, { conversations }) {
  const chat = conversations.find(({ id }) => id === part.conversation_id) ?? { id: part.conversation_id };
  const link = h("a", { href: chatHref(chat, part.id, part.span) }, titleOf(chat));
  return joined(link, ["Said by ", h("bdi", part.speaker)], time(part.at));
}
