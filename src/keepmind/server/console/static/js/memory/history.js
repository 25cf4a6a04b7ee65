// Events, with their reasons and differences, and the history of one fact.

import { factHistory } from "../api/facts.js";
import { difference } from "../lib/diff.js";
import { h } from "../lib/dom.js";
import { joined, time } from "../lib/format.js";
import { showDialog } from "../ui/dialog.js";
import { badge, rows } from "../ui/parts.js";
import { region } from "../ui/states.js";

export const EVENT_KINDS = {
  created: { label: "Saved", tone: "good", symbol: "check" },
  updated: { label: "Updated", tone: "warning", symbol: "edit" },
  deleted: { label: "Forgotten", tone: "bad", symbol: "trash" },
};
const PROPOSED = { created: "Add", updated: "Change", deleted: "Forget" };

/** A `proposed` event is one that has not happened yet. */
export function eventRow(event, { action, proposed = false } = {}) {
  const { label, tone, symbol } = EVENT_KINDS[event.kind];
  const details = proposed
    ? event.text === event.previous_text && event.reason
    : joined(time(event.at), ["by ", h("bdi", event.actor)], event.reason && ["Reason: ", h("bdi", event.reason)]);
  return h(
    "li.event",
    badge(proposed ? PROPOSED[event.kind] : label, tone, proposed ? null : symbol),
    h("div.stack", h("p.verbatim", wording(event)), h("p.hint", details)),
    action,
  );
}

function wording({ kind, text, previous_text }) {
  if (text && previous_text) return difference(previous_text, text);
  if (kind === "deleted" && previous_text) return h("del", previous_text);
  return text ?? h("span.muted", "The text is erased.");
}

export function showHistory(fact) {
  const list = region(async () => rows((await factHistory(fact)).toReversed().map((event) => eventRow(event))));
  showDialog("History of this fact", list.element);
}
