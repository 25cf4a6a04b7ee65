// The controls that pages are made of.

import { h, uniqueId } from "../lib/dom.js";
import { icon } from "./icons.js";
import { toastError } from "./toast.js";

/** Runs the work unless the control is still busy with the last. It stays enabled, so that it keeps the focus. */
export async function whileBusy(control, work, onError = toastError) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    onError(error);
  } finally {
    control.ariaBusy = null;
  }
}

/** `kind` is classes, such as "primary.danger". If the action fails, a toast says why. */
export function button(label, action, { kind = "", symbol, ...attributes } = {}) {
  const element = h(
    `button.button.${kind}`,
    { type: action ? "button" : "submit", ...attributes },
    symbol && icon(symbol),
    label,
  );
  if (action) element.addEventListener("click", () => whileBusy(element, () => action(element)));
  return element;
}

export function iconButton(symbol, label, action, { kind = "quiet", ...attributes } = {}) {
  return button(null, action, { kind: `square.${kind}`, symbol, "aria-label": label, title: label, ...attributes });
}

export const linkButton = (label, action) => h("button.link", { type: "button", onclick: action }, label);

export function field(label, control, hint) {
  control.id = uniqueId();
  const note = hint && h("p.hint", { id: uniqueId() }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

export const input = (attributes) =>
  h("input.input", { type: "text", autocomplete: "off", dir: "auto", ...attributes });
export const textarea = (attributes) => h("textarea.input", { rows: 3, dir: "auto", ...attributes });

/** `options` are [value, label] pairs. */
export function select(options, attributes) {
  return h(
    "select.input",
    attributes,
    options.map(([value, label]) => h("option", { value }, label)),
  );
}

export function searchBox(label, attributes) {
  const box = input({ type: "search", "aria-label": label, placeholder: label, ...attributes });
  return { box, element: h("div.search", icon("search"), box) };
}

export const toggle = (attributes) => h("input.switch", { type: "checkbox", role: "switch", ...attributes });

/** A checkbox, radio button or switch with its words. */
export const choice = (control, label, hint) =>
  h("label.choice", control, h("span", label, hint && h("span.hint", hint)));

/** One of a few: `options` are [value, label, icon]. */
export function segments(label, options, chosen, onChoose) {
  const buttons = options.map(([value, text, symbol]) => {
    const onclick = ({ currentTarget }) => {
      for (const each of buttons) each.ariaPressed = String(each === currentTarget);
      onChoose(value);
    };
    return h("button", { type: "button", "aria-pressed": value === chosen, onclick }, icon(symbol), text);
  });
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}
