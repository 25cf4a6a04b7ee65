// What clearing a conversation put away: to read, and to bring back.

import { listArchives, restoreArchive } from "../api/conversations.js";
import { fill, h } from "../lib/dom.js";
import { count, exactTime } from "../lib/format.js";
import { reload } from "../lib/router.js";
import { button } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { notice, rows } from "../ui/parts.js";
import { emptyState, region } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { Transcript } from "./transcript.js";

export function showArchives(chat) {
  const problem = h("div");
  const row = (archive) =>
    h(
      "li.row",
      h(
        "div.grow",
        h("p", count(archive.message_count, "message")),
        h("p.hint", "Cleared ", exactTime(archive.created_at)),
      ),
      button("Read", () => read(chat, archive).catch((error) => fill(problem, notice("bad", error.message)))),
      restoreButton(chat, archive, problem),
    );
  const list = region(async () => {
    const archives = await listArchives(chat);
    if (!archives.length)
      return emptyState("archive", "No archives", "When you clear this conversation, its messages are kept here.");
    return [
      h("p.hint", "Restoring puts an archive’s messages back, ahead of any written since."),
      rows(archives.toReversed().map(row)),
    ];
  });
  showDialog("Archives", [list.element, problem], { wide: false });
}

function restoreButton(chat, archive, problem) {
  const restore = async () => {
    await restoreArchive(chat, archive);
    toast(`${count(archive.message_count, "message")} restored.`);
    reload();
  };
  return button("Restore", () => restore().catch((error) => fill(problem, notice("bad", error.message))));
}

async function read(chat, archive) {
  const transcript = new Transcript(chat, {
    archive: archive.id,
    empty: h("p.state", "This archive has no messages left."),
  });
  await transcript.load();
  const problem = h("div");
  transcript.element.classList.add("archive");
  showDialog("Archive", [
    h("div.row", h("p.hint.grow", "Cleared ", exactTime(archive.created_at)), restoreButton(chat, archive, problem)),
    problem,
    transcript.element,
  ]);
  transcript.reveal();
}
