// One line of a settings panel: its name and meaning, its controls, and what takes the whole width below.

import { h } from "../lib/dom.js";

export function settingRow(title, text, controls, below) {
  below?.classList.add("whole-row");
  return h("li.setting", h("div", h("h3", title), text && h("p.hint", text)), h("div.row", controls), below);
}
