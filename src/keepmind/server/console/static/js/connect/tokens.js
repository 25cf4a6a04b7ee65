// The tokens that work, and revoking one.

import { setToken } from "../api/http.js";
import { isInUse, listTokens, revokeToken } from "../api/tokens.js";
import { debounce, h, uniqueId } from "../lib/dom.js";
import { joined, strongName, time } from "../lib/format.js";
import { restart } from "../lib/router.js";
import { button, searchBox } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { badge, notice, rows } from "../ui/parts.js";
import { emptyState, region } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { onlyChats } from "./access.js";

const BATCH = 10;

export const nameOf = ({ caller, label }) => label ?? caller;

export const detailsOf = (token) =>
  joined(
    onlyChats(token) ? "Chat only" : "Full access",
    token.channel && ["Channel: ", h("bdi", token.channel)],
    ["Issued ", time(token.created_at)],
    ["Expires ", time(token.expires_at)],
  );

export function tokenList(onRevoked) {
  let shown = BATCH;
  const search = searchBox("Search tokens", { oninput: debounce(() => list.refresh()) });
  search.element.hidden = true;

  const list = region(async () => {
    const [tokens, query] = [await listTokens(), search.box.value.trim().toLowerCase()];
    search.element.hidden = tokens.length <= BATCH && !query;
    const matches = ({ caller, label, channel, id }) =>
      [caller, label, channel].some((text) => text?.toLowerCase().includes(query)) || id === query;
    const found = tokens.filter(matches).reverse();
    if (!found.length) return emptyState("key", "No token matches", "Try a caller’s name, a label or a channel.");
    const showMore = () => {
      shown += 5 * BATCH;
      return list.refresh();
    };
    return [
      rows(found.slice(0, shown).map(row)),
      found.length > shown && button("Show more", showMore, { kind: "quiet", "data-key": "more" }),
    ];
  });

  function row(token) {
    const name = h("div.row", { id: uniqueId() }, strongName(nameOf(token)), marksOf(token));
    const revoke = async () => {
      if (await askToRevoke(token)) onRevoked(token);
      await list.refresh();
    };
    return h(
      "li.token",
      h("div.grow", name, h("p.hint", detailsOf(token))),
      button("Revoke", revoke, { kind: "danger", "aria-describedby": name.id, "data-key": token.id }),
    );
  }

  return { content: [search.element, list.element], refresh: list.refresh };
}

const marksOf = (token) => [
  token.caller === "owner" && badge("Owner"),
  isInUse(token) && badge("This browser", "good"),
];

function askToRevoke(token) {
  const isOwn = isInUse(token);
  const wayBack = [
    "You are signed in with it, so this signs you out. To come back you need another, from ",
    h("code", "keepmind token --owner"),
    ".",
  ];
  return askDialog({
    title: "Revoke this token?",
    body: [
      h("div", h("div.row", strongName(nameOf(token)), marksOf(token)), h("p.hint", detailsOf(token))),
      h("p", "It stops working at once, for good. What its caller has stored stays."),
      isOwn && notice("warning", wayBack),
    ],
    action: "Revoke",
    danger: true,
    async submit() {
      const outcome = await revokeToken(token).then(
        () => "The token is revoked.",
        (error) => (error.code === "not_found" ? "That token had ended already." : Promise.reject(error)),
      );
      if (!isOwn) return toast(outcome);
      setToken(null);
      restart();
      // The page is on its way out, and may ask for nothing more.
      return new Promise(() => {});
    },
  });
}
