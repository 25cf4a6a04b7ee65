// The choice between one's own facts and the common ones. It is kept in the address.

import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { go, href } from "../lib/router.js";
import { segments } from "../ui/controls.js";

/** What api/facts.js takes to tell whose facts are meant. */
export const scopeIn = (query) => ({ common: query.scope === "common" });

/** Only the owner writes the common facts. */
export const mayChange = ({ common }) => !common || session.owner;

export function scopeSwitch(tab, { common }) {
  const options = [
    ["", session.settings.facts.scope === "shared" ? "Shared" : "Yours", "person"],
    ["common", "Common", "people"],
  ];
  const group = segments("Whose facts", options, common ? "common" : "", (scope) =>
    go(href(["memory", tab], { scope })),
  );
  for (const each of group.children) each.dataset.key = `scope ${each.textContent}`;
  return h("div", group);
}
