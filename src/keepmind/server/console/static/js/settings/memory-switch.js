// Turning memory off, which erases the facts, and on again.

import { disableMemory, enableMemory, memoryState } from "../api/facts.js";
import { downloadExport } from "../api/transfer.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button, choice } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { notice } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { settingRow } from "./row.js";

export function memorySwitchRow(onChange) {
  const after = (work) => () => work().finally(() => Promise.all([row.refresh(), onChange()]));
  const row = region(async () => {
    const [title, text, control] = (await memoryState()).enabled
      ? [
          "Memory is on",
          "Turning it off erases your facts and their history, and saves no new ones.",
          button("Turn memory off", after(askToTurnOff), { kind: "danger", "data-key": "switch" }),
        ]
      : [
          "Memory is off",
          "No fact is saved or sent to a model.",
          button("Turn memory on", after(enableMemory), { kind: "primary", "data-key": "switch" }),
        ];
    return [...settingRow(title, text, control).children];
  }, "li.setting");
  return row.element;
}

async function askToTurnOff() {
  let state = await memoryState();
  const [loss, problem] = [h("p"), h("div")];
  const describe = () =>
    fill(
      loss,
      "This erases ",
      h("strong", count(state.facts, "fact")),
      ", history included, and cannot be undone. Conversations stay. No fact is saved or sent to a model until you turn memory on again.",
    );
  const [here, everywhere] = [true, false].map((checked) => h("input", { type: "radio", name: "reach", checked }));
  const exportFirst = () => downloadExport().catch((error) => fill(problem, notice("bad", error.message)));

  async function submit() {
    try {
      const { pending } = await disableMemory(state.facts, everywhere.checked);
      toast(pending ? "Memory is off. Other devices are told when the remote can be reached." : "Memory is off.");
    } catch (error) {
      // The count may be what changed, and the next try confirms the one that is shown.
      if (error.status === 409) state = await memoryState();
      describe();
      throw error;
    }
  }

  return askDialog({
    title: "Turn memory off?",
    body: [
      describe(),
      state.shared &&
        notice(
          state.facts ? "warning" : "neutral",
          state.facts
            ? "These facts are shared: every caller loses them."
            : "Facts that all callers share are not erased.",
        ),
      state.mode === "remote" &&
        h(
          "fieldset.stack.tight",
          { "aria-label": "Where to erase" },
          choice(here, "On this device alone", "It stops syncing. Your other devices keep their facts."),
          choice(everywhere, "Everywhere", "Also on the remote and on every device that syncs with it."),
        ),
      h("div", button("Export first", exportFirst, { symbol: "download" })),
      problem,
    ],
    action: "Erase and turn off",
    danger: true,
    submit,
  });
}
