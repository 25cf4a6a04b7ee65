// What the browser keeps between visits. Two consoles under different prefixes of one origin keep their own.

const keyOf = (name) => `keepmind:${location.pathname}:${name}`;
const thisVisit = new Map();

export function saved(name) {
  try {
    return localStorage.getItem(keyOf(name));
  } catch {
    return thisVisit.get(name) ?? null;
  }
}

export function save(name, value) {
  try {
    if (value === null) localStorage.removeItem(keyOf(name));
    else localStorage.setItem(keyOf(name), value);
  } catch {
    // The browser is set to store nothing for sites.
    thisVisit.set(name, value);
  }
}

/** Calls back when another tab changes the value. */
export function watchSaved(name, callback) {
  addEventListener("storage", (event) => event.key === keyOf(name) && callback());
}
