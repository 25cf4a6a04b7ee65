// Search over everything that was said.

import { recall } from "../api/conversations.js";
import { chatHref, titleOf } from "../chat/places.js";
import { h } from "../lib/dom.js";
import { count, joined, time } from "../lib/format.js";
import { marked } from "../lib/highlight.js";
import { href, rewrite } from "../lib/router.js";
import { plainWords } from "../lib/wording.js";
import { button, searchBox } from "../ui/controls.js";
import { badge, rows, sectionHead } from "../ui/parts.js";
import { emptyState, moreButton, region } from "../ui/states.js";
import { announce } from "../ui/toast.js";
import { snippetOf } from "./snippet.js";

const [FIRST_PAGE, NEXT_PAGE, MOST] = [20, 50, 1000];

export function searchTab({ q = "" }) {
  const search = searchBox("Search your history", { value: q, "data-start": true });
  const results = region(() => find(search.box.value.trim()));
  const onsubmit = (event) => {
    event.preventDefault();
    // In the address, so that Back from a hit returns to these results.
    rewrite(href(["memory", "search"], { q: search.box.value.trim() }));
    results.refresh();
  };
  search.element.classList.add("grow");
  return [
    sectionHead("Search history", "Finds messages in all of your conversations."),
    h("form.search-form", { role: "search", onsubmit }, search.element, button("Search", null, { kind: "primary" })),
    results.element,
  ];
}

async function find(query) {
  if (!query)
    return emptyState(
      "search",
      "Look for anything that was said",
      "Ask in your own words, or give a name, a number or a date.",
    );
  const first = await recall(query, FIRST_PAGE);
  const { data: hits, notice } = first;
  announce(`${first.has_more ? "More than " : ""}${count(hits.length, "message")} found.`);
  return [
    hits.length
      ? pagedHits(query, first)
      : emptyState(
          "search",
          "Nothing found",
          "Try other words. Archived messages, and conversations whose memory is off, are not searched.",
        ),
    notice && h("p.hint", plainWords(notice)),
  ];
}

/** A longer search ranks a little differently, so each page is what it finds that is not shown yet. */
function pagedHits(query, first) {
  const list = rows(first.data.map(hitRow));
  const shown = new Set(first.data.map((hit) => hit.id));
  const end = h("p.hint");
  async function nextPage() {
    const limit = Math.min(shown.size + NEXT_PAGE, MOST);
    const page = await recall(query, limit);
    const data = page.data.filter((hit) => !shown.has(hit.id));
    for (const hit of data) shown.add(hit.id);
    if (page.has_more && limit === MOST) end.append("Still more match. Add a word or a date to narrow the search.");
    announce(`${count(shown.size, "message")} shown.`);
    return { data, has_more: page.has_more && limit < MOST };
  }
  return [list, moreButton("Show more results", list, first, nextPage, hitRow), end];
}

function hitRow(hit) {
  const { message, superseded_by } = hit;
  const { text, highlights, span } = snippetOf(hit);
  const chat = { id: hit.conversation_id, name: hit.conversation_name, opening: hit.conversation_opening };
  const speaker = message.name ?? message.role[0].toUpperCase() + message.role.slice(1);
  return h(
    "li.hit",
    h(
      "div.row",
      h("a", { href: chatHref(chat, message.id, span), dir: "auto" }, titleOf(chat)),
      h("span.hint", joined(speaker, time(message.timestamp))),
      superseded_by.length > 0 && badge("A fact has changed since", "warning"),
    ),
    h("p.verbatim", marked(text, highlights)),
  );
}
