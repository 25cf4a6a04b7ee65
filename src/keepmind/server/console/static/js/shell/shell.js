// The frame around every page: the sidebar, and the page that the address names.

import { setToken } from "../api/http.js";
import { session } from "../api/session.js";
import { dropDrafts } from "../chat/drafts.js";
import { chatPage } from "../chat/page.js";
import { lastOpened } from "../chat/places.js";
import { connectPage } from "../connect/page.js";
import { customersPage } from "../customers/page.js";
import { fill, h, keepingFocus, markCurrent, phone } from "../lib/dom.js";
import { currentRoute, hasUnsavedWork, href, restart, rewrite } from "../lib/router.js";
import { memoryPage } from "../memory/page.js";
import { settingsPage } from "../settings/page.js";
import { suggestionCount } from "../suggestions/count.js";
import { suggestionsPage } from "../suggestions/page.js";
import { tryPage } from "../try/page.js";
import { button, iconButton } from "../ui/controls.js";
import { askDialog, closeDialogs } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { brand } from "../ui/parts.js";
import { conversationList } from "./conversation-list.js";

// A page is a function of the route and of a signal that fires when the page is left.
// None is imported on demand: a module that fails to load while the server is away stays failed until a reload.
// `needs` names the right in `session` without which it is hidden. `minor` sections share a row, if there are several.
// `mark` makes what stands beside the label.
const SECTIONS = {
  chat: { label: "Chat", symbol: "chat", build: chatPage },
  memory: { label: "Memory", symbol: "bookmark", build: memoryPage, needs: "fullAccess" },
  suggestions: {
    label: "Suggestions",
    symbol: "inbox",
    build: suggestionsPage,
    needs: "fullAccess",
    mark: suggestionCount,
  },
  try: { label: "Try a request", symbol: "eye", build: tryPage, needs: "fullAccess" },
  connect: { label: "Connect", symbol: "key", build: connectPage, needs: "owner", minor: true },
  customers: { label: "Customers", symbol: "people", build: customersPage, needs: "owner", minor: true },
  settings: { label: "Settings", symbol: "settings", build: settingsPage, minor: true },
};

export function showShell(app, signal) {
  const names = Object.keys(SECTIONS).filter((name) => !SECTIONS[name].needs || session[SECTIONS[name].needs]);
  const links = names.map((name) => {
    const { symbol, label, mark } = SECTIONS[name];
    return h("a", { href: name === "chat" ? "#/" : href([name]) }, icon(symbol), label, mark?.(signal));
  });
  const minor = links.filter((_, index) => SECTIONS[names[index]].minor);
  const grouped = minor.length > 1 ? [links.filter((link) => !minor.includes(link)), h("div.minor", minor)] : links;
  const conversations = conversationList(signal);
  const main = h("main", { tabindex: -1 });
  const closeButton = iconButton("close", "Close the sidebar", () => setDrawer(false), { kind: "quiet.drawer-only" });
  const sidebar = h(
    "aside.sidebar",
    { "aria-label": "Sidebar", onclick: (event) => event.target.closest("a") && setDrawer(false) },
    h("div.sidebar-head", brand(), closeButton),
    h("nav.sections", { "aria-label": "Sections" }, grouped),
    conversations.element,
    account(),
  );
  const shell = h(
    "div.shell",
    { onopendrawer: () => setDrawer(true), onkeydown: (event) => event.key === "Escape" && setDrawer(false) },
    button("Skip to the page", () => main.focus(), { kind: "skip" }),
    sidebar,
    h("div.scrim", { onclick: () => setDrawer(false) }),
    main,
  );

  function setDrawer(open) {
    if (open === main.inert) return;
    shell.classList.toggle("drawer-open", open);
    main.inert = open;
    (open ? closeButton : main.querySelector(".drawer-only"))?.focus();
  }

  let page = new AbortController();
  function showPage() {
    if (signal.aborted) return;
    if (!names.includes(currentRoute().path[0])) rewrite(lastOpened());
    page.abort();
    page = new AbortController();
    const route = currentRoute();
    closeDialogs();
    setDrawer(false);
    for (const [index, link] of links.entries()) markCurrent(link, names[index] === route.path[0]);
    conversations.markOpenOne();
    keepingFocus(main, () => fill(main, SECTIONS[route.path[0]].build(route, page.signal)));
    const start = !phone.matches && main.querySelector("[data-start]");
    if (start || !main.contains(document.activeElement)) (start || main).focus();
  }

  addEventListener("hashchange", showPage, { signal });
  phone.addEventListener("change", () => setDrawer(false), { signal });
  signal.addEventListener("abort", () => page.abort());
  fill(app, shell);
  showPage();
}

async function signOut() {
  const question = {
    title: "Sign out?",
    body: h("p", "An edit is not saved yet, or an import is still running. Signing out ends it."),
    action: "Sign out",
    danger: true,
    submit() {},
  };
  if (hasUnsavedWork() && !(await askDialog(question))) return;
  dropDrafts();
  setToken(null);
  restart();
}

function account() {
  return h(
    "div.account",
    h("span.avatar", icon("person")),
    h("span.grow.one-line", { title: session.caller }, h("span.visually-hidden", "Signed in as "), session.caller),
    iconButton("signOut", "Sign out", signOut),
  );
}
