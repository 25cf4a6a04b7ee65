// Try a request: the form, and the briefing that answers it.

import { briefingProjects, explainBriefing } from "../api/briefing.js";
import { fill, h, phone } from "../lib/dom.js";
import { setTitle, topBar } from "../shell/top-bar.js";
import { button, field, input, select, textarea, whileBusy } from "../ui/controls.js";
import { emptyState, loadingState, region } from "../ui/states.js";
import { briefingView } from "./briefing.js";

// Only in this page's memory, never in the address or in storage. Back from a source asks again.
let asked = { text: "", project: "", budget: 2000 };

export function tryPage() {
  setTitle("Try a request");
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || phone.matches) return;
    event.preventDefault();
    form.requestSubmit();
  };
  const text = textarea({
    value: asked.text,
    rows: 2,
    required: true,
    placeholder: "What should I cook tonight?",
    "data-start": true,
    onkeydown,
  });
  const project = select([]);
  const budget = input({ type: "number", value: asked.budget, min: 1, max: 1_000_000, required: true, dir: null });
  const show = button("Show the briefing", null, { kind: "primary" });
  const projectProblem = h("p.hint");
  const result = region(async () => (asked.text.trim() ? briefingView(await explainBriefing(asked)) : nothingAsked()));

  function offer(names, chosen) {
    const option = (value) => h("option", { value, selected: value === chosen }, value || "No project");
    fill(project, Array.from(new Set(["", ...names, chosen]), option));
  }

  function onsubmit(event) {
    event.preventDefault();
    asked = { text: text.value, project: project.value, budget: budget.valueAsNumber };
    // The last briefing must not stand under a request that it does not answer.
    fill(result.element, loadingState());
    const answered = result.refresh();
    whileBusy(show, () => answered);
  }

  offer([], asked.project);
  briefingProjects().then(
    (names) => offer(names, project.value),
    () => fill(projectProblem, "Your projects could not be listed. Reload the page to choose one."),
  );
  const form = h(
    "form.stack.try-form",
    { onsubmit },
    field("Request", text),
    h("div.try-options", field("Project", project), field("Budget in tokens", budget), show),
    projectProblem,
  );
  return [topBar(h("h1", "Try a request")), h("div.page", h("div.stack.try", form, result.element))];
}

const nothingAsked = () =>
  emptyState(
    "eye",
    "See what a model would be told",
    "Type anything, and see the facts and messages that memory would add to it. No model is asked, and nothing is stored.",
  );
