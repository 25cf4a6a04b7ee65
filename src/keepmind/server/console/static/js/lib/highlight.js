// Marks the matches in a text.

import { h } from "./dom.js";

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const FILLERS = new Set(
  "a about an and are at did do does for how i in is it me my of on or the to was we were what when where which who why with you".split(
    " ",
  ),
);
const folded = (word) =>
  word
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
const stem = (word) => word.replace(/['’]s$/, "").replace(/(?<=\p{L}{3})(?:ies|ied|ing|ed|es|s|e|y)$/u, "");

/** `spans` are [start, end] pairs in order, counted in code points as the server counts. */
export function marked(text, spans) {
  const points = Array.from(text);
  const slice = (start, end) => points.slice(start, end).join("");
  const upToEach = spans.map(([start, end], index) => [
    slice(spans[index - 1]?.[1] ?? 0, start),
    h("mark", slice(start, end)),
  ]);
  return [upToEach, slice(spans.at(-1)?.[1] ?? 0)];
}

/** Marks the query's words, whatever their case, accents or English ending. */
export function highlighted(text, query) {
  const asked = [...segmenter.segment(query)].filter((each) => each.isWordLike).map((each) => folded(each.segment));
  const telling = asked.filter((word) => !FILLERS.has(word));
  const wanted = new Set((telling.length ? telling : asked).map(stem));
  if (!wanted.size) return text;
  return Array.from(segmenter.segment(text), ({ segment }) =>
    wanted.has(stem(folded(segment))) ? h("mark", segment) : segment,
  );
}
