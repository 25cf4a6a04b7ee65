// memory.md in an editor. Changes are previewed before they are saved, and an edit is never thrown away unasked.

import { getMarkdown, putMarkdown } from "../api/facts.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { warnBeforeClosing } from "../lib/router.js";
import { button, textarea } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { notice, pairs, rows, sectionHead } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { eventRow } from "./history.js";

/** The edit in progress, which outlives a visit to another page: { text, original, etag }. */
let draft = null;
const isEdited = () => draft !== null && draft.text !== draft.original;
warnBeforeClosing(isEdited);

export function markdownTab() {
  const page = region(async () => {
    if (!isEdited()) {
      const { text, etag } = await getMarkdown();
      draft = { text, original: text, etag };
    }
    return editor(() => {
      draft = null;
      return page.refresh();
    });
  });
  const help =
    "Your facts as a document: a heading for each topic and a bullet for each fact. Leave the marker at a line’s end, and rewording keeps its history.";
  return [sectionHead("memory.md", help), page.element];
}

function editor(startAfresh) {
  const box = textarea({
    class: "input editor",
    "aria-label": "memory.md",
    spellcheck: "false",
    value: draft.text,
    "data-key": "editor",
  });
  const [outcome, status] = [h("div"), h("p.hint.grow")];
  const discard = button("Discard", async () => (await askToDiscard()) && leave());
  const preview = button("Preview changes", () => review().catch(report), { kind: "primary", "data-key": "preview" });

  function leave() {
    // What is typed before the new editor is in would be lost.
    box.readOnly = true;
    return startAfresh();
  }

  function edited() {
    draft.text = box.value;
    discard.disabled = preview.disabled = !isEdited();
    fill(status, isEdited() && "Not saved yet");
  }

  async function review() {
    fill(outcome);
    const { events, notes } = await putMarkdown(draft, { preview: true });
    const remarks = notes.map((note) => notice("neutral", note));
    if (!events.length)
      return fill(
        outcome,
        h("div.stack.tight", { role: "status" }, notice("neutral", "This edit changes no fact."), remarks),
      );
    const body = [rows(events.map((event) => eventRow(event, { proposed: true }))), remarks];
    const action = `Save ${count(events.length, "change")}`;
    const danger = events.some((event) => event.kind === "deleted");
    if (
      await askDialog({
        title: "Changes to your facts",
        body,
        action,
        danger,
        wide: true,
        submit: () => putMarkdown(draft),
      })
    ) {
      toast("memory.md is saved.");
      await leave();
    }
  }

  function report(error) {
    const { conflicts, markdown } = error.body ?? {};
    const loadMerged = () => {
      draft.etag = null;
      box.value = markdown;
      edited();
      fill(outcome);
      box.focus();
    };
    const headline = conflicts ? "These facts changed while you were editing, so nothing was saved." : error.message;
    const details = conflicts && [
      conflicts.map(conflictView),
      h("div", button("Redo my edit on today’s facts", loadMerged)),
    ];
    fill(outcome, notice("bad", h("div.stack.tight", h("p", headline), details))).scrollIntoView({ block: "nearest" });
  }

  box.addEventListener("input", edited);
  edited();
  return [outcome, box, h("div.row", status, discard, preview)];
}

function conflictView({ line, reason, yours, theirs }) {
  return h(
    "div",
    h("strong", line ? `Line ${line}: ` : "", reason),
    pairs([
      ["Yours", yours],
      ["Stored", theirs],
    ]),
  );
}

function askToDiscard() {
  return askDialog({
    title: "Discard your edit?",
    body: h("p", "The editor goes back to the facts as they are stored."),
    action: "Discard",
    danger: true,
    submit() {},
  });
}
