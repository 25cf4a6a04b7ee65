// The customers section: all of them, or the one that the address names.

import { listCustomers } from "../api/customers.js";
import { session } from "../api/session.js";
import { debounce, h } from "../lib/dom.js";
import { count, joined, time } from "../lib/format.js";
import { href, rewrite } from "../lib/router.js";
import { setTitle, topBar } from "../shell/top-bar.js";
import { searchBox } from "../ui/controls.js";
import { emptyState, region } from "../ui/states.js";
import { customerPage } from "./customer.js";
import { linkRow, pagedRows } from "./lists.js";

export const customersPage = ({ path, query }, signal) =>
  path[1] ? customerPage(path[1]) : listPage(query.search ?? "", signal);

function listPage(firstSearch, signal) {
  setTitle("Customers");
  const oninput = debounce(() => {
    if (signal.aborted) return;
    // So that Back from a customer returns to the same search.
    rewrite(href(["customers"], { search: search.box.value.trim() }));
    list.refresh();
  });
  const search = searchBox("Search customers", { value: firstSearch, oninput, "data-start": true });
  const list = region(async () => {
    const query = search.box.value.trim();
    const page = await listCustomers(query);
    if (page.data.length) return pagedRows("Customers", page, (last) => listCustomers(query, last), customerRow);
    return query
      ? emptyState("search", "No customer matches", "Try another part of the name.")
      : emptyState(
          "people",
          "No customers yet",
          "Anyone else who uses this server is listed once they store something.",
        );
  });
  const byLogin =
    session.settings.server.company_login && h("p.hint", "A company login, typed in full, finds its customer too.");
  return [topBar(h("h1", "Customers")), h("div.page", h("div.stack", search.element, byLogin, list.element))];
}

function customerRow({ id, conversations, last_active_at }) {
  const details = joined(count(conversations, "conversation"), last_active_at && ["Active ", time(last_active_at)]);
  return linkRow(href(["customers", id]), id, details);
}
