// What a transcript does not hold of a memory tool's call. It keeps ids only, so that forgetting leaves no copy.

import { session } from "../api/session.js";
import { count } from "../lib/format.js";

const WRITING = ["remember_fact", "update_fact", "forget_fact"];
const READING = ["search_facts", "search_history", "list_conversations"];

export const isConcealed = (call) => !session.fullAccess && [...WRITING, ...READING].includes(call.name);

/** For a stored call: its `arguments` if any are left, and a sentence for what is missing of them or of the result. */
export function withGaps(call, { entries_gone: gone } = {}) {
  const resultGap =
    gone &&
    `The model was also given ${count(gone, "item")} that cannot be shown now: forgotten, erased, archived or moved since.`;
  return { ...call, ...argumentsGap(call), resultGap };
}

function argumentsGap({ name, arguments: given = "" }) {
  if (name === "search_facts" && /^\{"query": ?"…"\}$/.test(given)) {
    return { arguments: null, argumentsGap: "Not shown, because the search found a fact that is gone since." };
  }
  if (!WRITING.includes(name)) return {};
  if (/"text":/.test(given))
    return { argumentsGap: "The text and reason are from the fact’s history. Any others are not kept." };
  if (/"id":/.test(given)) return { argumentsGap: "Only the fact’s id is kept." };
  return { arguments: null, argumentsGap: "Not kept, so that a transcript holds no copy of a fact’s words." };
}
