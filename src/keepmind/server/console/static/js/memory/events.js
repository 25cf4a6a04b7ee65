// The event log: every change to a fact, newest first.

import { listEvents } from "../api/facts.js";
import { button } from "../ui/controls.js";
import { rows, sectionHead } from "../ui/parts.js";
import { emptyState, moreButton, region } from "../ui/states.js";
import { eventRow, showHistory } from "./history.js";

export function eventsTab() {
  const log = region(async () => {
    const page = await listEvents();
    if (!page.data.length)
      return emptyState(
        "clock",
        "Nothing has happened yet",
        "Each time a fact is saved, updated or forgotten, it is noted here.",
      );
    const list = rows(page.data.map(row));
    return [list, moreButton("Show earlier events", list, page, listEvents, row)];
  });
  return [
    sectionHead(
      "Event log",
      "Who changed a fact, when and why. A forgotten fact leaves only the note that it was forgotten.",
    ),
    log.element,
  ];
}

function row(event) {
  const history = () => showHistory({ id: event.fact_id });
  return eventRow(event, { action: event.kind !== "deleted" && button("History", history, { kind: "quiet.small" }) });
}
