// What the browser keeps. Two consoles under different prefixes of one origin keep their own.

const keyOf = (name) => `keepmind:${location.pathname}:${name}`;
const thisVisit = new Map();

/** `where` is "localStorage", which lasts between visits, or "sessionStorage", which ends with the tab. */
export function saved(name, where = "localStorage") {
  try {
    return globalThis[where].getItem(keyOf(name));
  } catch {
    return thisVisit.get(name) ?? null;
  }
}

export function save(name, value, where = "localStorage") {
  try {
    if (value === null) globalThis[where].removeItem(keyOf(name));
    else globalThis[where].setItem(keyOf(name), value);
  } catch {
    // The browser is set to store nothing for sites, or has no room.
    thisVisit.set(name, value);
  }
}

/** Calls back when another tab changes the value. */
export function watchSaved(name, callback) {
  addEventListener("storage", (event) => event.key === keyOf(name) && callback());
}
