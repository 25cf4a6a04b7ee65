// Narrows the facts to one project, or to the general ones. The choice is kept in the address.

import { fill, h } from "../lib/dom.js";
import { href, rewrite } from "../lib/router.js";
import { select } from "../ui/controls.js";

// Any text can name a project, so its option's value is set apart from the two fixed ones.
const NAMED = "project ";

export function projectFilter(query, onChoose) {
  let chosen = query.project ? NAMED + query.project : query.general ? "general" : "all";
  const project = () => (chosen.startsWith(NAMED) ? chosen.slice(NAMED.length) : null);
  const onchange = () => {
    chosen = element.value;
    rewrite(href(["memory", "facts"], { scope: query.scope, project: project(), general: chosen === "general" }));
    onChoose();
  };
  const element = select([], { class: "input project-filter", "aria-label": "Show a project", hidden: true, onchange });

  function offer(projects) {
    // The chosen project stays on offer when its last fact has left.
    const names = new Set([...projects, project()].filter(Boolean));
    const options = [
      ["all", "All projects"],
      ["general", "General"],
      ...Array.from(names, (name) => [NAMED + name, name]),
    ];
    fill(
      element,
      options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
    );
    element.hidden = !names.size && chosen === "all";
  }

  return { element, offer, project, isNarrowed: () => chosen !== "all" };
}
