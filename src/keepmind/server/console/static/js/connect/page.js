// Connect: tokens, and what to copy for each way in.

import { fill, h } from "../lib/dom.js";
import { strongName } from "../lib/format.js";
import { setTitle, topBar } from "../shell/top-bar.js";
import { button } from "../ui/controls.js";
import { copyable } from "../ui/copyable.js";
import { sectionHead } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { askToIssue } from "./issue.js";
import { snippets } from "./snippets.js";
import { detailsOf, nameOf, tokenList } from "./tokens.js";

export function connectPage(_route, signal) {
  setTitle("Connect");
  // A new token lives only here and in this page's elements.
  let fresh = null;
  const once = h("div");
  const ways = snippets();
  const tokens = tokenList(({ id }) => id === fresh?.id && showOnce(null));
  const issue = button("Issue a token", issueAndShow, { kind: "primary", symbol: "key" });

  function showOnce(token) {
    fresh = token;
    ways.use(token);
    fill(once, token && newTokenPanel(token, hide));
  }

  function hide() {
    showOnce(null);
    issue.focus();
  }

  async function issueAndShow() {
    const made = await askToIssue();
    if (signal.aborted)
      return made && toast("A token was issued, but you left before it was shown. Revoke it in Connect.", "bad");
    if (made) {
      showOnce(made);
      once.querySelector("button").focus();
    }
    // Also after a failure: if only the answer was lost, there is a token to revoke.
    await tokens.refresh();
  }

  // The browser may keep a page that was left, to show it again on Back.
  addEventListener("pagehide", () => showOnce(null), { signal });
  const section = (title, text, aside, ...content) =>
    h("section.stack", { "aria-label": title }, sectionHead(title, text, aside), content);
  return [
    topBar(h("h1", "Connect")),
    h(
      "div.page",
      h(
        "div.stack.settings",
        section(
          "Connect a program",
          "Issue a token for it, and copy the lines for its way in.",
          issue,
          once,
          ways.content,
        ),
        section("Tokens", "Those that work now, newest first.", null, tokens.content),
      ),
    ),
  ];
}

function newTokenPanel(token, hide) {
  return h(
    "div.panel.padded.stack.tight.new-token",
    h("div", h("h3", "The token for ", strongName(nameOf(token))), h("p.hint", detailsOf(token))),
    copyable("the token", token.token),
    h(
      "div.row",
      h("p.grow", "Copy it now. It is shown only this once, and is gone when you leave this page."),
      button("Hide it", hide),
    ),
  );
}
