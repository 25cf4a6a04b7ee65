// The dialogs that add and change a fact. Each sends only what was changed in it, and says what came of that.

import * as api from "../api/facts.js";
import { h } from "../lib/dom.js";
import { clipped, exactTime, joined } from "../lib/format.js";
import { choice, field, textarea } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";
import { described, factForm, isSame, optional, projectField, quoted } from "./fact-fields.js";

const JOINED = "Another fact already said this, so the two are now one, with both histories.";

const differing = (values, from) =>
  Object.fromEntries(Object.entries(values).filter(([name, value]) => !isSame(name, value, from[name])));
const inWords = (names, values) => new Intl.ListFormat("en").format(names.map((name) => described(name, values[name])));

/**
 * Returns a function that saves those of its values that differ from `start`.
 * Someone else's change to another field holds too. One to the same field is shown first, and replaced by the next call.
 */
function saver(fact, start = fact) {
  let [seen, known] = [fact, start];
  return async function save(values, reason) {
    const changes = differing(values, known);
    const names = Object.keys(changes);
    if (!names.length) return null;
    if (seen.conflicts.length && !names.includes("text")) {
      throw new Error("This fact has conflicting edits. Choose “Resolve conflict” beside it first.");
    }
    try {
      return await api.updateFact(seen, { ...changes, reason });
    } catch (error) {
      const latest = error.code === "conflict" && (await api.getFact(fact));
      if (!latest || latest.revision === seen.revision) throw error;
      const isTheirs = (name) => !isSame(name, latest[name], seen[name]) && !isSame(name, latest[name], changes[name]);
      const clashes = names.filter(isTheirs);
      // A new text settles other devices' edits, which nobody has seen here yet.
      const rivals = names.includes("text") && latest.conflicts.length > seen.conflicts.length ? latest.conflicts : [];
      seen = latest;
      if (!clashes.length && !rivals.length) return save(values, reason);
      known = { ...known, ...Object.fromEntries(clashes.map((name) => [name, latest[name]])) };
      const news = [
        clashes.length > 0 && `It now ${inWords(clashes, latest)}.`,
        ...rivals.map(({ text }) => `Another device says ${quoted(text)}.`),
      ];
      throw new Error(`Meanwhile this fact was changed. ${news.filter(Boolean).join(" ")} Save again to replace that.`);
    }
  };
}

/** `place` has `common`, and the `project` to start in. */
export function addFact(place, projects) {
  const form = factForm(place, projects);
  let offered;

  async function submit() {
    const values = form.values();
    const { fact, isNew } = await api.addFact(place, { ...values, reason: form.reason() });
    if (isNew) {
      const where = fact.project === place.project ? "" : ` It ${described("project", fact.project)}.`;
      const like = fact.similar.length ? ` It resembles ${quoted(clipped(fact.similar[0].text, 80))}.` : "";
      return toast(`Saved.${where}${like}`);
    }
    // An empty field asks for nothing, so the fact keeps what it has there.
    const names = ["topic", "pinned", "expires_at"].filter((name) => values[name] && name in differing(values, fact));
    if (!names.length) return toast("This fact is saved already, so nothing was changed.");
    const [wanted, earlier] = [inWords(names, values), offered];
    offered = `${fact.id} ${fact.revision} ${wanted}`;
    if (offered !== earlier) {
      throw new Error(
        `Nothing was saved, because this fact is there already. It ${inWords(names, fact)}. Save again, and it ${wanted}.`,
      );
    }
    await saver(fact)(Object.fromEntries(names.map((name) => [name, values[name]])), form.reason());
    toast(`The fact that was there already now ${wanted}.`);
  }

  const title = place.common ? "Add a common fact" : "Add a fact";
  return askDialog({ title, body: form.body, action: "Save", wide: true, submit });
}

export function editFact(fact, projects) {
  const form = factForm(fact, projects);
  const save = saver(fact, form.values());
  async function submit() {
    const saved = await save(form.values(), form.reason());
    toast(!saved ? "Nothing was changed." : saved.joined ? JOINED : "Saved.");
  }
  return askDialog({ title: "Edit this fact", body: form.body, action: "Save", wide: true, submit });
}

export function moveFact(fact, projects) {
  const project = projectField("Project", fact.project, projects);
  const save = saver(fact);
  async function submit() {
    const moved = await save({ project: optional(project.box) });
    if (!moved) return toast("Nothing was changed.");
    toast(`Moved. It ${described("project", moved.project)}.${moved.joined ? ` ${JOINED}` : ""}`);
  }
  const body = [h("p.version.verbatim", fact.text), project.element];
  return askDialog({ title: "Move this fact", body, action: "Save", submit });
}

export const togglePin = (fact) => saver(fact)({ pinned: !fact.pinned });

export function resolveConflict(fact) {
  const versions = [{ ...fact, at: fact.updated_at }, ...fact.conflicts];
  let [chosen] = versions;
  const text = textarea({ required: true, rows: 2, value: fact.text });
  const option = (version, index) => {
    const onchange = () => {
      chosen = version;
      text.value = version.text;
    };
    const details = joined(
      index ? "The other edit" : "In use now",
      exactTime(version.at),
      version.topic,
      version.pinned && "Pinned",
    );
    const label = choice(
      h("input", { type: "radio", name: "version", checked: !index, onchange }),
      h("span.verbatim", version.text),
      details,
    );
    label.classList.add("version");
    return label;
  };
  // The text is always sent, because that is what settles a conflict.
  const save = saver(fact, { ...fact, text: null });
  async function submit() {
    const values = { text: text.value.trim(), topic: chosen.topic, pinned: chosen.pinned };
    const saved = await save(values, "resolved a conflict");
    toast(saved ? `The conflict is resolved.${saved.joined ? ` ${JOINED}` : ""}` : "Nothing was changed.");
  }
  return askDialog({
    title: "Resolve the conflict",
    body: [
      h("p.muted", "This fact was edited on two devices at once. Choose a version, or write one that joins them."),
      h("fieldset.stack.tight", { "aria-label": "Versions" }, versions.map(option)),
      field("Keep this", text),
    ],
    action: "Resolve",
    submit,
  });
}
