// memory.md in an editor. Changes are previewed before they are saved, and an edit is never thrown away unasked.

import { getMarkdown, putMarkdown } from "../api/facts.js";
import { previewFact } from "../api/forgetting.js";
import { session } from "../api/session.js";
import { sentencesOf } from "../forgetting/mentions.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { warnBeforeClosing } from "../lib/router.js";
import { button, textarea } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { notice, pairs, rows, sectionHead } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { eventRow } from "./history.js";
import { scopeIn, scopeSwitch } from "./scope.js";

/** The edits in progress, by `common`. They outlive a visit to another page. Each is { text, original, etag }. */
const drafts = new Map();
const isEdited = (draft) => Boolean(draft) && draft.text !== draft.original;
warnBeforeClosing(() => [...drafts.values()].some(isEdited));

export function markdownTab(address) {
  const scope = scopeIn(session.owner ? address : {});
  const news = h("div.stack.tight", { role: "status" });
  const page = region(async () => {
    if (!isEdited(drafts.get(scope.common))) {
      const { text, etag } = await getMarkdown(scope);
      drafts.set(scope.common, { text, original: text, etag });
    }
    return editor(scope, drafts.get(scope.common), news, () => {
      drafts.delete(scope.common);
      return page.refresh();
    });
  });
  const help = `${scope.common ? "The common" : "Your"} facts as a document: a heading for each topic and a bullet for each fact. Leave the marker at a line’s end, and rewording keeps its history.`;
  return [sectionHead("memory.md", help), session.owner && scopeSwitch("markdown", scope), news, page.element];
}

/** `news` outlasts the editor, and takes what the server noted about a save. */
function editor(scope, draft, news, startAfresh) {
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
    discard.disabled = preview.disabled = !isEdited(draft);
    fill(status, isEdited(draft) && "Not saved yet");
  }

  async function review() {
    fill(outcome);
    fill(news);
    const { events, notes } = await putMarkdown(scope, draft, { preview: true });
    if (!events.length) return fill(news, notice("neutral", "This edit changes no fact."), notes.map(remark));
    let saved, conflict;
    const submit = async () => {
      saved = await putMarkdown(scope, draft).catch((error) => {
        // A conflict is settled in the editor, so the dialog closes.
        if (!error.body?.conflicts) throw error;
        conflict = error;
      });
    };
    const row = (event) => eventRow(event, { proposed: true, more: event.kind === "deleted" && toldOf(scope, event) });
    await askDialog({
      title: scope.common ? "Changes to the common facts" : "Changes to your facts",
      body: [rows(events.map(row)), notes.map(remark)],
      action: `Save ${count(events.length, "change")}`,
      danger: events.some((event) => event.kind === "deleted"),
      wide: true,
      submit,
    });
    if (conflict) throw conflict;
    if (!saved) return;
    toast(saved.events.length ? `Saved ${count(saved.events.length, "change")}.` : "These changes were saved already.");
    fill(news, saved.notes.map(remark));
    await leave();
  }

  function report(error) {
    const { conflicts, markdown } = error.body ?? {};
    const refused = draft.text;
    const loadMerged = () => {
      // The redone document lacks whatever was typed since.
      if (draft.text !== refused) return review().catch(report);
      draft.etag = null;
      box.value = markdown;
      edited();
      fill(outcome);
      box.focus();
    };
    const headline = conflicts ? "The facts changed while you were editing, so nothing was saved." : error.message;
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

const remark = (note) => notice("neutral", note);

/** A deleted line is forgotten. What that withholds takes a search, so it is fetched only when it is opened. */
function toldOf(scope, event) {
  const build = async () => {
    const { told } = await previewFact({ ...scope, id: event.fact_id });
    return [
      told.length ? told.map(sentencesOf) : h("p", "No message was found that tells of it."),
      told.length > 0 && h("p.hint", "To choose among them, forget this fact on the Facts tab instead."),
    ];
  };
  const details = h("details.told", h("summary", "What told of it will be kept from the model"));
  details.addEventListener("toggle", () => details.append(region(build, "div.stack.tight").element), { once: true });
  return details;
}

function conflictView({ line, reason, yours, theirs }) {
  return h(
    "div",
    h("p", h("strong", line ? `Line ${line}: ` : "A deleted line: "), reason),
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
