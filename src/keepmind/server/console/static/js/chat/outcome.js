// How a turn ended, from its record, so that it reads the same after a reload.

import { h } from "../lib/dom.js";
import { plainWords } from "../lib/wording.js";
import { badge, notice } from "../ui/parts.js";

const ENDINGS = {
  stopped: "Stopped",
  incomplete: "Cut short by a limit",
  requires_action: "Waiting for the client’s tools",
};
// What made a reply worse than usual. The everyday notices, such as what did not fit, are under "What the model saw".
const WARNINGS = {
  compaction_failed: "No summary could be written, so the model may have missed earlier messages.",
  truncated_by_provider: "The provider read less than it was sent, so the model may have missed earlier messages.",
  tools_unsupported: "This model cannot call tools, so it could not save or forget anything.",
  images_left_out: "The provider could not use an image, so the model answered without it.",
  mcp_unavailable: "A tool server could not be reached, so the model did without its tools.",
};

export const EMPTY_REPLY = "The model’s reply was empty.";
export const isByRules = (turn) => turn?.model === "memory-only";

/** `last` is the last message shown of the turn. */
export function endedEmpty(turn, last) {
  if (turn?.status !== "completed") return false;
  return !turn.output_ids.length || (last.id === turn.output_ids.at(-1) && last.role === "tool");
}

/** Of a fault that keepmind did not foresee, the record has only the name of its class. */
export const whyItFailed = ({ error }) =>
  error?.includes(" ") ? plainWords(error).replace(/(?<![.?!])$/, ".") : "Something went wrong on the server.";

export const warning = (code) => code in WARNINGS && notice("warning", WARNINGS[code]);
export const warnings = (turn) => turn?.notice_codes.map(warning);

export function endingMarks(turn, messages) {
  const ending = ENDINGS[turn?.status] ?? (messages.some((message) => message.notes.stopped) && ENDINGS.stopped);
  return [
    ending && badge(ending, "warning"),
    endedEmpty(turn, messages.at(-1)) && badge("The reply was empty", "warning"),
    turn?.status === "failed" && [badge("This turn failed", "bad"), h("span", whyItFailed(turn))],
  ];
}
