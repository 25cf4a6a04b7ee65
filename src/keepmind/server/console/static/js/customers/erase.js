// Erasing a customer, together with their tokens.

import { eraseCustomer, getCustomer } from "../api/customers.js";
import { session } from "../api/session.js";
import { syncStatus } from "../api/transfer.js";
import { h } from "../lib/dom.js";
import { count, isolated, strongName } from "../lib/format.js";
import { askDialog } from "../ui/dialog.js";
import { notice } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

export async function askToErase(name) {
  // Counted again, since the page may have been open for a while.
  const [{ conversations, facts, tokens }, sync] = await Promise.all([getCustomer(name), syncStatus(name)]);
  const { server } = session.settings;
  const remotes = new Set([sync.remote, ...sync.unfinished.map((left) => left.remote)].filter(Boolean));
  return askDialog({
    title: "Erase this customer?",
    body: [
      h(
        "p",
        "This erases ",
        h("strong", count(conversations, "conversation")),
        " and ",
        h("strong", count(facts, "fact")),
        " of ",
        strongName(name),
        ", with archives, history and suggestions. It cannot be undone.",
      ),
      h(
        "p",
        `It also ends their tokens at once: ${count(tokens, "token")} from this server`,
        server.company_login ? ", and any from the company login." : ".",
        (server.company_login || server.wallet) &&
          " If they can still sign in afresh, they start with an empty memory.",
      ),
      session.settings.facts.scope === "shared" &&
        notice("warning", "The shared facts stay, also those that this customer added. Forget them under Memory."),
      remotes.size > 0 && notice("warning", `Their facts on ${[...remotes].join(" and ")} stay there.`),
      h("p.hint", "Backups, exports and their own devices are not reached."),
    ],
    action: "Erase and end tokens",
    danger: true,
    async submit() {
      await eraseCustomer(name);
      toast(`${isolated(name)} is erased, and their tokens no longer work.`);
    },
  });
}
