// Import, with its progress and report, and export.

import { session } from "../api/session.js";
import { downloadExport, importFile } from "../api/transfer.js";
import { fill, h } from "../lib/dom.js";
import { count, isolated, number, strongName } from "../lib/format.js";
import { href, warnBeforeClosing } from "../lib/router.js";
import { plainWords } from "../lib/wording.js";
import { button, choice } from "../ui/controls.js";
import { meter, notice, pairs } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { settingRow } from "./row.js";

const STAGES = { sending: "Sending", checking: "Checking", importing: "Importing" };

// One for the whole visit, so that a long import is still to be seen after a look at another page.
const outcomes = h("div.stack.tight", { "aria-live": "polite" });
let importing = 0;
warnBeforeClosing(() => importing > 0);

/** An import can turn memory off, so `onChange` follows each. */
export function importRow(onChange) {
  const picker = h("input", { type: "file", multiple: true, hidden: true, "aria-label": "Files to import" });
  picker.addEventListener("change", async () => {
    const files = [...picker.files];
    picker.value = "";
    if (!importing) fill(outcomes);
    for (const file of files) await importOne(file, outcomes.appendChild(h("div", { tabindex: -1 })));
    await onChange();
  });
  const text =
    "Exports of ChatGPT, Claude and others, coding agents' transcripts, memory files, or a keepmind export. Importing again adds only what is new.";
  return settingRow(
    "Import",
    text,
    [picker, button("Choose files", () => picker.click(), { symbol: "upload" })],
    outcomes,
  );
}

async function importOne(file, place, dates) {
  const showProgress = ({ stage, done, total }) => {
    const percent = total ? Math.min(100, Math.round((100 * done) / total)) : 0;
    const label = `${STAGES[stage] ?? stage} ${isolated(file.name)}`;
    const bar = meter(percent / 100, "good", { role: "progressbar", "aria-label": label, "aria-valuenow": percent });
    fill(place, h("div.stack.tight", { "aria-live": "off" }, h("p.hint", `${label}… ${percent}%`), bar));
  };
  importing++;
  showProgress({ stage: "sending", done: 0, total: file.size });
  try {
    fill(place, reportView(file, await importFile(file, dates, showProgress)));
    if (!place.isConnected) toast(`${isolated(file.name)} is imported.`);
  } catch (error) {
    fill(place, error.body?.error?.param === "dates" ? dateQuestion(file, place, error) : failureView(file, error));
    if (!place.isConnected) toast(`${isolated(file.name)} was not imported. Settings says why.`, "bad");
  }
  importing--;
}

function failureView(file, { message }) {
  const name = !message.includes(file.name) && `${isolated(file.name)}: `;
  return notice("bad", h("strong", "The import failed. "), name, message);
}

function dateQuestion(file, place, error) {
  const [, date = "01/02/2024"] = error.body.error.message.match(/the date '([^']+)'/) ?? [];
  const answer = (label, order) =>
    button(label, () => {
      place.focus();
      return importOne(file, place, order);
    });
  return notice(
    "warning",
    h(
      "div.stack.tight",
      h(
        "p",
        strongName(file.name),
        " is not imported yet. In its dates, such as ",
        h("bdi", date),
        ", which comes first?",
      ),
      h("div.row", answer("The day", "day-first"), answer("The month", "month-first")),
    ),
  );
}

/** Facts that found no room wait as suggestions, and so may the lasting things that were said in messages. */
function wayToSuggestions({ suggested, messages }) {
  if (!suggested && !(messages && session.remembers)) return null;
  const why = suggested
    ? `Waiting as suggestions: ${number(suggested)}. `
    : "Lasting things that you said in them are offered as suggestions. ";
  return h("p", why, h("a", { href: href(["suggestions"]) }, "Review suggestions"));
}

function reportView(file, report) {
  const added = ["conversation", "message", "fact"]
    .filter((noun) => report[`${noun}s`])
    .map((noun) => count(report[`${noun}s`], noun));
  const noneAdded = report.suggested ? "nothing is saved yet." : "nothing new.";
  const skipped = h("div.skipped", { tabindex: 0 }, pairs(report.skipped.map(({ where, reason }) => [where, reason])));
  return notice(
    report.warnings.length ? "warning" : "good",
    h(
      "p",
      strongName(file.name),
      ": ",
      added.length ? `added ${new Intl.ListFormat("en-GB").format(added)}.` : noneAdded,
    ),
    wayToSuggestions(report),
    report.already_there > 0 && h("p", `Already here: ${number(report.already_there)}.`),
    report.warnings.map((warning) => h("p", plainWords(warning))),
    report.skipped_count > 0 && h("details", h("summary", `${number(report.skipped_count)} skipped`), skipped),
  );
}

export function exportRow() {
  const text =
    "Conversations, archives, facts and their history. JSON Lines can be imported again; Markdown is for reading.";
  const [own, all] = [true, false].map((checked) => h("input", { type: "radio", name: "whose", checked }));
  const whose = h(
    "fieldset.stack.tight",
    { "aria-label": "Whose data to export" },
    choice(own, "Only mine", "Customers’ conversations and facts are left out."),
    choice(all, "Everyone’s", "Yours and every customer’s, in one file that only an owner can import."),
  );
  const buttons = exportButtons(() => (all.checked ? "*" : undefined));
  if (!session.owner) return settingRow("Export", text, buttons);
  return settingRow("Export", text, null, h("div.stack.tight", whose, h("div.row", buttons)));
}

/** `whose()` gives the caller to export, if that is not oneself. */
export function exportButtons(whose) {
  const download = (label, format) =>
    button(label, () => downloadExport(format, whose()), { symbol: "download", "aria-label": `Export as ${label}` });
  return [download("JSON Lines"), download("Markdown", "markdown")];
}
