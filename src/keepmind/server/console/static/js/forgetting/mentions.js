// What a forget would take from the messages, as a list to tick.

import { h } from "../lib/dom.js";
import { count, joined, time } from "../lib/format.js";
import { choice } from "../ui/controls.js";
import { notice } from "../ui/parts.js";
import { region } from "../ui/states.js";

const SPEAKERS = { user: "User", assistant: "Assistant", system: "System", tool: "A tool’s result" };

/** A forget takes only sentences from an instruction, even when it erases. */
const isInstruction = ({ message }) => message.preloaded || message.role === "system";

/** The preview's mentions, each with its `kind` and a `key`. A message that would be erased whole is there once. */
function entriesOf({ told, possible }) {
  const said = ({ message_id, sentences }) => JSON.stringify([message_id, sentences]);
  const sure = new Set(told.map(said));
  const entry = (kind) => (mention) => ({
    ...mention,
    kind,
    key: `${kind} ${mention.message_id}`,
    said: said(mention),
  });
  return [...told.map(entry("told")), ...possible.filter((each) => !sure.has(said(each))).map(entry("possible"))];
}

export function sentencesOf({ sentences }) {
  if (!sentences.length) return h("span.sentence.muted", "A note that the memory was used. It holds no words.");
  return [...new Set(sentences)].map((sentence) => h("span.sentence.verbatim", sentence));
}

function placeOf({ message, conversation_name: name }) {
  const chosenId = !message.conversation_id.startsWith("conv_") && message.conversation_id;
  return joined(
    message.preloaded ? "Preloaded" : SPEAKERS[message.role],
    name ?? chosenId,
    message.archive_id && "Archived",
    time(message.timestamp),
  );
}

/**
 * `load(withSources)` gives a preview, or null while there is nothing to look for.
 * `nothing` is said when no message is found, and `aside(preview)` is shown below the list.
 */
export function mentionList({ load, nothing, aside = () => null }) {
  const erase = h("input", { type: "checkbox", onchange: () => list.refresh() });
  const ticks = new Map();
  const isTicked = ({ key, kind }) => ticks.get(key) ?? kind === "told";
  const listed = (entries, erases) => JSON.stringify([erases, entries.map(({ kind, said }) => [kind, said])]);
  let shown = { entries: [], listing: null };
  let newest = 0;

  async function fetchPreview() {
    const erases = erase.checked;
    const preview = await load(erases);
    const entries = preview ? entriesOf(preview) : [];
    return { preview, erases, entries, listing: listed(entries, erases) };
  }

  function row(entry) {
    const onchange = (event) => ticks.set(entry.key, event.target.checked);
    const box = h("input", { type: "checkbox", checked: isTicked(entry), onchange, "data-key": entry.key });
    return choice(box, sentencesOf(entry), placeOf(entry));
  }

  function group(kind, title, hint) {
    const entries = shown.entries.filter((entry) => entry.kind === kind);
    return (
      entries.length > 0 &&
      h("fieldset.mentions", h("legend", title), h("p.hint", hint), h("div.panel.rows", entries.map(row)))
    );
  }

  const list = region(async () => {
    const mine = ++newest;
    const fetched = await fetchPreview();
    if (mine !== newest) return null;
    shown = fetched;
    const { preview, erases, entries } = fetched;
    return (
      preview && [
        erases
          ? group("told", "Will be erased", "For good. Untick a message that should stay.")
          : group("told", "Will be kept from the model", "You can still read them. Untick any that should stay."),
        group("possible", "Might tell of it", "These stay, unless you tick them."),
        !entries.length && notice("neutral", nothing),
        preview.notice && h("p.hint", "Only words and values were compared, so a rewording may have been missed."),
        aside(preview),
      ]
    );
  });

  return {
    body: [
      list.element,
      choice(
        erase,
        "Erase the messages instead",
        "They go whole, and for good. An instruction loses only its sentence.",
      ),
    ],
    refresh: list.refresh,
    ticked: () => shown.entries.filter(isTicked),

    /** Whether a forget would still take what the list shows. If not, the list is renewed. */
    async isCurrent() {
      const seen = shown.listing;
      if ((await fetchPreview()).listing === seen) return true;
      await list.refresh();
      return false;
    },

    choices() {
      const ids = (kind, ticked) =>
        shown.entries.filter((each) => each.kind === kind && isTicked(each) === ticked).map((each) => each.message_id);
      return { keep: ids("told", false), also: ids("possible", true), with_sources: shown.erases };
    },

    /** A forget's counts, in words. */
    outcome({ withheld, erased }) {
      const partly = shown.entries.filter(isTicked).some(isInstruction);
      const left = shown.entries.filter((each) => each.kind === "told" && !isTicked(each)).length;
      const done = erased
        ? `${count(erased, "message")} erased${partly ? ", whole or in part" : ""}.`
        : withheld
          ? `What told of it in ${count(withheld, "message")} is kept from the model.`
          : "No message was changed.";
      return left ? `${done} The model can still read what you unticked in ${count(left, "message")}.` : done;
    },
  };
}
