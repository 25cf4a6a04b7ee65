// The choice of a way in, and its steps.

import { session } from "../api/session.js";
import { fill, h } from "../lib/dom.js";
import { strongName } from "../lib/format.js";
import { field, select } from "../ui/controls.js";
import { copyable } from "../ui/copyable.js";
import { notice } from "../ui/parts.js";
import { onlyChats } from "./access.js";
import { WAYS } from "./ways.js";

const PLACEHOLDER = "YOUR_TOKEN";
const LOOPBACK = /^https?:\/\/(?:localhost|127\.[\d.]+|\[::1\])(?:[:/]|$)/;

/** `use(token)` fills a new token in, and `use(null)` takes it out. */
export function snippets() {
  const { server, storage } = session.settings;
  const addresses = [new URL(".", location.href).href, server.public_url]
    .filter(Boolean)
    .map((url) => url.replace(/\/+$/, ""));
  const address = select(
    Array.from(new Set(addresses), (url) => [url, url]),
    { onchange: show },
  );
  const group = ([label, ways]) =>
    h(
      "optgroup",
      { label },
      ways.map(({ name }) => h("option", name)),
    );
  const way = h("select.input", { onchange: show }, Object.entries(WAYS).map(group));
  const steps = h("div.stack");
  let fresh = null;

  function show() {
    const chosen = Object.values(WAYS).flat()[way.selectedIndex];
    const place = {
      url: address.value,
      storage,
      token: fresh?.token ?? PLACEHOLDER,
      caller: fresh?.caller ?? session.caller,
    };
    const tokenHelp = fresh
      ? ["These hold the new token, for ", strongName(fresh.caller), "."]
      : `Issue a token to have it filled in, or put one in place of ${PLACEHOLDER}.`;
    fill(
      steps,
      h("p.hint", tokenHelp, LOOPBACK.test(place.url) && " The address works only on this machine."),
      fresh &&
        onlyChats(fresh) &&
        !chosen.onlyChats &&
        notice("warning", "This way needs full access, and the new token may only chat. It works with a base URL."),
      chosen.onlyChats &&
        session.memoryOnly &&
        notice("neutral", "The server has no model yet, so fixed rules will answer."),
      chosen.steps(place).map(([name, help, text]) => h("div.stack.tight", h("p", help), copyable(name, text))),
    );
  }

  show();
  return {
    content: [h("div.pair", field("Way in", way), address.length > 1 && field("Address", address)), steps],
    use(token) {
      fresh = token;
      show();
    },
  };
}
