// Where a message is written. Enter sends it on a keyboard; what is not sent waits for one's return.

import { session } from "../api/session.js";
import { fill, h, keepingFocus, uniqueId } from "../lib/dom.js";
import { showHowToAddModel } from "../settings/add-model.js";
import { button, iconButton, linkButton } from "../ui/controls.js";
import { notice } from "../ui/parts.js";
import { toastError } from "../ui/toast.js";
import { draftOf, joinDrafts, keepDraft } from "./drafts.js";

const touchScreen = matchMedia("(pointer: coarse)");
let newest = null;

/** `onSend(text)` rejects if the message was not taken. `warning` is shown above the box. */
export function composer(key, { onSend, onStop, warning }) {
  const box = h("textarea", {
    rows: 1,
    dir: "auto",
    "aria-label": "Message",
    placeholder: "Write a message",
    "data-start": true,
    value: draftOf(key),
  });
  const send = iconButton("send", "Send", null, { kind: "primary" });
  const stop = button("Stop", onStop, { kind: "stop", symbol: "stop", hidden: true });
  const problem = h("div");
  const warningBox = warning && h("div", { id: uniqueId() }, notice("warning", warning));
  if (warningBox) box.setAttribute("aria-describedby", warningBox.id);
  let sending = false;

  function write(text) {
    keepDraft(key, text);
    newest.showDraft();
  }

  function showDraft() {
    if (box.value !== draftOf(key)) box.value = draftOf(key);
    send.disabled = !box.value.trim();
    box.style.height = "auto";
    if (box.scrollHeight) box.style.height = `${box.scrollHeight}px`;
  }

  function clearProblem() {
    keepingFocus(problem, () => fill(problem), touchScreen.matches ? box.closest("main") : box);
  }

  async function submit(text) {
    if (!text.trim() || sending || send.hidden) return;
    if (text === box.value) write("");
    clearProblem();
    sending = true;
    try {
      await onSend(text);
    } catch (error) {
      write(joinDrafts(text, draftOf(key)));
      if (box.isConnected) fill(problem, notice("bad", error.message));
      else toastError(new Error(`Your message was not sent. ${error.message}`));
    }
    sending = false;
  }

  function onsubmit(event) {
    event.preventDefault();
    if (!touchScreen.matches) box.focus();
    submit(box.value);
  }

  box.addEventListener("input", () => write(box.value));
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && !touchScreen.matches) onsubmit(event);
  });
  send.disabled = !box.value.trim();
  requestAnimationFrame(showDraft);
  // A refusal may come after its page was left and opened again, with another composer.
  newest = { showDraft };

  return {
    element: h(
      "div.composer",
      h(
        "form.column.stack.tight",
        { onsubmit },
        problem,
        warningBox,
        h("div.composer-box", box, stop, send),
        modeNote(),
      ),
    ),
    suggest(text) {
      write(text);
      box.focus();
    },
    setRunning(isRunning) {
      if (!isRunning && document.activeElement === stop) box.focus();
      [stop.hidden, send.hidden] = [!isRunning, isRunning];
    },
    offerReconnect(error, reconnect) {
      this.setRunning(false);
      fill(problem, notice("bad", error.message, " ", linkButton("Reconnect", reconnect)));
    },
    /** `retry` is the text to send again, or a function that tries something else again. */
    offerRetry(reason, retry) {
      const again = () => {
        if (typeof retry === "string") return submit(retry);
        clearProblem();
        return retry();
      };
      fill(problem, notice("bad", reason, " ", linkButton("Try again", again)));
    },
    clearProblem,
  };
}

function modeNote() {
  if (!session.memoryOnly) return null;
  return h(
    "p.hint.composer-note",
    h("strong", "Memory-only mode"),
    ": no model is set. ",
    linkButton("Add a model", showHowToAddModel),
  );
}
