// Events, with their reasons and differences, and the history of one fact.

import { factHistory } from "../api/facts.js";
import { difference } from "../lib/diff.js";
import { h } from "../lib/dom.js";
import { joined, time } from "../lib/format.js";
import { showDialog } from "../ui/dialog.js";
import { badge, rows } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { expiryOf } from "./fact-fields.js";

export const EVENT_KINDS = {
  created: { label: "Saved", tone: "good", symbol: "check" },
  updated: { label: "Updated", tone: "warning", symbol: "edit" },
  deleted: { label: "Forgotten", tone: "bad", symbol: "trash" },
};
const PROPOSED = { created: "Add", updated: "Change", deleted: "Forget" };

const FIELDS = { topic: "Topic", project: "Project", expires_at: "Expires" };
const UNSET = { topic: "none", project: "general", expires_at: "never" };

/** A `proposed` event is one that has not happened yet. `more` is shown below its words. */
export function eventRow(event, { action, more, proposed = false, common = false } = {}) {
  const { label, tone, symbol } = EVENT_KINDS[event.kind];
  // The server names no other caller, but only the owner changes a common fact.
  const actor = common && event.actor === "another caller" ? "the owner" : event.actor;
  const details =
    !proposed &&
    joined(time(event.at), ["by ", h("bdi", actor)], event.reason && ["Reason: ", h("bdi", event.reason)]);
  return h(
    "li.event",
    badge(proposed ? PROPOSED[event.kind] : label, tone, proposed ? null : symbol),
    h("div.stack", h("p.verbatim", wording(event)), h("p.changes", changesOf(event)), more, h("p.hint", details)),
    action,
  );
}

function wording({ kind, text, previous_text }) {
  if (text && previous_text) return difference(previous_text, text);
  if (kind === "deleted" && previous_text) return h("del", previous_text);
  return text ?? h("span.muted", "The text is erased.");
}

/** What changed besides the words. A project that stayed is named too, since equal texts can be in several. */
function changesOf({ kind, project, changed }) {
  const change = ({ name, before, after }) => {
    if (name === "pinned") return after ? "Pinned" : "Unpinned";
    if (name === "metadata") return kind === "created" ? "Has metadata" : "Metadata changed";
    const shown = (value) => h("bdi", value === null ? UNSET[name] : name === "expires_at" ? expiryOf(value) : value);
    return [`${FIELDS[name]}: `, kind !== "created" && [shown(before), " → "], shown(after)];
  };
  const stayed = project && !changed.some(({ name }) => name === "project");
  return joined(...changed.map(change), stayed && ["In the project ", h("bdi", project)]);
}

export function showHistory(fact) {
  const row = (event) => eventRow(event, { common: fact.common });
  const list = region(async () => rows((await factHistory(fact)).toReversed().map(row)));
  showDialog("History of this fact", list.element);
}
