// The owner's switch for learning, with what it sends and to whom.

import { learningState, setLearning } from "../api/overrides.js";
import { listTools } from "../api/tools.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/router.js";
import { button, choice, linkButton } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { badge, notice, pairs, rows, sectionHead } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { showHowToAddModel } from "./add-model.js";
import { originNote, settingRow } from "./row.js";

const MODES = {
  off: ["Off", "No model reads conversations for facts. Nothing is sent until you turn it on."],
  suggest: ["Suggest", "What the model finds waits as a suggestion, and the person decides."],
  save: ["Save", "What it finds is saved at once. It only suggests where facts are shared, or to change a pinned one."],
};
const SAVING_TOOLS = ["remember_fact", "update_fact"];

export function learningSection() {
  const change = (state, mode) => () => askForMode(state, mode).finally(panel.refresh);
  const panel = region(async () => {
    const [state, tools] = await Promise.all([learningState(), listTools()]);
    const [isOn, hasModel] = [state.mode !== "off", state.recipients.length > 0];
    const canSave = tools.some(({ name, enabled }) => enabled && SAVING_TOOLS.includes(name));
    const turnOff = () => setLearning("off").finally(panel.refresh);
    const controls = isOn
      ? [
          button("Change", change(state, state.mode), { "aria-label": "Change learning" }),
          button("Turn learning off", turnOff, { "data-key": "learning" }),
        ]
      : hasModel && button("Turn learning on", change(state, "suggest"), { "data-key": "learning" });
    const [name, meaning] = MODES[state.mode];
    return rows(
      settingRow(
        h("span.row", isOn ? "Learning is on" : "Learning is off", isOn && badge(name, "good")),
        [meaning, isOn && [" ", h("a", { href: href(["suggestions"]) }, "See your suggestions")]],
        controls,
        h(
          "div.stack.tight",
          hasModel
            ? whatIsSent(state)
            : notice("neutral", "Learning needs a model. ", linkButton("Add a model", showHowToAddModel)),
          isOn && !canSave && notice("warning", "Nothing is learnt while remember_fact and update_fact are both off."),
          originNote(state, MODES[state.configured][0], change(state, null)),
        ),
      ),
    );
  });
  const help = "A model reads new turns for facts that people mention in passing. This holds for all callers.";
  return { content: [sectionHead("Learning", help), panel.element], refresh: panel.refresh };
}

function whatIsSent({ recipients }) {
  const recipient = ({ model, host }) =>
    h("p", h("strong", model), host ? [" at ", h("strong", host)] : ", which is set in code");
  return pairs([
    [
      "Sends",
      "Each person’s new messages, the question before each, and the facts that apply to them. Keys and passwords that keepmind recognises are masked, and withheld sentences are left out.",
    ],
    [
      "To",
      [recipients.map(recipient), recipients.length > 1 && h("p.hint", "Each reads only the turns that it answered.")],
    ],
  ]);
}

/** With null for `mode`, it asks to go back to keepmind.toml. */
function askForMode(state, mode) {
  if (mode === null) {
    const [name, meaning] = MODES[state.configured];
    return askDialog({
      title: "Go back to keepmind.toml?",
      body: [h("p", h("strong", `${name}. `), meaning), state.configured !== "off" && whatIsSent(state)],
      action: "Go back",
      submit: () => setLearning(null),
    });
  }
  const radios = ["suggest", "save"].map((value) =>
    h("input", { type: "radio", name: "mode", value, checked: value === mode }),
  );
  const isOff = state.mode === "off";
  return askDialog({
    title: isOff ? "Turn learning on?" : "Change learning",
    body: [
      h(
        "fieldset.stack.tight",
        { "aria-label": "What becomes of a fact" },
        radios.map((radio) => choice(radio, ...MODES[radio.value])),
      ),
      whatIsSent(state),
      h("p.hint", "Earlier and imported conversations are not read. Each reading is one more request to the model."),
    ],
    action: isOff ? "Turn on" : "Save",
    submit: () => setLearning(radios.find((radio) => radio.checked).value),
  });
}
