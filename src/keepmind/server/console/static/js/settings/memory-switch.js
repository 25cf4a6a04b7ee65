// Turning memory off, which erases the facts, and on again.

import { disableMemory, enableMemory, memoryState } from "../api/facts.js";
import { session } from "../api/session.js";
import { downloadExport, syncAndCount } from "../api/transfer.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button, choice } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { notice, spinner } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { settingRow } from "./row.js";

async function turnOn() {
  await enableMemory();
  toast("Memory is on.");
}

export function memorySwitchRow(onChange) {
  const after = (work) => () => work().finally(() => Promise.all([row.refresh(), onChange()]));
  const row = region(async () => {
    const state = await memoryState();
    const [title, text, control] = state.enabled
      ? [
          "Memory is on",
          "Turning it off erases your facts and their history, and saves no new ones.",
          button("Turn memory off", after(askToTurnOff), { kind: "danger", "data-key": "switch" }),
        ]
      : [
          "Memory is off",
          "No fact is saved or sent to a model.",
          button("Turn memory on", after(turnOn), { kind: "primary", "data-key": "switch" }),
        ];
    const wayOn = session.owner ? "Finish that under Storage and sync." : "Ask this server’s owner to finish that.";
    const pending = state.erasure_pending && notice("warning", `A remote may still hold erased facts. ${wayOn}`);
    return [...settingRow(title, text, control, pending || undefined).children];
  }, "li.setting");
  return row;
}

async function askToTurnOff() {
  let state = await memoryState();
  let [isSyncing, reached, exported] = [false, true, null];
  const [loss, consequences, problem] = [h("p", { "aria-live": "polite" }), h("div.stack.tight"), h("div")];
  const radio = (checked, onchange) => h("input", { type: "radio", name: "reach", checked, onchange });
  const [here, everywhere] = [radio(true, describe), radio(false, syncFirst)];
  const showProblem = (error) => fill(problem, notice("bad", error.message));
  let synced = Promise.resolve();

  function describe() {
    fill(
      loss,
      "This erases ",
      h("strong", count(state.facts, "fact")),
      ", history included, and cannot be undone. Conversations stay. No fact is saved or sent to a model until you turn memory on again.",
    );
    fill(
      consequences,
      everywhere.checked && everywhereNotes(isSyncing, reached),
      exported !== null &&
        exported !== state.facts &&
        notice("warning", "The facts have changed since you exported them. Export again to have them all."),
    );
  }

  // So that the count and an export take in what only the remote had.
  function syncFirst() {
    isSyncing = true;
    fill(problem);
    describe();
    synced = syncAndCount()
      .then((counted) => {
        [state, reached] = [counted, counted.reached];
      }, showProblem)
      .finally(() => {
        isSyncing = false;
        describe();
      });
  }

  async function exportFirst() {
    await synced;
    const { facts } = state;
    try {
      await downloadExport();
      exported = facts;
      describe();
    } catch (error) {
      showProblem(error);
    }
  }

  async function submit() {
    try {
      const { erased, erasure_pending } = await disableMemory(state.facts, everywhere.checked);
      const done = `Memory is off. Erased ${count(erased, "fact")}`;
      toast(erasure_pending ? `${done} here. A remote may still hold some.` : `${done}.`);
    } catch (error) {
      if (error.status !== 409) throw error;
      // The next try confirms the count that is shown then.
      const agreed = state.facts;
      state = await memoryState();
      describe();
      if (state.facts === agreed) throw error;
      throw new Error(
        `Nothing was erased, because the count has changed to ${count(state.facts, "fact")}. Confirm again.`,
      );
    }
  }

  describe();
  return askDialog({
    title: "Turn memory off?",
    body: [
      loss,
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
      consequences,
      h("div", button("Export first", exportFirst, { symbol: "download" })),
      problem,
    ],
    action: "Erase and turn off",
    danger: true,
    submit,
  });
}

function everywhereNotes(isSyncing, reached) {
  return [
    notice(
      "warning",
      h("strong", "These facts cannot come back. "),
      "An export lets you read them, but importing it restores none of them here, or on any device that syncs with this remote.",
    ),
    isSyncing && h("p.row.hint", { role: "status" }, spinner(), "Syncing, to count the remote’s facts too…"),
    !(isSyncing || reached) &&
      notice(
        "bad",
        h("strong", "The remote did not sync. "),
        "It erases these facts once it does. Any that only it has are not counted or exported, and stay there until you finish the erasure.",
      ),
  ];
}
