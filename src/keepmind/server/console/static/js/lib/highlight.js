// Marks the words of a query in a text, whatever their case, accents or English ending.

import { h } from "./dom.js";

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const FILLERS = new Set(
  "a about an and are at did do does for how i in is it me my of on or the to was we were what when where which who why with you".split(" "),
);
const folded = (word) => word.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const stem = (word) => word.replace(/['’]s$/, "").replace(/(?<=\p{L}{3})(?:ies|ied|ing|ed|es|s|e|y)$/u, "");

export function highlighted(text, query) {
  const asked = [...segmenter.segment(query)].filter((each) => each.isWordLike).map((each) => folded(each.segment));
  const telling = asked.filter((word) => !FILLERS.has(word));
  const wanted = new Set((telling.length ? telling : asked).map(stem));
  if (!wanted.size) return text;
  return Array.from(segmenter.segment(text), ({ segment }) =>
    wanted.has(stem(folded(segment))) ? h("mark", segment) : segment,
  );
}
