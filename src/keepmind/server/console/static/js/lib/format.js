// Numbers and times as people read them, in the browser's locale and time zone.

import { h } from "./dom.js";

const numbers = new Intl.NumberFormat();
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const thisYear = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});
const otherYear = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const number = (value) => numbers.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

// People's words are set apart wherever they share a line, or a right-to-left name would reorder what is around it.
export const joined = (...parts) => parts.filter(Boolean).map((part, index) => [index > 0 && " · ", h("bdi", part)]);
export const strongName = (text) => h("strong", { dir: "auto" }, text);
/** For places that take no elements. */
export const isolated = (text) => `\u2068${text}\u2069`;

export function clipped(text, most) {
  const letters = Array.from(new Intl.Segmenter().segment(text), (each) => each.segment);
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

export function duration(seconds) {
  if (seconds < 0.001) return "<1 ms";
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
}

/** As short as the time's distance allows, with the whole of it as a tooltip. */
export function time(iso) {
  const [date, now] = [new Date(iso), new Date()];
  const sameYear = date.getFullYear() === now.getFullYear();
  const format = date.toDateString() === now.toDateString() ? clock : sameYear ? thisYear : otherYear;
  return h("time", { datetime: iso, title: exact.format(date) }, format.format(date));
}

export const exactTime = (iso) => h("time", { datetime: iso }, exact.format(new Date(iso)));
