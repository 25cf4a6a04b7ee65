// One tool call, which unfolds to its arguments, result, time and duration.

import { h } from "../lib/dom.js";
import { duration, exactTime, time } from "../lib/format.js";
import { icon } from "../ui/icons.js";
import { badge, pairs, spinner } from "../ui/parts.js";
import { isConcealed } from "./call-gaps.js";

// A call is drawn again when it ends and when it is stored, and stays as the reader left it.
const unfolded = new Set();

/**
 * `call` is as a turn's events have it: id, name, arguments, result, is_error, live, started_at, duration.
 * A stored one also has the sentences of `withGaps`.
 */
export function toolCall(call, { running = false } = {}) {
  const took = typeof call.duration === "number" && duration(call.duration);
  const ontoggle = ({ target }) => (target.open ? unfolded.add(call.id) : unfolded.delete(call.id));
  return h(
    "details.tool",
    { open: unfolded.has(call.id), ontoggle },
    h(
      "summary",
      { "data-key": call.id },
      icon("chevron"),
      h("span.tool-name.one-line", call.name),
      call.is_error && badge("Failed", "bad"),
      call.live &&
        call.started_at &&
        !call.is_error &&
        badge(["Reading taken ", time(call.started_at)], "warning", "clock"),
      h("span.tool-duration.row", running ? [spinner(), "Running"] : took),
    ),
    h(
      "div.tool-body.stack.tight",
      isConcealed(call)
        ? h("p.muted", "Its arguments and result are shown only to those who have full access.")
        : [block("Arguments", call.arguments, call.argumentsGap), block("Result", call.result, call.resultGap)],
      pairs([
        ["Time", call.started_at && exactTime(call.started_at)],
        ["Duration", took],
      ]),
    ),
  );
}

function block(title, text, gap) {
  const shown =
    typeof text === "string" && h(`pre.${title.toLowerCase()}`, { tabindex: 0 }, indented(text) || "(empty)");
  return (shown || gap) && [h("p.muted", title), shown, gap && h("p", gap)];
}

function indented(text) {
  // Parsing would round a long number, and this view must show what the tool was really given.
  if (/(?<!\w)[\d.]{16}/.test(text.replace(/"(?:[^"\\]|\\.)*"/g, ""))) return text;
  try {
    return JSON.stringify(JSON.parse(text), null, 2);
  } catch {
    return text;
  }
}
