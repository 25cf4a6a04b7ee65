// How full the model's context is.

import { session } from "../api/session.js";
import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { button } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { meter } from "../ui/parts.js";

export const usageText = ({ tokens, max_tokens }) => `${number(tokens)} of ${number(max_tokens)} tokens`;

export function gauge(compact) {
  let usage;
  const element = button(null, () => explain(usage, compact), { kind: "quiet.gauge", hidden: true });
  return {
    element,
    show(latest) {
      usage = latest;
      element.hidden = !usage?.max_tokens;
      if (element.hidden) return;
      const share = usage.tokens / usage.max_tokens;
      const percent = share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`;
      element.title = element.ariaLabel = `Context ${percent} full: ${usageText(usage)}`;
      fill(element, meter(share), percent);
    },
  };
}

function explain(usage, compact) {
  const compactNow = () => {
    close();
    return compact();
  };
  const summarises = session.settings?.context.overflow === "compact" && !session.memoryOnly;
  const close = showDialog(
    "Context",
    [
      h("div.stack.tight", h("strong", usageText(usage)), meter(usage.tokens / usage.max_tokens)),
      h(
        "p.muted",
        "The context is what the model is sent: instructions, facts and recent messages. ",
        summarises
          ? "Before it fills, the oldest messages are summarised. "
          : "When it is full, the oldest messages make room. ",
        "The transcript always stays whole.",
      ),
      summarises && h("div", button("Compact now", compactNow, { symbol: "compact" })),
    ],
    { wide: false },
  );
}
