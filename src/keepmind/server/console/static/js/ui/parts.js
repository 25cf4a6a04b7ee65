// Pieces that show something and do nothing. A tone is "neutral", "good", "warning" or "bad".

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

export const badge = (text, tone = "neutral", symbol = null) =>
  h(`span.badge.${tone}`, symbol && icon(symbol), h("span.one-line", text));

export function notice(tone, ...content) {
  const symbol = { good: "check", neutral: "info" }[tone] ?? "alert";
  return h(`div.notice.${tone}`, { role: tone === "bad" ? "alert" : null }, icon(symbol), h("div.grow", content));
}

/** A bar filled to `share`, between 0 and 1. The words beside it say the same, unless `attributes` give it a role. */
export function meter(share, tone = share < 0.85 ? "good" : "warning", attributes = { "aria-hidden": true }) {
  const bar = h("span");
  bar.style.width = `${share && Math.min(100, Math.max(3, share * 100))}%`;
  return h(`span.meter.${tone}`, attributes, bar);
}

/** A table of [name, value]; rows without a value are left out. */
export const pairs = (rows) =>
  h(
    "dl.pairs",
    rows.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );

export const rows = (items) => h("ul.panel.rows.plain-list", items);
export const spinner = () => h("span.spinner", { "aria-hidden": true });
export const logo = (size) => h("img", { src: "console/icon.svg", alt: "", width: size, height: size });
export const brand = () => h("div.brand", logo(26), "keepmind");
export const sectionHead = (title, text, ...aside) =>
  h("div.section-head", h("div", h("h2", title), text && h("p", text)), aside);
