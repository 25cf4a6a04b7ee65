// The difference between two texts, word by word.

import { h } from "./dom.js";

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const wordsOf = (text) => Array.from(segmenter.segment(text), (each) => each.segment);

/** Text, with <del> and <ins> around what changed. */
export function difference(before, after) {
  const nodes = [];
  let [removed, added] = ["", ""];
  const flush = () => {
    nodes.push(removed && h("del", removed), added && h("ins", added));
    [removed, added] = ["", ""];
  };
  const steps = align(wordsOf(before), wordsOf(after));
  steps.forEach(([side, word], index) => {
    // A space that two rewordings happen to share would chop them into single words.
    const insideChange = word === " " && removed && added && steps[index + 1]?.[0] !== "both";
    if (side === "both" && !insideChange) {
      flush();
      nodes.push(word);
      return;
    }
    if (side !== "after") removed += word;
    if (side !== "before") added += word;
  });
  flush();
  return nodes;
}

/** By the longest common subsequence. A fact has at most 2,000 characters, so the table stays small. */
function align(before, after) {
  const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      common[i][j] = before[i] === after[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const steps = [];
  for (let i = 0, j = 0; i < before.length || j < after.length;) {
    if (before[i] === after[j]) {
      steps.push(["both", before[i++]]);
      j++;
    } else if (j === after.length || (i < before.length && common[i + 1][j] >= common[i][j + 1])) {
      steps.push(["before", before[i++]]);
    } else {
      steps.push(["after", after[j++]]);
    }
  }
  return steps;
}
