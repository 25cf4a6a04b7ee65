// Cuts a hit's passage down to the part around its matches, so that they are in sight even on a phone.

const [LONGEST, LEAD] = [260, 60];

/** Returns the `text` to show, its `highlights`, and the `span` of the stored message to open. All count code points. */
export function snippetOf({ message, excerpt, highlights, span, transcript_span: stored }) {
  const points = Array.from(excerpt);
  const near = ([first]) => highlights.filter(([start, end]) => start >= first && end <= first + LONGEST - LEAD);
  const best = highlights.map(near).reduce((most, each) => (each.length > most.length ? each : most), []);
  if (!best.length) return { text: excerpt, highlights, span: stored };

  const [first, last] = [best[0][0], best.at(-1)[1]];
  const [from, to] = points.length > LONGEST ? wordsAround(points, first, last) : [0, points.length];
  const [before, after] = [from > 0 ? "… " : "", to < points.length ? " …" : ""];
  // The excerpt ends where the passage does, but may begin with a mark of its own.
  const passage = Array.from(
    Array.from(message.text)
      .slice(...span)
      .join("")
      .trimEnd(),
  );
  const shift = stored[0] + passage.length - points.length;
  return {
    text: before + points.slice(from, to).join("") + after,
    highlights: highlights
      .filter(([start, end]) => start >= from && end <= to)
      .map((each) => each.map((offset) => offset - from + before.length)),
    span: [Math.max(first + shift, stored[0]), Math.max(last + shift, stored[0])],
  };
}

/** It begins and ends between words, where the script has spaces. */
function wordsAround(points, first, last) {
  const isSpace = (point) => /\s/.test(point);
  const start = Math.max(first - LEAD, 0);
  const end = Math.min(start + LONGEST, points.length);
  const trimmed = end < points.length ? points.slice(last, end).findLastIndex(isSpace) : -1;
  return [start && start + points.slice(start, first).findIndex(isSpace) + 1, trimmed < 0 ? end : last + trimmed];
}
