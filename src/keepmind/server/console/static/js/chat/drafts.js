// Messages that are written and not yet sent, by their conversation's address. They last as long as the tab.

import { session } from "../api/session.js";
import { save, saved } from "../lib/saved.js";

let kept = JSON.parse(saved("drafts", "sessionStorage"));

function texts() {
  if (kept?.caller !== session.caller) kept = { caller: session.caller, texts: {} };
  return kept.texts;
}

export const draftOf = (address) => texts()[address] ?? "";

export function keepDraft(address, text) {
  texts()[address] = text || undefined;
  save("drafts", JSON.stringify(kept), "sessionStorage");
}

export const joinDrafts = (...parts) => parts.filter(Boolean).join("\n");

export function moveDraft(from, to) {
  keepDraft(to, joinDrafts(draftOf(to), draftOf(from)));
  keepDraft(from, "");
}

export function dropDrafts() {
  kept = null;
  save("drafts", null, "sessionStorage");
}
