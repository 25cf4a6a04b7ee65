// The facts, under their projects and topics.

import { listFacts, memoryState } from "../api/facts.js";
import { session } from "../api/session.js";
import { askToForgetFact, askToForgetSaid } from "../forgetting/preview.js";
import { debounce, fill, h, uniqueId } from "../lib/dom.js";
import { count, joined, number, time } from "../lib/format.js";
import { highlighted } from "../lib/highlight.js";
import { href } from "../lib/router.js";
import { button, iconButton, searchBox } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { menuButton } from "../ui/menu.js";
import { badge, meter, notice, rows, sectionHead } from "../ui/parts.js";
import { emptyState, region } from "../ui/states.js";
import { addFact, editFact, moveFact, resolveConflict, togglePin } from "./fact-dialogs.js";
import { expiryOf } from "./fact-fields.js";
import { showHistory } from "./history.js";
import { projectFilter } from "./project-filter.js";
import { mayChange, scopeIn, scopeSwitch } from "./scope.js";

const BATCH = 200;

export function factsTab(address) {
  const scope = scopeIn(address);
  const tally = h("div.fact-count");
  const search = searchBox("Search facts", { oninput: debounce(() => list.refresh()) });
  const filter = projectFilter(address, () => list.refresh());
  const addHere = () => change(addFact, { ...scope, project: filter.project() });
  const add = button("Add a fact", addHere, { kind: "primary", symbol: "plus" });
  let shown = BATCH;
  let projects = [];
  const list = region(build);

  async function change(work, fact) {
    try {
      await work(fact, projects);
    } finally {
      await list.refresh();
    }
  }

  async function build() {
    const [query, project, alone] = [search.box.value.trim(), filter.project(), filter.isNarrowed()];
    const [page, { enabled }] = await Promise.all([
      listFacts(scope, { query, project, alone, limit: shown }),
      memoryState(),
    ]);
    projects = page.projects;
    filter.offer(projects);
    fill(tally, mayChange(scope) && tallyOf(page, project));
    // The common facts are no caller's memory, so they stay when that is off.
    const isOff = !enabled && !scope.common;
    add.disabled = search.box.disabled = isOff;
    if (isOff) {
      return emptyState(
        "bookmark",
        "Memory is off",
        "No fact is saved or sent to a model.",
        h("a.button", { href: href(["settings"]) }, "Open Settings"),
      );
    }
    if (!page.data.length) return emptyState(...whyEmpty(scope, query, project, alone));
    const row = (fact) => factRow(fact, query, change);
    const showMore = () => {
      shown += BATCH;
      return list.refresh();
    };
    const showsProjects = !alone && projects.length > 0;
    return [
      !enabled && notice("neutral", "Your memory is off, so your own model is not given these."),
      mayChange(scope) && page.limit > 0 && page.count >= page.limit && limitNotice(page, project),
      query ? rows(page.data.map(row)) : showsProjects ? byProject(page.data, row) : byTopic(page.data, row, "h3"),
      page.has_more && button("Show more", showMore, { kind: "quiet", "data-key": "more" }),
    ];
  }

  search.element.classList.add("grow");
  const forgetSaid = () => change(() => askToForgetSaid());
  return [
    sectionHead(scope.common ? "Common facts" : "Facts", reachOf(scope), tally),
    h(
      "div.row.fact-tools",
      scopeSwitch("facts", scope),
      filter.element,
      !scope.common && button("Forget something said", forgetSaid, { symbol: "clear" }),
    ),
    h("div.row", search.element, mayChange(scope) && add),
    list.element,
  ];
}

function reachOf({ common }) {
  if (common) return `Every caller’s model gets these. Only ${session.owner ? "you" : "the owner"} can change them.`;
  const whose =
    session.settings.facts.scope === "shared"
      ? "What the model knows, for all callers."
      : "What the model knows about you.";
  return `${whose} A project’s facts hold only in that project.`;
}

function whyEmpty(scope, query, project, alone) {
  if (query) return ["search", "No fact matches", alone ? "Try other words, or all projects." : "Try other words."];
  if (project) return ["bookmark", "No facts in this project", "Its conversations still get the general facts."];
  if (alone) return ["bookmark", "No general facts", "Choose all projects to see the others."];
  if (scope.common) {
    const text = session.owner
      ? "Add what holds for every caller, such as a returns policy."
      : "The owner has added none.";
    return ["people", "No common facts", text];
  }
  return ["bookmark", "No facts yet", "Add one here, say “remember …” in a chat, or import a memory file in Settings."];
}

/** The general facts have the limit to themselves, and so have each project's. */
function tallyOf({ count: used, limit, projects }, project) {
  const noun = projects.length && !project ? "general fact" : "fact";
  if (!limit) return h("p.hint", `${count(used, noun)}, no limit`);
  return [h("p.hint", `${number(used)} of ${count(limit, noun)}`), meter(used / limit)];
}

function limitNotice({ projects }, project) {
  const where = project ? " in this project" : projects.length ? " for general facts" : "";
  return notice(
    "warning",
    `The limit is reached${where}. Forget a fact to make room, or `,
    session.owner ? ["raise ", h("code", "facts.limit"), " in keepmind.toml."] : "ask the owner to raise the limit.",
  );
}

/** [name, facts] in order of name. Those without one come first. */
function groups(facts, field) {
  return [...Map.groupBy(facts, (fact) => fact[field] ?? "")].sort(([a], [b]) => a.localeCompare(b));
}

function byProject(facts, row) {
  return groups(facts, "project").map(([project, own]) =>
    h("section.stack.tight.project", h("h3", project || "General"), byTopic(own, row, "h4")),
  );
}

function byTopic(facts, row, heading) {
  return groups(facts, "topic").map(([topic, own]) =>
    h("section.stack.tight", topic && h(`${heading}.topic`, topic), rows(own.map(row))),
  );
}

function factRow(fact, query, change) {
  const id = uniqueId();
  const conflict = h(
    "button.badge.warning",
    { type: "button", onclick: () => change(resolveConflict, fact) },
    icon("alert"),
    "Resolve conflict",
  );
  const details = joined(fact.pinned && "Pinned", query && fact.project, query && fact.topic, [
    fact.revision > 1 ? "Updated " : "Saved ",
    time(fact.updated_at),
  ]);
  const history = { label: "History", symbol: "clock", action: () => showHistory(fact) };
  const actions = [
    { label: "Edit", symbol: "edit", action: () => change(editFact, fact) },
    { label: "Move to a project", symbol: "archive", action: () => change(moveFact, fact) },
    history,
    { label: "Forget", symbol: "trash", danger: true, action: () => change(askToForgetFact, fact) },
  ];
  return h(
    "li.fact",
    h(
      "div.stack.grow",
      h("p.verbatim", { id }, highlighted(fact.text, query)),
      h(
        "div.row",
        h("p.hint", details),
        fact.expires_at && badge(`Expires ${expiryOf(fact.expires_at)}`, "neutral", "clock"),
        fact.conflicts.length > 0 && conflict,
      ),
    ),
    mayChange(fact) &&
      iconButton("pin", "Pin", () => change(togglePin, fact), {
        "aria-pressed": fact.pinned,
        title: "A pinned fact is always in the context",
        "aria-describedby": id,
        "data-key": `pin ${fact.id}`,
      }),
    menuButton("more", "Fact actions", () => (mayChange(fact) ? actions : [history]), {
      "aria-describedby": id,
      "data-key": `menu ${fact.id}`,
    }),
  );
}
