// The lists on the customers' pages.

import { h } from "../lib/dom.js";
import { rows } from "../ui/parts.js";
import { moreButton } from "../ui/states.js";

export function pagedRows(label, firstPage, nextPage, render) {
  const list = rows(firstPage.data.map(render));
  list.ariaLabel = label;
  return [list, moreButton(`Show more ${label.toLowerCase()}`, list, firstPage, nextPage, render)];
}

/** A row that is a link all over. */
export const linkRow = (address, title, details) =>
  h("li.hit", h("a", { href: address }, h("bdi", title)), h("p.hint", details));
