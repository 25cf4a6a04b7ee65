// One line of a settings panel: its name and meaning, its controls, and what takes the whole width below.

import { h } from "../lib/dom.js";
import { linkButton, whileBusy } from "../ui/controls.js";

export function settingRow(title, text, controls, below) {
  below?.classList.add("whole-row");
  return h("li.setting", h("div", h("h3", title), text && h("p.hint", text)), h("div.row", controls), below);
}

/** For a value that the owner has set over keepmind.toml: what the file says, and the way back to it. */
export function originNote({ overridden }, inFile, goBack) {
  const back = linkButton("Go back to that", () => whileBusy(back, goBack));
  return overridden && h("p.hint", "Set here, which wins over ", h("code", "keepmind.toml"), ` (“${inFile}”). `, back);
}
