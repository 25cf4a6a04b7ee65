// Brief news: shown and spoken, or only spoken.

import { fill, h } from "../lib/dom.js";

const MS_FOR_A_CHARACTER = 70;

export function toast(text, tone = "") {
  const element = h(`p.toast.${tone}`, text);
  fill(document.getElementById("toasts"), element);
  const timeToRead = Math.max(tone === "bad" ? 9000 : 3500, element.textContent.length * MS_FOR_A_CHARACTER);
  setTimeout(() => element.remove(), timeToRead);
}

export const toastError = (error) => toast(error.message, "bad");

export function announce(text) {
  fill(document.getElementById("announcer"), h("p", text));
}
