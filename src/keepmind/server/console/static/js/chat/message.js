// Draws messages. A reply is one block: all that the assistant and its tools wrote in a turn.

import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { clipped, isolated, joined, time } from "../lib/format.js";
import { EVENT_KINDS, showHistory } from "../memory/history.js";
import { button } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { prose } from "../ui/markdown.js";
import { badge } from "../ui/parts.js";
import { showWhatTheModelSaw } from "./seen.js";
import { toolCall } from "./tool-call.js";

const isReply = (message) => message.role === "assistant" || message.role === "tool";
const WITHHELD = "It told of something that is now forgotten, so it is no longer recalled or sent to a model.";
const ENDINGS = {
  stopped: "Stopped",
  incomplete: "Cut short by a limit",
  requires_action: "Waiting for the client’s tools",
};

/** Messages that came without a turn, such as imported ones, are joined only through their tool calls. */
function carriesOn(last, message) {
  if (!isReply(last) || !isReply(message)) return false;
  return message.role === "tool" || (last.turn_id ? last.turn_id === message.turn_id : last.role === "tool");
}

/** Messages as lists, one for each block. */
export function grouped(messages) {
  const groups = [];
  for (const message of messages) {
    const last = groups.at(-1)?.at(-1);
    if (last && carriesOn(last, message)) groups.at(-1).push(message);
    else groups.push([message]);
  }
  return groups;
}

/** `turn` is the record of the turn that ended with this block, if one did. */
export function block(chat, messages, turn) {
  const [first] = messages;
  const body = isReply(first)
    ? replyParts(messages)
    : h("div.bubble.verbatim", { "data-message": first.id }, textOf(first));
  const marks = turn?.changes.map((change) => memoryMark(chat, change)) ?? [];
  const ending = ENDINGS[turn?.status] ?? (messages.some((message) => message.notes?.stopped) && ENDINGS.stopped);
  const seeContext = () => showWhatTheModelSaw(chat, turn);
  return frame(isReply(first) ? "assistant" : first.role, [
    body,
    h(
      "div.message-foot.row",
      marks,
      ending && badge(ending, "warning"),
      turn?.status === "failed" && [badge("This turn failed", "bad"), turn.error && h("span", turn.error)],
      h("span", joined(first.role === "system" && "System", first.name, time(first.timestamp))),
      withheldMark(messages),
      turn &&
        isReply(first) &&
        session.fullAccess &&
        button("What the model saw", seeContext, { kind: "quiet.small", symbol: "eye" }),
    ),
  ]);
}

/** Quotes the withheld sentences, unless the whole block is withheld. */
function withheldMark(messages) {
  const isWhole = (message) => message.withheld && !Object.keys(message.withheld_parts).length;
  if (!messages.some((message) => message.withheld)) return null;
  if (messages.every(isWhole)) return h("span", { title: WITHHELD }, badge("Kept from the model"));
  const sentences = messages.flatMap((message) => {
    if (!message.withheld || message.role === "tool") return [];
    const points = Array.from(message.text);
    const spans = isWhole(message) ? [[0, points.length]] : (message.withheld_parts.text ?? []);
    return spans.map(([start, end]) => points.slice(start, end).join("")).filter(Boolean);
  });
  return [
    h("span", { title: WITHHELD }, badge("Partly kept from the model")),
    sentences.map((sentence) => h("span", { title: sentence }, `“${isolated(clipped(sentence, 120))}”`)),
  ];
}

export function frame(role, content) {
  return h(`article.message.${role}`, { "aria-label": `${role[0].toUpperCase()}${role.slice(1)} message` }, content);
}

/** Made only from a change that the store committed, never from what the model says. */
export function memoryMark(chat, { kind, fact_id }) {
  const { label, tone, symbol } = EVENT_KINDS[kind];
  if (!session.fullAccess) return badge(label, tone, symbol);
  const onclick = () => showHistory({ id: fact_id, caller: chat.caller });
  return h(`button.badge.${tone}`, { type: "button", title: "Show this fact’s history", onclick }, icon(symbol), label);
}

function replyParts(messages) {
  const asked = new Map(messages.flatMap((message) => message.tool_calls ?? []).map((call) => [call.id, call]));
  const answered = new Set(messages.map((message) => message.tool_call_id));
  return messages.map((message) => {
    const parts =
      message.role === "tool"
        ? [toolCall({ id: message.tool_call_id, ...resultOf(message), ...asked.get(message.tool_call_id) })]
        : [
            words(message),
            ...(message.tool_calls ?? []).filter((call) => !answered.has(call.id)).map((call) => toolCall(call)),
          ];
    return parts.filter(Boolean).map((part) => {
      part.dataset.message = message.id;
      return part;
    });
  });
}

const words = (message) => (message.html ? prose(message.html) : textOf(message) && h("div.verbatim", textOf(message)));

function resultOf(message) {
  const { tool, started_at, duration, error, live } = message.notes ?? {};
  const name = tool ?? message.name ?? "Tool result";
  return {
    name,
    result: textOf(message),
    is_error: error,
    live,
    duration,
    started_at: started_at ?? message.timestamp,
  };
}

/** Images and files are named and not fetched, since the console loads nothing from elsewhere. */
function textOf({ content }) {
  if (!Array.isArray(content)) return content ?? "";
  return content
    .map((part) => part.text ?? part.refusal ?? `[${String(part.type).replace(/^input_|_url$/g, "")}]`)
    .join("\n");
}
