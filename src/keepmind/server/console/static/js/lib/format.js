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
export const joined = (...parts) => parts.filter(Boolean).flatMap((part, index) => (index ? [" · ", part] : [part]));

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
