// The settings section.

import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { setTitle, topBar } from "../shell/top-bar.js";
import { segments } from "../ui/controls.js";
import { rows, sectionHead } from "../ui/parts.js";
import { currentTheme, setTheme, THEMES } from "../ui/theme.js";
import { learningSection } from "./learning.js";
import { memorySwitchRow } from "./memory-switch.js";
import { overview } from "./overview.js";
import { retentionSection } from "./retention.js";
import { settingRow } from "./row.js";
import { storageSection } from "./storage.js";
import { toolsSection } from "./tools.js";
import { exportRow, importRow } from "./transfer.js";

const section = (...content) => h("section.stack", content);
const refresh = (...parts) => Promise.all(parts.filter(Boolean).map((part) => part.refresh()));

export function settingsPage(_route, signal) {
  setTitle("Settings");
  const summary = session.fullAccess && overview(signal);
  const learning = session.owner && learningSection();
  const storage = session.owner && storageSection(() => refresh(summary, memory), signal);
  const memory = session.fullAccess && memorySwitchRow(() => refresh(summary, storage));
  const theme = segments("Theme", THEMES, currentTheme(), setTheme);
  const sections = [
    summary && section(summary.content),
    session.owner && section(toolsSection(() => refresh(summary, learning))),
    learning && section(learning.content),
    session.owner && section(retentionSection()),
    storage && section(storage.content),
    session.fullAccess &&
      section(sectionHead("Your data"), rows([importRow(() => refresh(summary, memory)), exportRow(), memory.element])),
    section(sectionHead("Appearance"), rows([settingRow("Theme", "For this browser.", theme)])),
  ];
  return [topBar(h("h1", "Settings")), h("div.page", h("div.stack.settings", sections))];
}
