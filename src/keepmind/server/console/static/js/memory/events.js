// The event log: every change to a fact, newest first.

import { listEvents } from "../api/facts.js";
import { button } from "../ui/controls.js";
import { rows, sectionHead } from "../ui/parts.js";
import { emptyState, moreButton, region } from "../ui/states.js";
import { eventRow, showHistory } from "./history.js";
import { scopeIn, scopeSwitch } from "./scope.js";

export function eventsTab(address) {
  const scope = scopeIn(address);
  const row = (event) => {
    const history = () => showHistory({ ...scope, id: event.fact_id });
    const action = event.kind !== "deleted" && button("History", history, { kind: "quiet.small" });
    return eventRow(event, { action, common: scope.common });
  };
  const log = region(async () => {
    const page = await listEvents(scope);
    if (!page.data.length)
      return emptyState(
        "clock",
        "Nothing has happened yet",
        "Each time a fact is saved, updated or forgotten, it is noted here.",
      );
    const list = rows(page.data.map(row));
    return [list, moreButton("Show earlier events", list, page, (earlier) => listEvents(scope, earlier), row)];
  });
  return [
    sectionHead(
      "Event log",
      "Who changed a fact, when and why. A forgotten fact leaves only the note that it was forgotten.",
    ),
    scopeSwitch("events", scope),
    log.element,
  ];
}
