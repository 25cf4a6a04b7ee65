// The lines across a transcript that show compaction.

import { h } from "../lib/dom.js";
import { exactTime } from "../lib/format.js";
import { button } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { spinner } from "../ui/parts.js";

export const compactingMarker = () =>
  h("div.marker.divider", { role: "status" }, spinner(), "Summarising earlier messages…");

export function summaryMarker(summary) {
  const open = () =>
    showDialog("Summary", [
      h(
        "p.hint",
        "Written ",
        exactTime(summary.created_at),
        ". The model gets this in place of the messages above the marker. The transcript stays whole.",
      ),
      h("p.verbatim", summary.text),
    ]);
  return h(
    "div.marker.divider",
    button("Compacted up to here · Read the summary", open, { kind: "quiet.small", symbol: "compact" }),
  );
}
