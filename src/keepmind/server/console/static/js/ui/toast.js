// Brief news: shown and spoken, or only spoken.

import { fill, h } from "../lib/dom.js";

export function toast(text, tone = "") {
  const element = h(`p.toast.${tone}`, text);
  fill(document.getElementById("toasts"), element);
  setTimeout(() => element.remove(), tone === "bad" ? 9000 : 3500);
}

export const toastError = (error) => toast(error.message, "bad");

export function announce(text) {
  fill(document.getElementById("announcer"), h("p", text));
}
