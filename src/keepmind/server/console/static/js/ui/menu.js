// A button that opens a list of actions.

import { h } from "../lib/dom.js";
import { button, iconButton } from "./controls.js";

const MARGIN = 6;

/** `items()` gives { label, symbol, action, danger }; false entries are left out. */
export function menuButton(symbol, label, items, attributes = {}) {
  const trigger = iconButton(symbol, label, () => open(trigger, label, items().filter(Boolean)), {
    "aria-haspopup": "menu",
    "aria-expanded": false,
    ...attributes,
  });
  return trigger;
}

function open(trigger, name, items) {
  if (trigger.ariaExpanded === "true") return;
  const close = () => {
    menu.hidePopover();
    trigger.focus();
  };
  const buttons = items.map(({ label, symbol, action, danger }) => {
    const choose = () => {
      close();
      return action();
    };
    return button(label, choose, { symbol, kind: danger ? "danger" : "", role: "menuitem", tabindex: -1 });
  });
  const onkeydown = (event) => {
    const at = buttons.indexOf(document.activeElement);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (next !== undefined) buttons.at(next % buttons.length).focus();
    else if (event.key === "Tab" || event.key === "Escape") close();
    else return;
    event.preventDefault();
  };
  const ontoggle = (event) => {
    if (event.newState === "open") return;
    trigger.ariaExpanded = "false";
    menu.remove();
  };
  const menu = h("div.menu", { popover: "auto", role: "menu", "aria-label": name, onkeydown, ontoggle }, buttons);
  trigger.after(menu);
  menu.showPopover();
  trigger.ariaExpanded = "true";
  place(menu, trigger.getBoundingClientRect());
  buttons[0].focus();
}

function place(menu, anchor) {
  const fitsBelow = anchor.bottom + menu.offsetHeight + 2 * MARGIN < innerHeight;
  menu.style.top = `${Math.max(MARGIN, fitsBelow ? anchor.bottom + MARGIN : anchor.top - menu.offsetHeight - MARGIN)}px`;
  menu.style.left = `${Math.max(MARGIN, anchor.right - menu.offsetWidth)}px`;
}
