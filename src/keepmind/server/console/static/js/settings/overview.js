// The configuration at a glance: cards on a desktop and a list on a phone, until one chooses.

import { memoryState } from "../api/facts.js";
import { session } from "../api/session.js";
import { listTools } from "../api/tools.js";
import { fill, h, phone } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { save, saved } from "../lib/saved.js";
import { plainWords } from "../lib/wording.js";
import { linkButton, segments } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { sectionHead } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { showHowToAddChannel } from "./add-channel.js";
import { showHowToAddModel } from "./add-model.js";

const LAYOUTS = [
  ["cards", "Cards", "cards"],
  ["list", "List", "list"],
];
const RECALL = {
  off: "Nothing is recalled from earlier messages.",
  conversation: "Recall stays inside each conversation.",
  caller: "Recall reaches all of a caller’s conversations.",
};

const layout = () => saved("overview") ?? (phone.matches ? "list" : "cards");

export function overview(signal) {
  let entries = [];
  const [list, switcher] = [h("div"), h("div")];
  const draw = () => fill(list, view(entries));
  const choose = (chosen) => {
    save("overview", chosen);
    draw();
  };
  const drawSwitcher = () => fill(switcher, segments("Layout", LAYOUTS, layout(), choose));
  const panel = region(async () => {
    entries = describe(session.settings, ...(await Promise.all([listTools(), memoryState()])));
    return draw();
  });
  phone.addEventListener("change", () => [draw(), drawSwitcher()], { signal });
  const source = [`Version ${session.settings.version}. These are set in `, h("code", "keepmind.toml"), "."];
  return { content: [sectionHead("Overview", source, drawSwitcher()), panel.element], refresh: panel.refresh };
}

function view(entries) {
  const asCards = layout() === "cards";
  const item = ([symbol, title, value, ...meaning]) =>
    h(
      asCards ? "li.panel.padded" : "li",
      h("h3.overview-title", icon(symbol), title),
      h("p.overview-value", value),
      h("p.hint", meaning),
    );
  return h(
    `ul.overview.plain-list.${asCards ? "cards" : "list.panel.rows"}`,
    { "aria-label": "Overview" },
    entries.map(item),
  );
}

/** Each entry is an icon, a title, a value and what it means. */
function describe(settings, tools, memory) {
  const [model, ...others] = settings.models;
  const budget = settings.token.max_tokens_per_request;
  const channels = Object.keys(settings.tools.channels);
  const { facts, context, storage } = settings;
  return [
    settings.memory_only
      ? ["model", "Model", "Memory-only mode", "No model is set. ", linkButton("Add a model", showHowToAddModel)]
      : [
          "model",
          "Model",
          model.name ?? "Set in code",
          others.length
            ? `A conversation may also choose: ${others.map((each) => each.id).join(", ")}.`
            : "It answers, names and summarises conversations.",
        ],
    [
      "gauge",
      "Budget",
      `${number(budget)} tokens`,
      model.context_window &&
        model.context_window < budget &&
        `The model’s window lowers it to ${number(model.context_window)}. `,
      context.overflow === "compact"
        ? "Older messages are summarised to fit. "
        : "The oldest messages are left out to fit. ",
      RECALL[context.recall],
    ],
    [
      "bookmark",
      "Fact scope",
      facts.scope === "shared" ? "Shared" : "One set for each caller",
      facts.scope === "shared"
        ? "Every caller reads and changes the same facts. Conversations stay private. "
        : "Callers never see each other’s facts. Sharing would give them all one set. ",
      facts.limit ? `Up to ${count(facts.limit, "fact")}.` : "No limit.",
      !memory.enabled && " Your memory is off.",
    ],
    [
      "tool",
      "Tools",
      `${tools.filter((tool) => tool.enabled).length} of ${tools.length} memory tools on`,
      settings.tools.mcp.length
        ? `More come from MCP servers: ${settings.tools.mcp.join(", ")}.`
        : "No MCP server adds further tools.",
      settings.tools.live.length > 0 && ` Live readings: ${settings.tools.live.join(", ")}.`,
    ],
    [
      "channel",
      "Channels",
      channels.join(", ") || "None",
      channels.length
        ? "A request on a channel is offered only the tools allowed there."
        : [
            "A channel, such as voice, limits the tools that its requests may use. ",
            session.owner && linkButton("Add a channel", showHowToAddChannel),
          ],
    ],
    [
      "database",
      "Storage",
      `${storage.kind === "sqlite" ? "SQLite" : "PostgreSQL"}, ${memory.mode === "remote" ? "with sync" : "local"}`,
      storage.location && [storage.location, h("br")],
      plainWords(settings.recall.notice ?? "") ||
        (settings.recall.encoder ? "Search goes by meaning and keywords." : "Search goes by keywords alone."),
    ],
  ];
}
