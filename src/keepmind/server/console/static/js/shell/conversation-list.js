// The sidebar's conversations, the most recently active first.

import { changes, listConversations } from "../api/conversations.js";
import { connection } from "../api/http.js";
import { otherCaller, session } from "../api/session.js";
import { chatHref, NEW_CHAT, titleOf } from "../chat/places.js";
import { debounce, h, markCurrent } from "../lib/dom.js";
import { count, joined, time } from "../lib/format.js";
import { currentRoute, href } from "../lib/router.js";
import { searchBox } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { moreButton, region } from "../ui/states.js";
import { projectFilter } from "./project-filter.js";

const PAGE = 50;
const LARGEST_PAGE = 1000;

export function conversationList(signal) {
  let items = null;
  const search = searchBox("Search conversations", { oninput: debounce(() => list.refresh()) });
  const projects = projectFilter(() => list.refresh());
  const list = region(build, "div.conversations-body");

  async function build() {
    const wanted = { query: search.box.value.trim(), ...projects.query() };
    // As many as are shown, so that a refresh does not undo "Show more".
    const limit = Math.min(Math.max(items?.childElementCount ?? 0, PAGE), LARGEST_PAGE);
    const [page] = await Promise.all([listConversations({ ...wanted, limit }), projects.refresh()]);
    if (!page.data.length) return nothingFound(wanted);
    items = h("ul.plain-list", page.data.map(item));
    return [items, moreButton("Show more", items, page, (last) => listConversations({ ...wanted, after: last }), item)];
  }

  changes.addEventListener("change", list.refresh, { signal });
  connection.addEventListener("back", list.refresh, { signal });
  document.addEventListener("visibilitychange", () => document.hidden || list.refresh(), { signal });
  const newChat = h("a.button.quiet.small", { href: NEW_CHAT, "aria-label": "New conversation" }, icon("plus"), "New");
  return {
    element: h(
      "nav.conversations",
      { "aria-label": "Conversations" },
      h("div.row", h("h2.grow", "Conversations"), newChat),
      h("div", search.element),
      projects.element,
      list.element,
    ),
    markOpenOne: () => list.element.querySelectorAll("a").forEach(mark),
  };
}

function nothingFound({ query, project, general }) {
  const where = project ? " in this project" : general ? " outside a project" : "";
  if (!query)
    return h(
      "div.state",
      h("p", where ? `There is no conversation${where}.` : "Your conversations will be listed here."),
    );
  return h(
    "div.state",
    h("p", `No conversation${where} has that in its name.`),
    session.fullAccess && h("a", { href: href(["memory", "search"], { q: query }) }, "Search the messages"),
  );
}

function item(chat) {
  const link = h(
    "a.conversation-link",
    { href: chatHref(chat), title: titleOf(chat), "data-key": chatHref(chat) },
    h("span.one-line", { dir: "auto" }, titleOf(chat)),
    h(
      "span.hint.one-line",
      joined(
        time(new Date(chat.updated_at * 1000).toISOString()),
        otherCaller(chat) ?? count(chat.message_count, "message"),
        chat.project,
      ),
    ),
  );
  mark(link);
  return h("li", link);
}

function mark(link) {
  const { path, query } = currentRoute();
  markCurrent(
    link,
    path[0] === "chat" && path[1] && link.dataset.key === chatHref({ id: path[1], caller: query.caller }),
  );
}
