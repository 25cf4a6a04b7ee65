// The questions of the inbox.

import { acceptSuggestions, dismissSuggestions } from "../api/suggestions.js";
import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { field, textarea } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { rows } from "../ui/parts.js";
import { allAccepted, wordsFor } from "./outcome.js";
import { replacement } from "./row.js";

/** Resolves to what came of it, or to nothing if it was called off. `latest(id)` reads a suggestion again. */
export async function askToReword(suggestion, latest) {
  let [seen, done] = [suggestion, null];
  const change = h("div");
  const showChange = () => fill(change, seen.replaces && replacement(seen.replaces, text.value.trim()));
  const text = textarea({ value: suggestion.text, required: true, maxlength: 2000, oninput: showChange });
  showChange();

  async function submit() {
    const acceptances = await acceptSuggestions([seen], { [seen.id]: text.value });
    if (acceptances[0].result === "changed") {
      seen = (await latest(seen.id)) ?? seen;
      showChange();
    }
    // The dialog stays, so that the wording is not lost.
    if (!allAccepted(acceptances)) throw new Error(wordsFor(acceptances));
    done = acceptances;
  }

  const said = suggestion.source && h("blockquote.verbatim", suggestion.source.sentence);
  await askDialog({ title: "Reword and accept", body: [said, field("Fact", text), change], action: "Accept", submit });
  return done;
}

export async function askToAcceptAll(suggestions) {
  let done = null;
  const updates = suggestions.filter((each) => each.fact_id);
  const added = suggestions.length - updates.length;
  await askDialog({
    title: `Accept ${count(suggestions.length, "suggestion")}?`,
    body: [
      added > 0 &&
        h("p", `This saves at most ${count(added, "new fact")}. If there is not room for all, the oldest go in first.`),
      updates.length > 0 && [
        h(
          "p",
          `${number(updates.length)} of them ${updates.length === 1 ? "replaces" : "replace"} the words of a fact:`,
        ),
        rows(updates.map((each) => h("li", replacement(each.replaces, each.text)))),
      ],
    ],
    action: "Accept",
    async submit() {
      done = await acceptSuggestions(suggestions);
    },
  });
  return done;
}

/** Resolves to how many were dismissed, or to null. `stillListed()` gives those of them that wait now. */
export async function askToDismissAll(suggestions, stillListed) {
  let dismissed = null;
  const dismiss = async (some) => (await dismissSuggestions(some)).dismissed;
  await askDialog({
    title: `Dismiss ${count(suggestions.length, "suggestion")}?`,
    body: h("p", "What you dismiss is not suggested again, and this cannot be undone. The messages stay as they are."),
    action: "Dismiss",
    danger: true,
    async submit() {
      dismissed = await dismiss(suggestions).catch(async (error) => {
        if (error.code !== "not_found") throw error;
        return dismiss(await stillListed());
      });
    },
  });
  return dismissed;
}
