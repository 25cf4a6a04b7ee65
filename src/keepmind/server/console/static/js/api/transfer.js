// Import, export and sync.

import { h } from "../lib/dom.js";
import { announceChange } from "./conversations.js";
import { ApiError, call, failure, send, token, UNREACHABLE } from "./http.js";

/** Resolves to the report. It uses XMLHttpRequest, because fetch cannot tell how much of a file is sent. */
export function importFile(file, dates, onProgress) {
  const request = new XMLHttpRequest();
  const lastLine = () => {
    const text = request.responseText.trimEnd();
    try {
      return JSON.parse(text.slice(text.lastIndexOf("\n") + 1));
    } catch {
      // The rest of the line is still on its way.
      return null;
    }
  };
  return new Promise((resolve, reject) => {
    request.open("POST", `api/import?${new URLSearchParams({ name: file.name, ...(dates && { dates }) })}`);
    request.setRequestHeader("Authorization", `Bearer ${token()}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.setRequestHeader("Accept", "application/x-ndjson");
    request.upload.onprogress = ({ loaded, total }) => onProgress({ stage: "sending", done: loaded, total });
    request.onprogress = () => lastLine()?.object === "import.progress" && onProgress(lastLine());
    request.onerror = () => reject(failure(UNREACHABLE));
    request.onload = () =>
      lastLine()?.object === "import" ? resolve(lastLine()) : reject(new ApiError(request.status, lastLine()));
    request.send(file);
  }).finally(announceChange);
}

/** `caller` is for the owner: another's name, or "*" for everyone. */
export async function downloadExport(format, caller) {
  const whose = caller === "*" ? "everyone" : caller;
  const response = await send("GET", "export", { query: { format, caller } });
  const whole = await response.blob().catch(() => {
    throw failure("The export broke off, so no file was saved. Try again.");
  });
  const url = URL.createObjectURL(whole);
  h("a", {
    href: url,
    download: `keepmind-${whose ? `${whose}-` : ""}${new Date().toISOString().slice(0, 10)}.${format ? "md" : "jsonl"}`,
  }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export const syncStatus = (caller) => call("GET", "sync/remote", { query: { caller } });
export const checkRemote = (given) => call("PUT", "sync/remote", { json: { ...given, dry_run: true } });
export const connectRemote = (json) => call("PUT", "sync/remote", { json });
export const syncNow = () => call("POST", "sync/remote");
export const disconnectRemote = () => call("DELETE", "sync/remote");
export const syncAndCount = () => call("POST", "memory/sync");
export const finishErasure = (json, caller) => call("POST", "sync/unfinished", { json, query: { caller } });
export const abandonErasure = (remote, caller) => call("DELETE", "sync/unfinished", { query: { remote, caller } });
