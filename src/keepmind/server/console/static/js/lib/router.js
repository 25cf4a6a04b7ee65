// Addresses live in the fragment, so the console needs no help from the server and works under any prefix.

const unsavedChecks = [];

/** href(["chat", id], { caller }) */
export function href(path, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

export function currentRoute() {
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { path: path.split("/").filter(Boolean).map(decoded), query: Object.fromEntries(new URLSearchParams(search)) };
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** Shows the address, afresh if it is the current one. */
export function go(address) {
  if (address === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = address;
}

export const reload = () => go(location.hash);

/** Changes the address to match what the page already shows. */
export const rewrite = (address) => history.replaceState(null, "", address);

/** The browser asks before it closes the tab while any of these checks holds. */
export const warnBeforeClosing = (check) => unsavedChecks.push(check);
export const hasUnsavedWork = () => unsavedChecks.some((check) => check());

/** Loads the console afresh. The browser may not ask first, since staying would keep an earlier caller's page. */
export function restart() {
  unsavedChecks.length = 0;
  location.replace(location.pathname);
}

addEventListener("beforeunload", (event) => {
  if (hasUnsavedWork()) event.preventDefault();
});
