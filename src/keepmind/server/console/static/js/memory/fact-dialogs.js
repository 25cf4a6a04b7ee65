// The dialogs that add and change a fact.

import * as api from "../api/facts.js";
import { h } from "../lib/dom.js";
import { clipped, exactTime, isolated, joined } from "../lib/format.js";
import { choice, field, input, textarea, toggle } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";

const optional = (control) => control.value.trim() || null;

function factFields(fact) {
  const text = textarea({ required: true, value: fact?.text ?? "" });
  const topic = input({ value: fact?.topic ?? "" });
  const reason = input();
  const pinned = toggle({ checked: fact?.pinned ?? false });
  return {
    body: [
      field("Fact", text, "One thing that stays true. Never a password or a key."),
      h("div.pair", field("Topic (optional)", topic), field("Reason (optional)", reason)),
      choice(pinned, "Pinned", "Always in the context, however many facts there are."),
    ],
    values: () => ({ text: text.value, topic: optional(topic), reason: optional(reason), pinned: pinned.checked }),
  };
}

export function addFact() {
  const { body, values } = factFields();
  const submit = async () => {
    const { similar } = await api.addFact(values());
    toast(similar?.length ? `Saved. It resembles “${isolated(clipped(similar[0].text, 80))}”.` : "Saved.");
  };
  return askDialog({ title: "Add a fact", body, action: "Save", submit });
}

export function editFact(fact) {
  const { body, values } = factFields(fact);
  let seen = fact;
  async function submit() {
    try {
      // Giving a text also settles a conflict, which a new topic or pin must not do.
      const { text, ...rest } = values();
      await api.updateFact(seen, text === seen.text ? rest : { text, ...rest });
    } catch (error) {
      const latest = error.status === 409 && (await api.getFact(fact));
      if (!latest || latest.revision === seen.revision) throw error;
      seen = latest;
      throw new Error(`Meanwhile this fact was changed to “${isolated(latest.text)}”. Save again to replace that.`);
    }
  }
  return askDialog({ title: "Edit this fact", body, action: "Save", submit });
}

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
  return askDialog({
    title: "Resolve the conflict",
    body: [
      h("p.muted", "This fact was edited on two devices at once. Choose a version, or write one that joins them."),
      h("fieldset.stack.tight", { "aria-label": "Versions" }, versions.map(option)),
      field("Keep this", text),
    ],
    action: "Resolve",
    submit: () =>
      api.updateFact(fact, {
        text: text.value,
        topic: chosen.topic,
        pinned: chosen.pinned,
        reason: "resolved a conflict",
      }),
  });
}
