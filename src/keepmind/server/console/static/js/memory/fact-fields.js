// A fact's fields: as a form, and in words.

import { h, uniqueId } from "../lib/dom.js";
import { isolated } from "../lib/format.js";
import { button, choice, field, input, textarea, toggle } from "../ui/controls.js";

const LAST_DAY = "9998-12-31";
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const expiryOf = (iso) => moments.format(new Date(iso));
export const quoted = (text) => `“${isolated(text)}”`;
export const optional = (control) => control.value.trim() || null;

/** The day in the browser's zone, as a date field has it. */
function dayOf(date) {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

export function isSame(name, left, right) {
  return name === "expires_at" && left && right ? Date.parse(left) === Date.parse(right) : left === right;
}

/** What a fact with this value does, as in "it now …". */
export function described(name, value) {
  return {
    text: () => `reads ${quoted(value)}`,
    topic: () => (value ? `has the topic ${quoted(value)}` : "has no topic"),
    pinned: () => (value ? "is pinned" : "is not pinned"),
    project: () => (value ? `is in the project ${quoted(value)}` : "is general"),
    expires_at: () => (value ? `expires on ${expiryOf(value)}` : "never expires"),
  }[name]();
}

/** Any name can be typed, since a project needs no creating. The known `projects` are offered. */
export function projectField(label, value, projects) {
  const known = h(
    "datalist",
    { id: uniqueId() },
    projects.map((name) => h("option", { value: name })),
  );
  const box = input({ value: value ?? "", list: known.id, placeholder: "General" });
  const element = field(label, box, "Leave it empty for a fact that holds everywhere.");
  element.append(known);
  return { box, element };
}

function expiryField(iso) {
  const day = iso ? dayOf(new Date(iso)) : "";
  const box = input({ type: "date", value: day, min: dayOf(new Date()), max: day > LAST_DAY ? day : LAST_DAY });
  const clear = () => {
    box.value = "";
    box.focus();
  };
  const element = field("Last day (optional)", box, "After that day it is erased.");
  const row = h("div.expiry");
  box.replaceWith(row);
  row.append(box, button("Clear", clear, { kind: "quiet", "aria-label": "Clear the last day" }));
  // A day that was left alone keeps its time.
  const value = () => (box.value === day ? (iso ?? null) : box.value ? endOf(box.value) : null);
  return { element, value };
}

const endOf = (day) => new Date(`${day}T23:59:59.999`).toISOString();

/** `fact` has the values to start from. */
export function factForm(fact, projects) {
  const text = textarea({ required: true, value: fact.text ?? "" });
  const topic = input({ value: fact.topic ?? "" });
  const project = projectField("Project (optional)", fact.project, projects);
  const expiry = expiryField(fact.expires_at);
  const reason = input();
  const pinned = toggle({ checked: fact.pinned ?? false });
  return {
    body: [
      field("Fact", text, "One thing that stays true. Never a password or a key."),
      h("div.pair", field("Topic (optional)", topic), field("Reason (optional)", reason)),
      h("div.pair", project.element, expiry.element),
      choice(pinned, "Pinned", "Always in the context, however many facts there are."),
    ],
    reason: () => optional(reason),
    values: () => ({
      text: text.value.trim(),
      topic: optional(topic),
      pinned: pinned.checked,
      project: optional(project.box),
      expires_at: expiry.value(),
    }),
  };
}
