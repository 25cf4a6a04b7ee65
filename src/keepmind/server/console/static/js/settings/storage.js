// Local or remote storage of facts, and how sync is doing.

import { checkRemote, connectRemote, disconnectRemote, syncNow, syncStatus } from "../api/transfer.js";
import { fill, h } from "../lib/dom.js";
import { count, exactTime } from "../lib/format.js";
import { href } from "../lib/router.js";
import { plainWords } from "../lib/wording.js";
import { button } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { badge, notice, pairs, rows, sectionHead, spinner } from "../ui/parts.js";
import { region } from "../ui/states.js";
import { announce, toast } from "../ui/toast.js";
import { remoteFields } from "./remote-fields.js";
import { settingRow } from "./row.js";
import { unfinishedErasures } from "./unfinished.js";

const REFRESH_EVERY = 10_000;

export function storageSection(onChange, signal) {
  let isRemote = false;
  const progress = h("div", { role: "status" });
  const refreshAll = () => Promise.all([panel.refresh(), onChange()]);
  const after = (work) => () => work().finally(refreshAll);
  const connect = (status) => after(() => connectTo(status, progress));
  const panel = region(async () => {
    const status = await syncStatus();
    isRemote = status.mode === "remote";
    return [
      unfinishedErasures(status, refreshAll),
      rows(isRemote ? remoteRow(status, after, connect(status)) : localRow(connect(status))),
    ];
  });
  const timer = setInterval(() => isRemote && !document.hidden && panel.refresh(), REFRESH_EVERY);
  signal.addEventListener("abort", () => clearInterval(timer));
  const head = sectionHead("Storage and sync", "Only facts sync. Conversations always stay on this server.");
  return { content: [head, panel.element, progress], refresh: panel.refresh };
}

function localRow(connect) {
  return settingRow(
    "Local",
    "Your facts are kept here alone. With a remote, they are the same on all of your devices.",
    button("Use a remote", connect, { "data-key": "mode" }),
  );
}

function stateBadge({ remote, last_error, waiting, unfinished }) {
  if (last_error) return badge("Not syncing", "bad");
  if (unfinished.some((left) => left.remote === remote)) return badge("Erasure not finished", "warning");
  return waiting ? badge("Waiting", "warning") : badge("Up to date", "good");
}

function remoteRow(status, after, connect) {
  const { remote, last_success, last_error, token_refused, waiting, conflicts, warning } = status;
  const sync = after(async () => {
    try {
      await syncNow();
      toast("Synced.");
    } catch (error) {
      // The row shows the remote's failure, with a way on.
      if (error.code !== "sync_error") throw error;
      announce(error.message);
    }
  });
  const problem = token_refused
    ? [h("strong", "The remote no longer takes the token. "), "It may be revoked or expired. Get a new one there."]
    : [h("strong", "Last error: "), plainWords(last_error ?? "")];
  const mend = button(token_refused ? "Enter a new token" : "Change the address or token", connect, {
    "data-key": "mend",
  });
  return settingRow(
    h("span.row", "Remote", stateBadge(status)),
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
      last_error && notice("warning", h("div.stack.tight", h("p", problem), h("div", mend))),
      warning && notice("warning", warning),
    ),
  );
}

/** The dialog only checks the remote. Facts leave after it has closed, so Cancel is never on offer too late. */
async function connectTo(status, progress) {
  const { address, fields, values } = remoteFields(status.remote ?? "");
  let accepted = null;
  await askDialog({
    title: status.remote ? "Connect again" : "Use a remote",
    body: [h("p.muted", "Your facts and their history are sent there, and joined with those that it has."), fields],
    action: "Connect",
    async submit() {
      const [dialog, given] = [address.closest("dialog"), values()];
      const closed = new Promise((resolve) => dialog.addEventListener("close", resolve));
      await Promise.race([checkRemote(given), closed]);
      if (dialog.open) accepted = given;
    },
  });
  if (!accepted) return;
  fill(progress, h("p.row.hint", spinner(), "Connected. Exchanging facts…"));
  await connectRemote(accepted).finally(() => fill(progress));
}

async function askToGoLocal() {
  const { waiting } = await syncStatus();
  return askDialog({
    title: "Switch to local storage?",
    body: [
      h("p", "Syncing stops. Every fact stays, both here and on the remote."),
      waiting > 0 &&
        notice(
          "warning",
          `The remote lacks ${count(waiting, "change")} made here. New facts and edits are not sent. `,
          "It is told what you have forgotten. If it cannot be reached, a warning stays here until it is told.",
        ),
    ],
    action: "Switch to local",
    submit: disconnectRemote,
  });
}
