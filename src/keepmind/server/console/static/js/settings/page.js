// The settings section.

import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { setTitle, topBar } from "../shell/top-bar.js";
import { segments } from "../ui/controls.js";
import { rows, sectionHead } from "../ui/parts.js";
import { currentTheme, setTheme, THEMES } from "../ui/theme.js";
import { memorySwitchRow } from "./memory-switch.js";
import { overview } from "./overview.js";
import { settingRow } from "./row.js";
import { storageSection } from "./storage.js";
import { toolsSection } from "./tools.js";
import { exportRow, importRow } from "./transfer.js";

const section = (...content) => h("section.stack", content);

export function settingsPage(_route, signal) {
  setTitle("Settings");
  const summary = session.fullAccess && overview(signal);
  const storage = session.owner && storageSection(summary.refresh, signal);
  const memoryChanged = () => Promise.all([summary.refresh(), storage && storage.refresh()]);
  const theme = segments("Theme", THEMES, currentTheme(), setTheme);
  const sections = [
    summary && section(summary.content),
    session.owner && section(toolsSection(summary.refresh)),
    storage && section(storage.content),
    session.fullAccess &&
      section(sectionHead("Your data"), rows([importRow(), exportRow(), memorySwitchRow(memoryChanged)])),
    section(sectionHead("Appearance"), rows([settingRow("Theme", "For this browser.", theme)])),
  ];
  return [topBar(h("h1", "Settings")), h("div.page", h("div.stack.settings", sections))];
}
