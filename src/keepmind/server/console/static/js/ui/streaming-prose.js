// A reply while it is written: the commonest Markdown, roughly, until the server's rendering takes its place.
// It makes no links, and like everything else it builds elements and never parses HTML.

import { h, reconcile } from "../lib/dom.js";

const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const HEADING = /^(#{1,6}) +/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;
const RULE = /^(?:-{3,}|\*{3,})$/;
// Code and bold text show as such before their closing signs have come.
const SPAN = /`([^`]+)(?:`|$)|\*\*(?=[^\s*])(.+?)(?:\*{1,2}$|\*\*|$)|(?<![\w*])\*([^\s*][^*]*)(?<!\s)\*/g;

export class StreamingProse {
  element = h("div.prose");
  #text = "";
  #drawn = [];

  /** Only a block that changed is drawn again, so a selection in the earlier ones holds. */
  append(text) {
    this.#text += text;
    this.#drawn = blocksOf(this.#text).map((block, index) => {
      const [source, earlier] = [block.kind + block.lines.join("\n"), this.#drawn[index]];
      return earlier?.source === source ? earlier : { source, node: draw(block) };
    });
    reconcile(
      this.element,
      this.#drawn.map(({ node }) => node),
    );
  }
}

function blocksOf(text) {
  const blocks = [];
  let open = null;
  for (const line of text.split("\n")) {
    const fence = line.match(FENCE)?.[1];
    if (open?.kind === "code") {
      if (fence?.startsWith(open.fence)) open = null;
      else open.lines.push(line);
    } else if (fence) {
      open = { kind: "code", fence, lines: [] };
      blocks.push(open);
    } else if (!line.trim()) {
      if (open?.kind !== "list") open = null;
    } else {
      const kind = kindOf(line, open);
      if (kind !== open?.kind || kind === "heading") {
        open = { kind, lines: [] };
        blocks.push(open);
      }
      open.lines.push(line);
    }
  }
  return blocks;
}

function kindOf(line, open) {
  if (ITEM.test(line) || (open?.kind === "list" && line.startsWith(" "))) return "list";
  if (HEADING.test(line)) return "heading";
  if (RULE.test(line)) return "rule";
  return line.startsWith(">") ? "quote" : "text";
}

function draw({ kind, lines }) {
  const auto = { dir: "auto" };
  switch (kind) {
    case "code":
      return h("pre", h("code", lines.join("\n")));
    case "heading":
      return h(lines[0].startsWith("###") ? "h3" : "h2", auto, spans(lines[0].replace(HEADING, "")));
    case "rule":
      return h("hr");
    case "quote":
      return h("blockquote", auto, h("p", broken(lines.map((line) => line.replace(/^> ?/, "")))));
    case "list":
      return list(lines, auto);
    default:
      return h("p", auto, broken(lines));
  }
}

function list(lines, attributes) {
  const [, indent, start] = lines[0].match(ITEM);
  const items = [];
  for (const line of lines) {
    if (line.match(ITEM)?.[1].length <= indent.length) items.push([line.replace(ITEM, "")]);
    else items.at(-1).push(line);
  }
  const item = (own) => {
    const nested = own.findIndex((line, index) => index > 0 && ITEM.test(line));
    return nested < 0 ? h("li", broken(own)) : h("li", broken(own.slice(0, nested)), list(own.slice(nested)));
  };
  return h(start ? "ol" : "ul", { ...attributes, start }, items.map(item));
}

const broken = (lines) => lines.map((line, index) => [index > 0 && h("br"), spans(line)]);

function spans(line) {
  const nodes = [];
  let at = 0;
  for (const { 0: whole, 1: code, 2: bold, 3: italic, index } of line.matchAll(SPAN)) {
    nodes.push(line.slice(at, index), code ? h("code", code) : bold ? h("strong", spans(bold)) : h("em", italic));
    at = index + whole.length;
  }
  return [nodes, line.slice(at)];
}
