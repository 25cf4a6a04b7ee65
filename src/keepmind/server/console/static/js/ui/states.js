// Empty, loading and failed: what a region shows in place of its content.

import { fill, h, keepingFocus } from "../lib/dom.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";
import { spinner } from "./parts.js";

export function emptyState(symbol, title, text, ...actions) {
  return h("div.state", icon(symbol), h("strong", title), h("p", text), actions);
}

export const loadingState = () => h("div.state.loading", { role: "status" }, spinner(), h("p", "Loading…"));

export function errorState(error, retry) {
  const state = emptyState("alert", "That did not load", error.message, button("Try again", retry));
  state.role = "alert";
  return state;
}

/** A region that shows what `build` returns. On `refresh` the old content stays until the newest answer is in. */
export function region(build, selector = "div.stack") {
  const element = h(selector, { tabindex: -1 }, loadingState());
  let newest = 0;
  async function refresh() {
    const mine = ++newest;
    const content = await build().catch((error) => errorState(error, refresh));
    if (mine === newest) keepingFocus(element, () => fill(element, content));
  }
  return { element, refresh, ready: refresh() };
}

function focusOn(item) {
  const control = item.querySelector("a, button");
  if (!control) item.tabIndex = -1;
  (control ?? item).focus();
}

/** A button that adds the next page's items to `list`, and leaves after the last. */
export function moreButton(label, list, firstPage, nextPage, render) {
  let page = firstPage;
  const showMore = async (self) => {
    page = await nextPage(page);
    const items = page.data.map(render);
    list.append(...items);
    if (items.length) focusOn(items[0]);
    if (!page.has_more) self.remove();
  };
  return page.has_more && button(label, showMore, { kind: "quiet" });
}
