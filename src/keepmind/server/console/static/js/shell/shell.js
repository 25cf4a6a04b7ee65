// The frame around every page: the sidebar, and the page that the address names.

import { setToken } from "../api/http.js";
import { session } from "../api/session.js";
import { chatPage } from "../chat/page.js";
import { lastOpened } from "../chat/places.js";
import { fill, h, markCurrent, phone } from "../lib/dom.js";
import { currentRoute, href, rewrite } from "../lib/router.js";
import { button, iconButton } from "../ui/controls.js";
import { closeDialogs } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { brand } from "../ui/parts.js";
import { errorState } from "../ui/states.js";
import { conversationList } from "./conversation-list.js";

// A page is a function of the route and of a signal that fires when the page is left.
const SECTIONS = {
  chat: { label: "Chat", symbol: "chat", load: async () => chatPage },
  memory: { label: "Memory", symbol: "bookmark", load: async () => (await import("../memory/page.js")).memoryPage },
  settings: {
    label: "Settings",
    symbol: "settings",
    load: async () => (await import("../settings/page.js")).settingsPage,
  },
};

export function showShell(app, signal) {
  const names = Object.keys(SECTIONS).filter((name) => name !== "memory" || session.fullAccess);
  const links = names.map((name) =>
    h("a", { href: name === "chat" ? "#/" : href([name]) }, icon(SECTIONS[name].symbol), SECTIONS[name].label),
  );
  const conversations = conversationList(signal);
  const main = h("main", { tabindex: -1 });
  const closeButton = iconButton("close", "Close the sidebar", () => setDrawer(false), { kind: "quiet.drawer-only" });
  const sidebar = h(
    "aside.sidebar",
    { "aria-label": "Sidebar", onclick: (event) => event.target.closest("a") && setDrawer(false) },
    h("div.sidebar-head", brand(), closeButton),
    h("nav.sections", { "aria-label": "Sections" }, links),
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
  async function showPage() {
    if (signal.aborted) return;
    if (!names.includes(currentRoute().path[0])) rewrite(lastOpened());
    page.abort();
    page = new AbortController();
    const [route, left] = [currentRoute(), page.signal];
    closeDialogs();
    setDrawer(false);
    links.forEach((link, index) => markCurrent(link, names[index] === route.path[0]));
    conversations.markOpenOne();
    const failed = (error) => () => errorState(error, () => location.reload());
    const build = await SECTIONS[route.path[0]].load().catch(failed);
    if (left.aborted) return;
    fill(main, build(route, left));
    ((!phone.matches && main.querySelector("[data-start]")) || main).focus();
  }

  addEventListener("hashchange", showPage, { signal });
  phone.addEventListener("change", () => setDrawer(false), { signal });
  signal.addEventListener("abort", () => page.abort());
  fill(app, shell);
  showPage();
}

function account() {
  const signOut = () => {
    setToken(null);
    location.replace(location.pathname);
  };
  return h(
    "div.account",
    h("span.avatar", icon("person")),
    h("span.grow.one-line", { title: session.caller }, h("span.visually-hidden", "Signed in as "), session.caller),
    iconButton("signOut", "Sign out", signOut),
  );
}
