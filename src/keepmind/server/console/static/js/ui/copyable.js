// A block of text with a button that copies it.

import { h } from "../lib/dom.js";
import { button } from "./controls.js";
import { toast } from "./toast.js";

/** `name` says what the text is, as in "Copy the token". */
export function copyable(name, text) {
  const block = h(/\S{100}/.test(text) ? "pre.unbroken" : "pre", { dir: "ltr" }, text);
  const label = { kind: "small", symbol: "copy", "aria-label": `Copy ${name}` };
  return h(
    "div.copyable",
    { role: "group", "aria-label": name },
    button("Copy", () => copy(block), label),
    block,
  );
}

async function copy(block) {
  try {
    await navigator.clipboard.writeText(block.textContent);
  } catch {
    // A page on plain http has no clipboard API, and a browser may refuse it anywhere.
    getSelection().selectAllChildren(block);
    if (!document.execCommand("copy"))
      return toast("The browser would not copy it. It is selected, so copy it by hand.", "bad");
  }
  toast("Copied.");
}
