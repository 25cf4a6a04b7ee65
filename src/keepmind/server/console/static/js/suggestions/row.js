// One suggestion: its words, what it would replace, and where it came from.

import { chatHref } from "../chat/places.js";
import { difference } from "../lib/diff.js";
import { h, uniqueId } from "../lib/dom.js";
import { joined, time } from "../lib/format.js";
import { button } from "../ui/controls.js";
import { badge } from "../ui/parts.js";

const ORIGINS = { statement: "Your own words", learning: "Proposed by the model", import: "From an import" };

/** `actions` has `accept`, `reword` and `dismiss`, which take the suggestion, and `tick`. */
export function suggestionRow(suggestion, isTicked, actions) {
  const { id, text, origin, source, topic, project, reason, replaces } = suggestion;
  const words = h("p.verbatim.suggested", { id: uniqueId() }, text);
  const box = h("input", {
    type: "checkbox",
    checked: isTicked,
    "aria-labelledby": words.id,
    "data-key": `tick ${id}`,
    onchange: () => actions.tick(suggestion, box.checked),
  });
  const act = (label, action, kind) =>
    button(label, () => action(suggestion), { kind, "aria-describedby": words.id, "data-key": `${label} ${id}` });
  const details = joined(
    ORIGINS[origin],
    source && time(source.at),
    source &&
      h("a", { href: chatHref({ id: source.conversation_id }, source.message_id, source.span) }, "Open the message"),
    project && ["Project: ", h("bdi", project)],
    topic && ["Topic: ", h("bdi", topic)],
    reason && ["Reason: ", h("bdi", reason)],
  );
  return h(
    "li.suggestion",
    h("label.choice", box),
    h(
      "div.stack",
      words,
      replaces && replacement(replaces, text),
      source && source.sentence !== text && h("blockquote.verbatim", source.sentence),
      h("p.hint", details),
    ),
    h(
      "div.row",
      act("Accept", actions.accept),
      act("Reword", actions.reword, "quiet"),
      act("Dismiss", actions.dismiss, "quiet"),
    ),
  );
}

export const replacement = (before, after) =>
  h("div.row.replacement", badge("Changes a fact", "warning", "edit"), h("p.verbatim", difference(before, after)));
