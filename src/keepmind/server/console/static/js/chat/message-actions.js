// A message's menu.

import { session } from "../api/session.js";
import { askToForgetSaid } from "../forgetting/preview.js";
import { menuButton } from "../ui/menu.js";
import { askToReadmit, readmissible, withoutWithheld } from "./withheld.js";

/** `onChange(messageId)` is called once more, or less, is withheld. Gives nothing if there is nothing to do. */
export function messageActions(chat, messages, onChange) {
  if (!session.fullAccess) return null;
  const spoken = messages.filter((message) => message.role !== "tool");
  const said = spoken.map(withoutWithheld).filter(Boolean).join("\n");
  const canReadmit = readmissible(messages).length > 0;
  if (!said && !canReadmit) return null;
  const then = (dialog) => async () => (await dialog()) && onChange(messages[0].id);
  const items = () => {
    const words = selectionIn(menu.closest("article")) || said;
    return [
      said && {
        label: "Forget something said here",
        symbol: "trash",
        action: then(() => askToForgetSaid(words, chat)),
      },
      canReadmit && { label: "Readmit", symbol: "eye", action: then(() => askToReadmit(chat, messages)) },
    ];
  };
  const menu = menuButton("more", "Message actions", items, { "data-key": `actions:${messages[0].id}` });
  return menu;
}

function selectionIn(element) {
  const selection = getSelection();
  const isInside = element.contains(selection.anchorNode) && element.contains(selection.focusNode);
  return isInside ? selection.toString().trim() : "";
}
