// The owner's switches for the memory tools, overall and on each channel.

import { listTools, switchTool } from "../api/tools.js";
import { h } from "../lib/dom.js";
import { choice, toggle } from "../ui/controls.js";
import { rows, sectionHead } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { toastError } from "../ui/toast.js";
import { settingRow } from "./row.js";

// A tool's own description is written for the model.
const PURPOSES = {
  remember_fact: "Saves a fact.",
  update_fact: "Changes a fact, and keeps its history.",
  forget_fact: "Erases a fact for good.",
  search_facts: "Looks up and lists facts.",
  list_conversations: "Finds conversations by name, without their content.",
  search_history: "Searches earlier messages.",
};

export function toolsSection(onChange) {
  const panel = region(async () => rows((await listTools()).map(row)));

  function row(tool) {
    const control = (channel) => {
      const onchange = async ({ target }) => {
        await switchTool(tool.name, target.checked, channel).catch(toastError);
        await Promise.all([panel.refresh(), onChange()]);
      };
      const label = channel ? `${tool.name} on ${channel}` : `${tool.name} enabled`;
      const checked = channel ? tool.channels[channel] : tool.enabled;
      return choice(
        toggle({
          checked,
          disabled: Boolean(channel) && !tool.enabled,
          onchange,
          "aria-label": label,
          "data-key": label,
        }),
        channel ?? "Enabled",
      );
    };
    const switches = h("div.row.switches", control(), Object.keys(tool.channels).map(control));
    return settingRow(h("span.tool-name", tool.name), PURPOSES[tool.name] ?? tool.description, switches);
  }

  const help = "What the agent may do with memory. A switch holds for all callers, on every node and across restarts.";
  return [sectionHead("Memory tools", help), panel.element];
}
