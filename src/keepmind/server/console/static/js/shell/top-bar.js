// The bar above each page. On a phone it holds the button that opens the sidebar.

import { h } from "../lib/dom.js";
import { iconButton } from "../ui/controls.js";

export function topBar(...content) {
  const openDrawer = (self) => self.dispatchEvent(new Event("opendrawer", { bubbles: true }));
  return h("div.top-bar", iconButton("menu", "Open the sidebar", openDrawer, { kind: "quiet.drawer-only" }), content);
}

export function setTitle(title) {
  document.title = `${title} · keepmind`;
}
