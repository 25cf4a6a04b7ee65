// The dialogs that forget. Each shows what will go, and takes nothing that it has not shown.

import { getFact } from "../api/facts.js";
import * as api from "../api/forgetting.js";
import { session } from "../api/session.js";
import { debounce, fill, h } from "../lib/dom.js";
import { isolated } from "../lib/format.js";
import { button, field, input, textarea } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { notice } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { mentionList } from "./mentions.js";

const TYPING_PAUSE_MS = 400;
const GONE = "This fact is gone already: it was forgotten, or has expired.";
const LOOK_AGAIN = "Nothing is forgotten yet, because the list was not up to date. Check it, and press Forget again.";

const ask = (title, body, submit) => askDialog({ title, body, submit, action: "Forget", danger: true, wide: true });

/** Resolves to whether the fact is gone. */
export function askToForgetFact(fact) {
  let seen = fact;
  const text = h("p.version.verbatim", fact.text);
  const reason = input();
  const mentions = mentionList({
    load: (withSources) => api.previewFact(fact, withSources).catch(explainIfGone),
    nothing: "No message was found that tells of it.",
  });

  async function requireUnchanged() {
    const latest = await getFact(fact);
    if (latest.revision === seen.revision) return;
    const how = latest.text === seen.text ? "" : `, and now reads “${isolated(latest.text)}”`;
    seen = { ...seen, ...latest };
    fill(text, latest.text);
    await mentions.refresh();
    throw new Error(
      `Nothing is forgotten yet. Meanwhile this fact was changed${how}. Press Forget again to forget it.`,
    );
  }

  async function submit() {
    try {
      await requireUnchanged();
    } catch (error) {
      if (error.code === "not_found") return toast(GONE);
      throw error;
    }
    if (!(await mentions.isCurrent())) throw new Error(LOOK_AGAIN);
    const choices = { ...mentions.choices(), reason: reason.value.trim() || null };
    const forgotten = await api.forgetFact(seen, choices).catch(async (error) => {
      if (error.code === "conflict") await requireUnchanged();
      throw error;
    });
    toast(`The fact is forgotten. ${mentions.outcome(forgotten)}`);
  }

  const isShared = fact.common || session.settings.facts.scope === "shared";
  const reach = [
    `It is erased with its history${fact.common ? "" : ", here and on synced devices"}. This cannot be undone.`,
    session.memoryOnly && " Its words also leave keepmind’s own replies, such as “Saved: …”, for good.",
    isShared && " It goes for every caller, and so do the replies to others that repeat it, which are not listed here.",
  ];
  const body = [text, h("p.muted", reach), mentions.body, field("Reason (optional)", reason)];
  return ask("Forget this fact?", body, submit);
}

function explainIfGone(error) {
  throw error.code === "not_found" ? new Error(GONE) : error;
}

/**
 * For something that was said and never saved. `text` may be empty. Resolves to whether anything was forgotten.
 * For another caller's messages, `whose` is anything with that `caller`, such as their conversation.
 */
export async function askToForgetSaid(text = "", whose = {}) {
  const words = textarea({
    required: true,
    rows: 2,
    value: text,
    oninput: debounce(() => words.isConnected && mentions.refresh(), TYPING_PAUSE_MS),
  });
  let isForgotten = false;
  let isAnswerLost = false;
  const mentions = mentionList({
    load: (withSources) => (words.value.trim() ? api.previewSaid(whose, words.value, withSources) : null),
    nothing: "No message was found that tells of it. Try the words that were used.",
    aside: ({ facts }) => facts.map(savedFact),
  });

  function savedFact(fact) {
    const forgetToo = async () => {
      if (await askToForgetFact({ ...fact, caller: whose.caller })) isForgotten = true;
      await mentions.refresh();
    };
    return notice(
      "warning",
      h(
        "div.stack.tight",
        h("p", "A saved fact says this too, and the model gets it until you forget it: ", h("bdi.verbatim", fact.text)),
        h("div", button("Forget that fact", forgetToo, { kind: "small" })),
      ),
    );
  }

  async function submit() {
    const wasCurrent = await mentions.isCurrent();
    if (!wasCurrent && isAnswerLost && !mentions.ticked().length) {
      isForgotten = true;
      return toast("It is forgotten. The first try had gone through.");
    }
    if (!wasCurrent) throw new Error(LOOK_AGAIN);
    if (!mentions.ticked().length) {
      if (isForgotten) return;
      throw new Error("Nothing was forgotten, because no sentence was ticked.");
    }
    const forgotten = await api.forgetSaid(whose, words.value, mentions.choices()).catch((error) => {
      isAnswerLost ||= error.isOutage;
      throw error;
    });
    isForgotten ||= forgotten.withheld + forgotten.erased > 0;
    toast(`${mentions.outcome(forgotten)}${forgotten.facts.length ? " A saved fact still says it." : ""}`);
  }

  const body = [field("What to forget", words, "State it as a fact. These words are not stored."), mentions.body];
  const asked = ask("Forget something that was said", body, submit);
  // Enter only starts a new line here, so the focus is as safe as on Cancel.
  if (!text) words.focus();
  await asked;
  return isForgotten;
}
