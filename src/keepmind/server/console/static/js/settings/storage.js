// Local or remote storage of facts, and how sync is doing.

import { connectRemote, disconnectRemote, syncNow, syncStatus } from "../api/transfer.js";
import { h } from "../lib/dom.js";
import { count, exactTime } from "../lib/format.js";
import { href } from "../lib/router.js";
import { button, field, input } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { badge, notice, pairs, rows, sectionHead } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { settingRow } from "./row.js";

const REFRESH_EVERY = 10_000;

export function storageSection(onChange, signal) {
  let isRemote = false;
  const after = (work) => () => work().finally(() => Promise.all([panel.refresh(), onChange()]));
  const panel = region(async () => {
    const status = await syncStatus();
    isRemote = status.mode === "remote";
    return rows(isRemote ? remoteRow(status, after) : localRow(after));
  });
  const timer = setInterval(() => isRemote && !document.hidden && panel.refresh(), REFRESH_EVERY);
  signal.addEventListener("abort", () => clearInterval(timer));
  const head = sectionHead("Storage and sync", "Only facts sync. Conversations always stay on this server.");
  return { content: [head, panel.element], refresh: panel.refresh };
}

function localRow(after) {
  const connect = button("Use a remote", after(askForRemote), { "data-key": "mode" });
  return settingRow(
    "Local",
    "Your facts are kept here alone. With a remote, they are the same on all of your devices.",
    connect,
  );
}

function remoteRow({ remote, last_success, last_error, waiting, conflicts }, after) {
  const sync = after(async () => {
    await syncNow();
    toast("Synced.");
  });
  const state = last_error
    ? badge("Not syncing", "bad")
    : waiting
      ? badge("Waiting", "warning")
      : badge("Up to date", "good");
  return settingRow(
    h("span.row", "Remote", state),
    remote,
    [
      button("Sync now", sync, { "data-key": "sync" }),
      button("Switch to local", after(askToGoLocal), { "data-key": "mode" }),
    ],
    h(
      "div.stack.tight",
      pairs([
        ["Last success", last_success ? exactTime(last_success) : "Never"],
        ["Waiting", waiting ? count(waiting, "change") : "Nothing"],
        [
          "Conflicts",
          conflicts ? h("a", { href: href(["memory", "facts"]) }, `${count(conflicts, "fact")} to resolve`) : "None",
        ],
      ]),
      last_error && notice("warning", h("strong", "Last error: "), last_error),
    ),
  );
}

function askForRemote() {
  const address = input({ required: true, inputmode: "url", spellcheck: "false", autocapitalize: "off" });
  const token = input({ type: "password" });
  return askDialog({
    title: "Use a remote",
    body: [
      h("p.muted", "Your facts and their history are sent there, and joined with those that it has."),
      field("Address", address, "Another keepmind server, or a PostgreSQL URL."),
      field("Token", token, "A token of that server; a database needs none. It is never shown again."),
    ],
    action: "Connect",
    submit: () => connectRemote(address.value.trim(), token.value.trim() || null),
  });
}

function askToGoLocal() {
  const body = h("p", "Syncing stops. Every fact stays, both here and on the remote.");
  return askDialog({ title: "Switch to local storage?", body, action: "Switch to local", submit: disconnectRemote });
}
