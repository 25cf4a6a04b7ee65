// Draws messages. A reply is one block: all that the assistant and its tools wrote in a turn.

import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { joined, time } from "../lib/format.js";
import { EVENT_KINDS, showHistory } from "../memory/history.js";
import { button } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { prose } from "../ui/markdown.js";
import { badge } from "../ui/parts.js";
import { withGaps } from "./call-gaps.js";
import { messageActions } from "./message-actions.js";
import { endedEmpty, endingMarks, isByRules, warnings } from "./outcome.js";
import { showWhatTheModelSaw } from "./seen.js";
import { toolCall } from "./tool-call.js";
import { markWithheld, markWithheldArguments, withheldBadge } from "./withheld.js";

const isReply = (message) => message.role === "assistant" || message.role === "tool";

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

/** `turn` is the record of the turn that ended with this block, if one did. `onChange` is as for `messageActions`. */
export function block(chat, messages, turn, onChange) {
  const [first] = messages;
  const body = isReply(first)
    ? replyParts(messages, turn)
    : markWithheld(h("div.bubble.verbatim", { "data-message": first.id }, contentOf(first)), first);
  const seeContext = () => showWhatTheModelSaw(chat, turn);
  const wasAnswered = isReply(first) || endedEmpty(turn, first);
  return frame(isReply(first) ? "assistant" : first.role, [
    body,
    warnings(turn),
    h(
      "div.message-foot.row",
      turn?.changes.map((change) => memoryMark(chat, change)),
      endingMarks(turn, messages),
      h("span", joined(first.role === "system" && "System", first.name, time(first.timestamp))),
      withheldBadge(messages),
      turn &&
        wasAnswered &&
        session.fullAccess &&
        button("What the model saw", seeContext, { kind: "quiet.small", symbol: "eye" }),
      messageActions(chat, messages, onChange),
    ),
  ]);
}

/** Where a message's own text stands in one of the elements that were drawn for it. */
export const textIn = (part) => (part.matches(".tool") ? part.querySelector("pre.result") : part);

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

function replyParts(messages, turn) {
  const asked = new Map(messages.flatMap((message) => message.tool_calls).map((call) => [call.id, call]));
  const answered = new Set(messages.map((message) => message.tool_call_id));
  const drawnCall = (id, result) => {
    const call = asked.get(id);
    const element = toolCall(withGaps({ id, ...(result && resultOf(result)), ...call }, result?.notes));
    const [asker, shown] = [
      messages.find((each) => each.tool_calls.includes(call)),
      element.querySelector("pre.arguments"),
    ];
    if (asker?.withheld && shown) markWithheldArguments(shown, asker, call);
    return element;
  };
  return messages.map((message) => {
    const own = message.role === "tool" ? drawnCall(message.tool_call_id, message) : words(message, turn);
    if (own && textIn(own)) markWithheld(textIn(own), message);
    const waiting = message.tool_calls.filter((call) => !answered.has(call.id));
    return [own, ...waiting.map((call) => drawnCall(call.id))].filter(Boolean).map((part) => {
      part.dataset.message = message.id;
      return part;
    });
  });
}

/** The rules of memory-only mode quote what was typed, which is no Markdown. */
function words(message, turn) {
  if (message.html && !message.notes.verbatim && !isByRules(turn)) return prose(message.html);
  return contentOf(message).some(Boolean) && h("div.verbatim", contentOf(message));
}

function resultOf(message) {
  const { tool, started_at, duration, error, live } = message.notes ?? {};
  const name = tool ?? message.name ?? "Tool result";
  return {
    name,
    result: h("pre", contentOf(message)).textContent,
    is_error: error,
    live,
    duration,
    started_at: started_at ?? message.timestamp,
  };
}

/** Images and files are named and not fetched, since the console loads nothing from elsewhere. */
function contentOf({ content }) {
  if (!Array.isArray(content)) return [content];
  const shown = (part) =>
    part.text ?? part.refusal ?? h("span.attachment", `[${String(part.type).replace(/^input_|_url$/g, "")}]`);
  return content.flatMap((part, index) => [index > 0 && "\n", typeof part === "string" ? part : shown(part)]);
}
