// What is kept from models: marking it in a message, and letting it back in.

import { readmit } from "../api/conversations.js";
import { h } from "../lib/dom.js";
import { clipped } from "../lib/format.js";
import { choice } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { badge } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { inUnits, markSpans } from "./spans.js";

const WHY = "It told of something that is now forgotten, so it is no longer recalled or sent to a model.";
// What stands in a transcript where the words themselves were erased.
const ERASED = "[Withheld: this told of something that was forgotten on request.]";

const isWhole = (message) => message.withheld && !Object.keys(message.withheld_parts).length;
const spansOf = (message) =>
  isWhole(message) ? [[0, Array.from(message.text).length]] : (message.withheld_parts.text ?? []);

const newMark = () => h("mark.withheld", { title: WHY });

export function markWithheld(element, message) {
  markSpans(element, message.text, spansOf(message), newMark);
  return element;
}

/** `element` shows the arguments of one of the message's calls. What is withheld of them is named by a path. */
export function markWithheldArguments(element, message, call) {
  const [shown, root] = [element.textContent, `tool_calls/${message.tool_calls.indexOf(call)}`];
  const given = parsed(call.arguments);
  const points = (text) => Array.from(text).length;
  const placed = ([path, spans]) => {
    const keys = path.slice(root.length + 1).split("/");
    const value = String(keys.reduce((inner, key) => inner?.[key], given));
    return inUnits(value, spans).flatMap((span) => {
      const words = JSON.stringify(value.slice(...span)).slice(1, -1);
      const at = shown.indexOf(words);
      return words && at >= 0 ? [[points(shown.slice(0, at)), points(shown.slice(0, at + words.length))]] : [];
    });
  };
  const parts = Object.entries(message.withheld_parts).filter(([path]) => path.startsWith(`${root}/`));
  const isAll = isWhole(message) || root in message.withheld_parts || (!given && parts.length > 0);
  markSpans(element, shown, isAll ? [[0, points(shown)]] : parts.flatMap(placed), newMark);
}

/** The server reads more than JSON allows, such as NaN. */
function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    return null;
  }
}

export function withheldBadge(messages) {
  if (!messages.some((message) => message.withheld)) return null;
  const label = messages.every(isWhole) ? "Kept from the model" : "Partly kept from the model";
  return h("span", { title: WHY }, badge(label, "warning"));
}

/** The message's text with a line break for each withheld part. */
export function withoutWithheld(message) {
  const ends = [0, ...inUnits(message.text, spansOf(message)).flat(), message.text.length];
  const pieces = ends.map((start, index) => index % 2 === 0 && message.text.slice(start, ends[index + 1]).trim());
  return pieces.filter(Boolean).join("\n");
}

/** What can be readmitted of these messages. A part without a `span` stands for all of its message. */
export function readmissible(messages) {
  return messages.flatMap((message) => {
    if (!message.withheld) return [];
    const { text: spans = [], ...elsewhere } = message.withheld_parts;
    const sentences = inUnits(message.text, spans).map((span) => message.text.slice(...span));
    const parts =
      isWhole(message) || Object.keys(elsewhere).length
        ? [{ message, words: describe(message, sentences) }]
        : spans.map((span, index) => ({ message, span, words: sentences[index] }));
    return parts.filter(({ words }) => words !== ERASED);
  });
}

function describe(message, sentences) {
  if (message.role === "tool") return `The result of ${message.notes.tool ?? "a tool"}`;
  const calls = message.tool_calls.map((call) => `The call to ${call.name}`);
  const others = calls.length || isWhole(message) ? calls : ["Data that came with the message"];
  return [...(isWhole(message) ? [message.text] : sentences), ...others].filter(Boolean).join("\n") || "The message";
}

/** Resolves to whether anything may have changed. */
export async function askToReadmit(chat, messages) {
  const parts = readmissible(messages).map((part) => ({
    ...part,
    box: h("input", { type: "checkbox", checked: true }),
  }));
  let wasSent = false;
  const done = await askDialog({
    title: "Readmit to the model?",
    body: [
      h("p", "What is ticked can be recalled and sent to a model again. No forgotten fact is saved again."),
      h(
        "div.stack.tight",
        parts.map(({ box, words }) => choice(box, h("span.verbatim", clipped(words, 400)))),
      ),
    ],
    action: "Readmit",
    async submit() {
      const chosen = parts.filter(({ box }) => box.checked && !box.disabled);
      if (!chosen.length) throw new Error("Tick what you want to readmit.");
      wasSent = true;
      for (const { message, span, box } of chosen) {
        await readmit(chat, message, span && [span]).catch(explain);
        box.disabled = true;
      }
    },
  });
  if (done) toast("Readmitted.");
  return wasSent;
}

function explain(error) {
  const isStale = ["conflict", "not_found"].includes(error.code);
  throw isStale ? new Error("This message has changed meanwhile. Cancel to see it as it is now.") : error;
}
