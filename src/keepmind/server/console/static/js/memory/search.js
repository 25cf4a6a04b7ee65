// Search over everything that was said.

import { recall } from "../api/conversations.js";
import { chatHref, titleOf } from "../chat/places.js";
import { h } from "../lib/dom.js";
import { count, joined, time } from "../lib/format.js";
import { marked } from "../lib/highlight.js";
import { href, rewrite } from "../lib/router.js";
import { button, searchBox } from "../ui/controls.js";
import { badge, rows, sectionHead } from "../ui/parts.js";
import { emptyState, region } from "../ui/states.js";
import { announce } from "../ui/toast.js";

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
  const { data: hits, notice } = await recall(query);
  announce(`${count(hits.length, "message")} found.`);
  return [
    hits.length
      ? rows(hits.map(hitRow))
      : emptyState(
          "search",
          "Nothing found",
          "Try other words. Archived messages, and conversations whose memory is off, are not searched.",
        ),
    notice && h("p.hint", notice),
  ];
}

function hitRow({ message, excerpt, highlights, superseded_by, conversation_id: id, conversation_name: name }) {
  const chat = { id, name };
  const speaker = message.name ?? message.role[0].toUpperCase() + message.role.slice(1);
  return h(
    "li.hit",
    h(
      "div.row",
      h("a", { href: chatHref(chat, message.id), dir: "auto" }, titleOf(chat)),
      h("span.hint", joined(speaker, time(message.timestamp))),
      superseded_by.length > 0 && badge("A fact has changed since", "warning"),
    ),
    h("p.verbatim", marked(excerpt, highlights)),
  );
}
