// One customer's facts and conversations, with export and erasure.

import { conversationsOf, factsOf, getCustomer } from "../api/customers.js";
import { session } from "../api/session.js";
import { syncStatus } from "../api/transfer.js";
import { chatHref, titleOf } from "../chat/places.js";
import { h } from "../lib/dom.js";
import { count, isolated, joined, time } from "../lib/format.js";
import { go, href } from "../lib/router.js";
import { settingRow } from "../settings/row.js";
import { exportButtons } from "../settings/transfer.js";
import { unfinishedErasures } from "../settings/unfinished.js";
import { setTitle, topBar } from "../shell/top-bar.js";
import { button } from "../ui/controls.js";
import { rows, sectionHead } from "../ui/parts.js";
import { emptyState, region } from "../ui/states.js";
import { askToErase } from "./erase.js";
import { linkRow, pagedRows } from "./lists.js";

const ALL = href(["customers"]);
const section = (...content) => h("section.stack", content);
const nothing = (text) => h("p.panel.padded.muted", text);

export function customerPage(name) {
  setTitle(isolated(name));
  const page = region(async () => {
    if (name === session.caller) {
      return emptyState("person", "That is you", "Your own data is under Memory and Settings.");
    }
    const customer = await getCustomer(name).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (!customer) return emptyState("people", "No such customer", "Nothing is stored under this name.");
    const [facts, chats, sync] = await Promise.all([factsSection(customer), conversationsOf(name), syncStatus(name)]);
    const erase = async () => (await askToErase(name)) && go(ALL);
    return [
      unfinishedErasures(sync, page.refresh, name),
      rows([
        settingRow(
          "Export",
          "All of their conversations, facts and history.",
          exportButtons(() => name),
        ),
        settingRow(
          "Erase",
          "Erases all of that, and ends their tokens.",
          button("Erase this customer", erase, { kind: "danger" }),
        ),
      ]),
      facts,
      section(
        sectionHead("Conversations", customer.conversations > 0 && count(customer.conversations, "conversation")),
        chats.data.length
          ? pagedRows("Conversations", chats, (last) => conversationsOf(name, last), conversationRow)
          : nothing("They have no conversations."),
      ),
    ];
  }, "div.stack.settings");
  const back = h("a.button.quiet", { href: ALL }, "All customers");
  return [topBar(h("h1.grow.one-line", { title: name }, h("bdi", name)), back), h("div.page", page.element)];
}

async function factsSection({ id, facts, memory_enabled }) {
  const head = sectionHead("Facts", facts > 0 && count(facts, "fact"));
  if (session.settings.facts.scope === "shared") {
    const link = h("a", { href: href(["memory", "facts"]) }, "See the shared facts");
    return section(head, nothing(["On this server all callers share one set of facts. ", link]));
  }
  if (!memory_enabled) return section(head, nothing("Their memory is off."));
  const page = await factsOf(id);
  const list = page.data.length > 0 && pagedRows("Facts", page, (last) => factsOf(id, last), factRow);
  return section(head, list || nothing("They have no facts."));
}

function factRow(fact) {
  const details = joined(
    fact.pinned && "Pinned",
    fact.topic,
    fact.project && ["Project ", h("bdi", fact.project)],
    [fact.revision > 1 ? "Updated " : "Saved ", time(fact.updated_at)],
    fact.expires_at && ["Expires ", time(fact.expires_at)],
  );
  return h("li", h("p.verbatim", fact.text), h("p.hint", details));
}

function conversationRow(chat) {
  const details = joined(
    count(chat.message_count, "message"),
    time(new Date(chat.updated_at * 1000).toISOString()),
    chat.project && ["Project ", h("bdi", chat.project)],
    chat.keep && "Kept from retention",
  );
  return linkRow(chatHref(chat), titleOf(chat), details);
}
