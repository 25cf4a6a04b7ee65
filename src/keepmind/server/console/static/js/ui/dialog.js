// Modal dialogs. The browser's own <dialog> traps the focus, closes on Escape and gives the focus back.

import { fill, h, uniqueId } from "../lib/dom.js";
import { button, iconButton, whileBusy } from "./controls.js";
import { notice } from "./parts.js";
import { toastError } from "./toast.js";

function show(title, wide, content) {
  const heading = h("h2.grow", { id: uniqueId() }, title);
  const dialog = h(wide ? "dialog.wide" : "dialog", { "aria-labelledby": heading.id });
  const close = () => dialog.close();
  fill(dialog, h("div.dialog-head", heading, iconButton("close", "Close", close)), content(close));
  const closed = new Promise((resolve) => dialog.addEventListener("close", resolve)).then(() => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return { dialog, close, closed };
}

/** Something to read. Returns `close`. */
export function showDialog(title, body, { wide = true } = {}) {
  const { dialog, close } = show(title, wide, () => h("div.dialog-body.stack", { tabindex: 0, autofocus: true }, body));
  dialog.addEventListener("mousedown", (event) => event.target === dialog && close());
  return close;
}

/** A question. It stays open with what was typed if `submit` fails, and resolves to whether it went through. */
export async function askDialog({ title, body, action, submit, danger = false, wide = false }) {
  let done = false;
  let underWay;
  const { closed } = show(title, wide, (close) => {
    const problem = h("div");
    const confirm = button(action, null, { kind: danger ? "primary.danger" : "primary" });
    const cancel = button("Cancel", close);
    const work = async () => {
      fill(problem);
      await submit();
      done = true;
      close();
    };
    const report = (error) =>
      problem.isConnected
        ? fill(problem, notice("bad", error.message)).scrollIntoView({ block: "nearest" })
        : toastError(error);
    const onsubmit = (event) => {
      event.preventDefault();
      underWay = Promise.all([underWay, whileBusy(confirm, work, report)]);
    };
    const form = h(
      "form",
      { onsubmit },
      h("div.dialog-body.stack", body, problem),
      h("div.dialog-foot.row", cancel, confirm),
    );
    (danger ? cancel : (form.querySelector("input, textarea, select") ?? confirm)).autofocus = true;
    return form;
  });
  await closed;
  // Closing does not call back a request that is already sent.
  await underWay;
  return done;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
