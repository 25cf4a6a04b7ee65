// Narrows the sidebar's conversations to one project. It is hidden while no conversation is in any.

import { listProjects } from "../api/conversations.js";
import { fill, h } from "../lib/dom.js";
import { select } from "../ui/controls.js";

// A project's name can be any text, so its option's value has a prefix.
const [GENERAL, PREFIX] = ["general", "project:"];

export function projectFilter(onchange) {
  const box = select([], { "aria-label": "Show conversations of", onchange });
  const element = h("div", { hidden: true }, box);
  let shown = "";
  return {
    element,
    /** The part of a list's query that applies the choice. */
    query: () => ({ general: box.value === GENERAL, project: box.value.startsWith(PREFIX) && projectOf(box.value) }),
    async refresh() {
      const projects = await listProjects();
      // The chosen one stays when its last conversation leaves it, or the list would change unasked.
      const chosen = box.value;
      if (chosen.startsWith(PREFIX) && !projects.includes(projectOf(chosen))) projects.push(projectOf(chosen));
      element.hidden = !projects.length && !chosen;
      if (shown === JSON.stringify(projects)) return;
      shown = JSON.stringify(projects);
      const options = [["", "All projects"], [GENERAL, "No project"], ...projects.map((each) => [PREFIX + each, each])];
      fill(
        box,
        options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
      );
    },
  };
}

const projectOf = (value) => value.slice(PREFIX.length);
