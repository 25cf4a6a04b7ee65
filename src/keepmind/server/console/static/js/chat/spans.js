// Marks spans of a message's text in what was drawn from it, which may be rendered Markdown or indented JSON.

const TOKEN = /[\p{L}\p{N}\p{M}]+|\S/gu;
// Enough to pass a link's address or a table's rule. What is not found by then, such as an entity, is not in the source.
const FURTHEST = 200;

const tokensOf = (text) =>
  Array.from(text.matchAll(TOKEN), ({ 0: word, index }) => ({ word, start: index, end: index + word.length }));

/** The server counts code points, and JavaScript counts UTF-16 units. */
export function inUnits(text, spans) {
  const points = spans.length ? Array.from(text) : [];
  return spans.map((span) => span.map((offset) => points.slice(0, offset).join("").length));
}

/**
 * Puts what `element` shows of each span of `source` into an element from `makeMark()`, and returns those.
 * Rendering only leaves signs out, so the words on the screen are found in the source in the same order.
 */
export function markSpans(element, source, spans, makeMark) {
  if (!spans.length) return [];
  const [written, wanted] = [tokensOf(source), inUnits(source, spans)];
  let next = 0;
  const inSource = ({ word }) => {
    const skipped = written.slice(next, next + FURTHEST).findIndex((token) => token.word === word);
    if (skipped < 0) return null;
    next += skipped + 1;
    return written[next - 1];
  };
  return textNodes(element).flatMap((node) => {
    const pieces = new Map();
    for (const shown of tokensOf(node.data)) {
      const found = inSource(shown);
      for (const span of wanted.filter(([start, end]) => found && start < found.end && found.start < end)) {
        const start = pieces.get(span)?.start ?? shown.start + Math.max(span[0] - found.start, 0);
        pieces.set(span, { start, end: shown.end - Math.max(found.end - span[1], 0) });
      }
    }
    // From the end, since each mark splits the node. That also trims a piece which overlaps the next.
    const lastFirst = [...pieces.values()].toSorted((one, other) => other.start - one.start);
    return lastFirst.flatMap((piece) => (piece.start < node.length ? wrap(node, piece, makeMark()) : [])).toReversed();
  });
}

function textNodes(element) {
  const [walker, nodes] = [document.createTreeWalker(element, NodeFilter.SHOW_TEXT), []];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes.filter((node) => !node.parentElement.closest(".attachment"));
}

function wrap(node, { start, end }, mark) {
  const range = new Range();
  range.setStart(node, start);
  range.setEnd(node, Math.min(end, node.length));
  range.surroundContents(mark);
  return mark;
}
