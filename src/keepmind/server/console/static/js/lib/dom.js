// Builds elements. Strings always become text nodes, so what people write can never become markup.

const PROPERTIES = new Set(["value", "checked", "selected"]);

/** h("p.hint", { title, onclick }, "text", child). The attributes are optional; empty children are skipped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.append(...present(rest));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (PROPERTIES.has(name)) element[name] = value;
    else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
    else element.setAttribute(name, value);
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter(Boolean);
}

/** Makes these the children and leaves alone those already in place, which keeps their focus and selection. */
export function reconcile(element, children) {
  const wanted = new Set(children);
  for (const child of [...element.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, index) => {
    if (element.children[index] !== child) element.insertBefore(child, element.children[index] ?? null);
  });
}

/** If the change removes the focused control, the focus goes to the one with its `data-key`, or else to `fallback`. */
export function keepingFocus(container, change, fallback = container) {
  const before = document.activeElement;
  const wasInside = container.contains(before);
  change();
  if (!wasInside || document.activeElement !== document.body) return;
  const { key } = before.dataset;
  const twin = key && container.querySelector(`[data-key="${CSS.escape(key)}"]:not(:disabled)`);
  (twin || fallback).focus({ preventScroll: true });
}

let lastId = 0;
export const uniqueId = () => `id-${++lastId}`;

export function markCurrent(link, isCurrent) {
  if (isCurrent) link.setAttribute("aria-current", "page");
  else link.removeAttribute("aria-current");
}

export function debounce(work, milliseconds = 180) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

export const phone = matchMedia("(width < 800px)");
