// The inbox of suggestions.

import { session } from "../api/session.js";
import { acceptSuggestions, dismissSuggestions, listSuggestions, tally } from "../api/suggestions.js";
import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { setTitle, topBar } from "../shell/top-bar.js";
import { button, choice, linkButton, whileBusy } from "../ui/controls.js";
import { notice, rows } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { announce, toast } from "../ui/toast.js";
import { askToAcceptAll, askToDismissAll, askToReword } from "./dialogs.js";
import { emptyInbox } from "./empty.js";
import { allAccepted, shortfallNotice, wordsFor } from "./outcome.js";
import { suggestionRow } from "./row.js";

const BATCH = 50;
const LARGEST_PAGE = 1000;

export function suggestionsPage(_route, signal) {
  setTitle("Suggestions");
  const ticked = new Set();
  let [wanted, newest, loading] = [BATCH, 0, 0];
  let shown = { data: [], total: 0 };
  const [report, news] = [h("div"), h("div")];
  const all = h("input", { type: "checkbox", "data-key": "all", onchange: () => whileBusy(all, tickAll) });
  const allLabel = h("span");
  const acceptAll = button("Accept selected", () => decide(acceptTicked), { kind: "primary" });
  const dismissAll = button("Dismiss selected", () => decide(dismissTicked));
  const bar = h("div.row.bulk", { hidden: true }, choice(all, allLabel), h("div.row", acceptAll, dismissAll));
  const chosen = () => shown.data.filter((each) => ticked.has(each.id));

  const actions = {
    tick({ id }, isTicked) {
      ticked[isTicked ? "add" : "delete"](id);
      showSelection();
    },
    accept: (suggestion) => decide(async () => tell(await acceptSuggestions([suggestion]))),
    reword: (suggestion) => decide(async () => tell(await askToReword(suggestion, latest))),
    dismiss: (suggestion) => decide(() => dismissSuggestions([suggestion]).then(() => tellDone("Dismissed."))),
  };
  const list = region(build);

  async function build() {
    const mine = ++newest;
    loading++;
    const page = await firstOf(wanted).finally(() => loading--);
    if (mine !== newest) return null;
    shown = page;
    fill(news);
    showSelection();
    const behind =
      page.notice &&
      notice("neutral", "Some messages have not been looked through yet, so more suggestions may follow.");
    if (!page.data.length) return [behind, await emptyInbox()];
    const showMore = () => {
      wanted = page.data.length + BATCH;
      return list.refresh();
    };
    return [
      behind,
      rows(page.data.map((each) => suggestionRow(each, ticked.has(each.id), actions))),
      page.has_more && button("Show more", showMore, { kind: "quiet", "data-key": "more" }),
    ];
  }

  function showSelection() {
    const total = chosen().length;
    bar.hidden = !shown.data.length;
    all.checked = total > 0 && total === shown.total;
    all.indeterminate = total > 0 && !all.checked;
    acceptAll.disabled = dismissAll.disabled = !total;
    fill(allLabel, total ? `${number(total)} of ${number(shown.total)} selected` : `Select all ${number(shown.total)}`);
  }

  /** All are listed before they are ticked, so that nothing is decided on which cannot be seen. */
  async function tickAll() {
    const isOn = all.checked;
    if (isOn && shown.has_more) {
      wanted = Infinity;
      await list.refresh();
    }
    ticked.clear();
    for (const { id } of isOn ? shown.data : []) ticked.add(id);
    for (const box of list.element.querySelectorAll("input")) box.checked = isOn;
    showSelection();
  }

  /** Afterwards the list is read again, and the focus goes on to the row that took the decided one's place. */
  async function decide(work) {
    const place = Array.from(list.element.querySelectorAll("li")).findIndex((row) => row.matches(":focus-within"));
    try {
      await work();
    } finally {
      await list.refresh();
      if (document.activeElement.matches("body, :disabled") || document.activeElement === list.element) {
        const boxes = list.element.querySelectorAll("input");
        (boxes[Math.min(place, boxes.length - 1)] ?? list.element).focus({ preventScroll: true });
      }
    }
  }

  function tellDone(text) {
    fill(report);
    toast(text);
  }

  function tell(acceptances) {
    if (!acceptances) return;
    if (allAccepted(acceptances)) return tellDone(wordsFor(acceptances));
    if (signal.aborted) return toast(wordsFor(acceptances), "bad");
    fill(report, shortfallNotice(acceptances));
    announce(wordsFor(acceptances));
  }

  const acceptTicked = async () => tell(await askToAcceptAll(chosen()));

  async function dismissTicked() {
    const some = chosen();
    const stillListed = async () =>
      (await firstOf(Infinity)).data.filter((each) => some.some(({ id }) => id === each.id));
    const dismissed = await askToDismissAll(some, stillListed);
    if (dismissed === null) return;
    const rest = some.length - dismissed;
    tellDone(`${count(dismissed, "suggestion")} dismissed.${rest ? ` ${number(rest)} had gone already.` : ""}`);
  }

  // Rows do not move by themselves, or a click could land on a suggestion that was not read.
  function offerNews({ detail: total }) {
    if (loading || total === shown.total) return;
    if (!shown.data.length) return list.refresh();
    fill(
      news,
      notice("neutral", "The suggestions have changed. ", linkButton("Show them as they are now", list.refresh)),
    );
  }

  tally.addEventListener("total", offerNews, { signal });
  // The second half of a double click would land on the row that has moved up.
  const ignoreRepeat = (event) => event.detail > 1 && event.target.closest("button") && event.stopPropagation();
  list.element.addEventListener("click", ignoreRepeat, { capture: true });
  const help = [
    "Things that may be worth keeping. None becomes a fact until you accept it.",
    session.settings.facts.scope === "shared" && " Facts here are shared by all callers.",
  ];
  return [
    topBar(h("h1", "Suggestions")),
    h("div.page", h("div.stack", h("p.muted", help), h("div.stack.tight.inbox-head", bar, report, news), list.element)),
  ];
}

/** The newest `wanted` suggestions, as one page. */
async function firstOf(wanted) {
  let [data, page] = [[], null];
  do {
    page = await listSuggestions({ limit: Math.min(wanted - data.length, LARGEST_PAGE), before: page?.last_id });
    data = data.concat(page.data);
  } while (page.has_more && data.length < wanted);
  return { ...page, data };
}

const latest = async (id) => (await firstOf(Infinity)).data.find((each) => each.id === id);
