// What came of accepting, in words.

import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { href } from "../lib/router.js";
import { notice } from "../ui/parts.js";

const were = (total) => `${count(total, "suggestion")} ${total === 1 ? "was" : "were"}`;
const stay = (total) => (total === 1 ? "It stays" : "They stay");

const SENTENCES = {
  added: (total) => `${count(total, "fact")} saved.`,
  updated: (total) => `${count(total, "update")} made.`,
  merged: (total) => `${count(total, "fact")} updated, and joined with another that had the same words.`,
  known: (total) => `${were(total)} in memory already.`,
  no_room: (total) =>
    `${were(total)} not saved, because the limit of ${number(session.settings.facts.limit)} facts is reached. ${stay(total)} here.`,
  changed: (total) =>
    `${were(total)} not accepted, because the fact to replace has changed meanwhile. Look at the difference again.`,
  gone: (total) => `${were(total)} no longer here, so nothing was saved for that.`,
};

export function wordsFor(acceptances) {
  const byResult = Object.groupBy(acceptances, (each) => each.result);
  return Object.entries(SENTENCES)
    .flatMap(([result, sentence]) => (byResult[result] ? sentence(byResult[result].length) : []))
    .join(" ");
}

export const allAccepted = (acceptances) => acceptances.every((each) => each.fact_id);

export function shortfallNotice(acceptances) {
  const wayOn = [
    " To make room, ",
    h("a", { href: href(["memory", "facts"]) }, "forget some facts"),
    session.owner ? [", or raise ", h("code", "facts.limit"), " in keepmind.toml."] : ".",
  ];
  return notice("warning", wordsFor(acceptances), acceptances.some((each) => each.result === "no_room") && wayOn);
}
