// How long conversations are kept. Nothing is erased, and no days are set, before the owner has seen what would go.

import { updateConversation } from "../api/conversations.js";
import { previewSweep, retentionState, setRetention, sweep } from "../api/overrides.js";
import { otherCaller } from "../api/session.js";
import { titleOf } from "../chat/places.js";
import { fill, h } from "../lib/dom.js";
import { count, isolated, joined, number, time } from "../lib/format.js";
import { button, choice, field, input, whileBusy } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { rows, sectionHead } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { originNote, settingRow } from "./row.js";

const MOST_DAYS = 36_500;
const daysFormat = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 6 });
const period = (days) => (days ? `for ${daysFormat.format(days)} ${days === 1 ? "day" : "days"}` : "for good");

export function retentionSection() {
  const after = (work) => () => work().finally(panel.refresh);
  const panel = region(async () => {
    const state = await retentionState();
    const { days, configured } = state;
    const followFile = after(() => review(configured, () => setRetention(null)));
    const controls = days > 0 && [
      button(
        "Sweep now",
        after(() => review(days)),
        { "data-key": "sweep" },
      ),
      button(
        "Keep for good",
        after(() => setRetention(0)),
      ),
    ];
    const meaning = days
      ? "Each is erased that long after it was last written to. The server sweeps by itself."
      : "None is erased for its age.";
    const below = h(
      "div.stack.tight",
      daysForm(days, panel.refresh),
      originNote(state, `Kept ${period(configured)}`, followFile),
    );
    return rows(settingRow(`Conversations are kept ${period(days)}`, meaning, controls, below));
  });
  return [sectionHead("Retention", "Erases old conversations of all callers. Facts stay."), panel.element];
}

function daysForm(current, onChange) {
  const limits = { type: "number", min: 0, max: MOST_DAYS, step: "any", required: true };
  const box = input({ ...limits, value: current || "", "data-key": "days" });
  const show = button("See what would go", null, { "data-key": "review" });
  const onsubmit = (event) => {
    event.preventDefault();
    const days = box.valueAsNumber;
    whileBusy(show, async () => {
      await review(days, () => setRetention(days));
      await onChange();
    });
  };
  return h("form.row.days", { onsubmit }, field("Days to keep", box), show);
}

/** Shows a dry run with these days. On a yes it keeps what is ticked, calls `setDays` if it is given, and sweeps. */
async function review(days, setDays) {
  const preview = await previewSweep(days);
  const keeps = new Map(preview.listed.map((chat) => [chat, h("input", { type: "checkbox", onchange: describe })]));
  const agreed = h("input", { type: "checkbox", onchange: describe });
  const summary = h("p", { "aria-live": "polite" });
  const kept = () => preview.listed.filter((chat) => keeps.get(chat).checked);
  const [older, due] = [true, false].map((waits) => preview.listed.filter((chat) => chat.needs_confirmation === waits));
  // The server confirms all of the older ones or none, and the list may leave some out.
  const olderUnlisted = preview.unconfirmed - older.length;

  function describe() {
    const going = (chat) => chat.due && (agreed.checked || !chat.needs_confirmation);
    const total = preview.conversations + older.filter(going).length - kept().filter(going).length;
    return fill(
      summary,
      total
        ? [h("strong", count(total, "conversation")), " will be erased now, archives included. This cannot be undone."]
        : "No conversation will be erased now.",
      agreed.checked &&
        olderUnlisted > 0 &&
        ` Of the ${number(olderUnlisted)} older ones not listed, any that are due go too.`,
      days > 0 && " Others go as they reach that age.",
      preview.facts > 0 && ` The sweep also erases ${count(preview.facts, "expired fact")}.`,
    );
  }

  const list = (label, chats, total) => [
    chats.length > 0 && h("h3", label),
    chats.length > 0 &&
      h(
        "ul.panel.rows.plain-list",
        { "aria-label": label },
        chats.map((chat) => agedRow(chat, keeps.get(chat))),
      ),
    total > chats.length && h("p.hint", `And ${number(total - chats.length)} more, which are not listed.`),
  ];

  async function submit() {
    for (const chat of kept()) await updateConversation(chat, { keep: true });
    await setDays?.();
    const swept = await sweep(agreed.checked ? preview.confirmation : null);
    const erased = swept.conversations > 0 ? ` Erased ${count(swept.conversations, "conversation")}.` : "";
    toast(`Conversations are kept ${period(swept.days)}.${erased}`);
  }

  return askDialog({
    title: setDays ? `Keep conversations ${period(days)}?` : "Sweep now?",
    body: [
      describe(),
      preview.unconfirmed > 0 &&
        choice(
          agreed,
          `Apply this to ${count(preview.unconfirmed, "older conversation")} too`,
          "They come from an earlier release or its export, and may hold preloaded instructions. Tick Keep on those that you need.",
        ),
      list("Conversations that are due", due, preview.conversations),
      list("Older conversations", older, preview.unconfirmed),
    ],
    action: setDays ? "Set and sweep" : "Sweep",
    danger: preview.listed.length > 0,
    wide: preview.listed.length > 0,
    submit,
  });
}

function agedRow(chat, keep) {
  keep.ariaLabel = `Keep ${isolated(titleOf(chat))}`;
  const details = joined(
    otherCaller(chat) ?? "Yours",
    count(chat.message_count, "message"),
    ["Written ", time(chat.written_at)],
    !chat.due && "Not due yet",
  );
  return h("li.row", h("div.grow", h("p", h("bdi", titleOf(chat))), h("p.hint", details)), choice(keep, "Keep"));
}
