// The facts, under their topics.

import { listFacts, memoryState, updateFact } from "../api/facts.js";
import { session } from "../api/session.js";
import { askToForgetFact, askToForgetSaid } from "../forgetting/preview.js";
import { debounce, fill, h, uniqueId } from "../lib/dom.js";
import { count, joined, number, time } from "../lib/format.js";
import { highlighted } from "../lib/highlight.js";
import { href } from "../lib/router.js";
import { button, iconButton, searchBox } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { menuButton } from "../ui/menu.js";
import { meter, notice, rows, sectionHead } from "../ui/parts.js";
import { emptyState, region } from "../ui/states.js";
import { addFact, editFact, resolveConflict } from "./fact-dialogs.js";
import { showHistory } from "./history.js";

const BATCH = 200;

export function factsTab() {
  const tally = h("div.fact-count");
  const search = searchBox("Search facts", { oninput: debounce(() => list.refresh()) });
  const add = button("Add a fact", () => change(addFact), { kind: "primary", symbol: "plus" });
  let shown = BATCH;
  const list = region(build);

  async function change(work, fact) {
    try {
      await work(fact);
    } finally {
      await list.refresh();
    }
  }

  async function build() {
    const query = search.box.value.trim();
    const [page, { enabled }] = await Promise.all([listFacts({ query, limit: shown }), memoryState()]);
    fill(tally, tallyOf(page));
    add.disabled = search.box.disabled = !enabled;
    if (!enabled) {
      return emptyState(
        "bookmark",
        "Memory is off",
        "No fact is saved or sent to a model.",
        h("a.button", { href: href(["settings"]) }, "Open Settings"),
      );
    }
    if (!page.data.length && query) return emptyState("search", "No fact matches", "Try other words.");
    if (!page.data.length) {
      return emptyState(
        "bookmark",
        "No facts yet",
        "Add one here, say “remember …” in a chat, or import a memory file in Settings.",
      );
    }
    const row = (fact) => factRow(fact, query, change);
    const showMore = () => {
      shown += BATCH;
      return list.refresh();
    };
    return [
      page.limit > 0 &&
        page.count >= page.limit &&
        notice("warning", "The limit is reached. Forget a fact to make room, or raise ", h("code", "facts.limit"), "."),
      query ? rows(page.data.map(row)) : byTopic(page.data, row),
      page.has_more && button("Show more", showMore, { kind: "quiet", "data-key": "more" }),
    ];
  }

  const reach =
    session.settings.facts.scope === "shared"
      ? "Shared by all callers, and given to the model in every conversation."
      : "What the model knows about you in every conversation.";
  search.element.classList.add("grow");
  const forgetSaid = button("Forget something that was said", () => change(askToForgetSaid), { symbol: "clear" });
  return [sectionHead("Facts", reach, tally), h("div.row", search.element, add), list.element, h("div", forgetSaid)];
}

function tallyOf({ count: used, limit }) {
  if (!limit) return h("p.hint", `${count(used, "fact")}, no limit`);
  return [h("p.hint", `${number(used)} of ${count(limit, "fact")}`), meter(used / limit)];
}

function byTopic(facts, row) {
  const topics = Map.groupBy(facts, (fact) => fact.topic ?? "");
  return [...topics.keys()]
    .sort((a, b) => a.localeCompare(b))
    .map((topic) => h("section.stack.tight", topic && h("h3.topic", topic), rows(topics.get(topic).map(row))));
}

function factRow(fact, query, change) {
  const id = uniqueId();
  const togglePin = () =>
    change(() => updateFact(fact, { pinned: !fact.pinned, reason: fact.pinned ? "unpinned" : "pinned" }));
  const conflict = h(
    "button.badge.warning",
    { type: "button", onclick: () => change(resolveConflict, fact) },
    icon("alert"),
    "Resolve conflict",
  );
  const details = joined(fact.pinned && "Pinned", query && fact.topic, [
    fact.revision > 1 ? "Updated " : "Saved ",
    time(fact.updated_at),
  ]);
  const actions = () => [
    { label: "Edit", symbol: "edit", action: () => change(editFact, fact) },
    { label: "History", symbol: "clock", action: () => showHistory(fact) },
    { label: "Forget", symbol: "trash", danger: true, action: () => change(askToForgetFact, fact) },
  ];
  return h(
    "li.fact",
    h(
      "div.stack.grow",
      h("p.verbatim", { id }, highlighted(fact.text, query)),
      h("div.row", h("p.hint", details), fact.conflicts.length > 0 && conflict),
    ),
    iconButton("pin", "Pin", togglePin, {
      "aria-pressed": fact.pinned,
      title: "A pinned fact is always in the context",
      "aria-describedby": id,
      "data-key": `pin ${fact.id}`,
    }),
    menuButton("more", "Fact actions", actions, { "aria-describedby": id, "data-key": `menu ${fact.id}` }),
  );
}
