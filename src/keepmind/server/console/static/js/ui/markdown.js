// Shows the HTML that the server made from Markdown. It is rebuilt from a list of plain tags, as a second guard.

import { h } from "../lib/dom.js";

const TAGS = new Set("p br hr em strong s code pre blockquote ul ol li thead tbody tr th td".split(" "));
const SAFE_LINK = /^(?:https?:\/\/|mailto:)/i;
// The parsed document is inert, and never joins the page.
const rules = { createHTML: (html) => html };
const policy = globalThis.trustedTypes?.createPolicy("markdown", rules) ?? rules;

export function prose(html) {
  const parsed = new DOMParser().parseFromString(policy.createHTML(html), "text/html");
  const element = h("div.prose", copies(parsed.body));
  for (const block of element.children) block.dir = "auto";
  return element;
}

const copies = (parent) => Array.from(parent.childNodes, copy);

function copy(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.textContent;
  const tag = node.localName;
  const address = node.getAttribute("href");
  if (tag === "a" && SAFE_LINK.test(address)) {
    return h("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer" }, copies(node));
  }
  if (/^h[1-6]$/.test(tag)) return h(tag < "h3" ? "h2" : "h3", copies(node));
  if (tag === "table") return h("table", { tabindex: 0 }, copies(node));
  if (!TAGS.has(tag)) return copies(node);
  return h(tag, { start: node.getAttribute("start"), "data-align": node.getAttribute("align") }, copies(node));
}
