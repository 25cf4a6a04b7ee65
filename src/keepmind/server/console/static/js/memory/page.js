// The memory section and its tabs.

import { h, markCurrent } from "../lib/dom.js";
import { href } from "../lib/router.js";
import { setTitle, topBar } from "../shell/top-bar.js";
import { eventsTab } from "./events.js";
import { factsTab } from "./facts.js";
import { markdownTab } from "./markdown.js";
import { preloadTab } from "./preload.js";
import { searchTab } from "./search.js";

const TABS = new Map([
  ["facts", ["Facts", factsTab]],
  ["events", ["Events", eventsTab]],
  ["markdown", ["memory.md", markdownTab]],
  ["preload", ["Preload", preloadTab]],
  ["search", ["Search", searchTab]],
]);

export function memoryPage({ path, query }) {
  const current = TABS.has(path[1]) ? path[1] : "facts";
  const [title, build] = TABS.get(current);
  setTitle(title);
  const links = Array.from(TABS, ([name, [label]]) => {
    const link = h("a", { href: href(["memory", name], { scope: query.scope }), "data-key": `tab ${name}` }, label);
    markCurrent(link, name === current);
    return link;
  });
  return [
    topBar(h("h1", "Memory")),
    h("nav.tabs", { "aria-label": "Memory" }, links),
    h("div.page", h("div.stack", build(query))),
  ];
}
