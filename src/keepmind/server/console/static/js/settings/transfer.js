// Import, with its progress and report, and export.

import { downloadExport, importFile } from "../api/transfer.js";
import { fill, h } from "../lib/dom.js";
import { count, isolated, number, strongName } from "../lib/format.js";
import { warnBeforeClosing } from "../lib/router.js";
import { plainWords } from "../lib/wording.js";
import { button } from "../ui/controls.js";
import { meter, notice, pairs } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { settingRow } from "./row.js";

const STAGES = { sending: "Sending", checking: "Checking", importing: "Importing" };

// One for the whole visit, so that a long import is still to be seen after a look at another page.
const outcomes = h("div.stack.tight", { "aria-live": "polite" });
let importing = 0;
warnBeforeClosing(() => importing > 0);

export function importRow() {
  const picker = h("input", { type: "file", multiple: true, hidden: true, "aria-label": "Files to import" });
  picker.addEventListener("change", async () => {
    const files = [...picker.files];
    picker.value = "";
    if (!importing) fill(outcomes);
    for (const file of files) await importOne(file);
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

async function importOne(file) {
  const place = outcomes.appendChild(h("div"));
  const showProgress = ({ stage, done, total }) => {
    const percent = total ? Math.min(100, Math.round((100 * done) / total)) : 0;
    const label = `${STAGES[stage] ?? stage} ${isolated(file.name)}`;
    const bar = meter(percent / 100, "good", { role: "progressbar", "aria-label": label, "aria-valuenow": percent });
    fill(place, h("div.stack.tight", { "aria-live": "off" }, h("p.hint", `${label}… ${percent}%`), bar));
  };
  importing++;
  showProgress({ stage: "sending", done: 0, total: file.size });
  try {
    fill(place, reportView(file, await importFile(file, showProgress)));
    if (!place.isConnected) toast(`${isolated(file.name)} is imported.`);
  } catch (error) {
    fill(
      place,
      notice(
        "bad",
        h("strong", "The import failed. "),
        !error.message.includes(file.name) && `${isolated(file.name)}: `,
        error.message,
      ),
    );
    if (!place.isConnected) toast(`${isolated(file.name)} was not imported. Settings says why.`, "bad");
  }
  importing--;
}

function reportView(file, report) {
  const added = ["conversation", "message", "fact"]
    .filter((noun) => report[`${noun}s`])
    .map((noun) => count(report[`${noun}s`], noun));
  const skipped = h("div.skipped", { tabindex: 0 }, pairs(report.skipped.map(({ where, reason }) => [where, reason])));
  return notice(
    report.warnings.length ? "warning" : "good",
    h(
      "p",
      strongName(file.name),
      ": ",
      added.length ? `added ${new Intl.ListFormat("en-GB").format(added)}.` : "nothing new.",
    ),
    report.suggested > 0 && h("p", `Waiting as suggestions: ${number(report.suggested)}.`),
    report.already_there > 0 && h("p", `Already here: ${number(report.already_there)}.`),
    report.warnings.map((warning) => h("p", plainWords(warning))),
    report.skipped_count > 0 && h("details", h("summary", `${number(report.skipped_count)} skipped`), skipped),
  );
}

export function exportRow() {
  const text =
    "All of your conversations, archives, facts and their history. JSON Lines can be imported again; Markdown is for reading.";
  return settingRow("Export", text, [
    button("JSON Lines", () => downloadExport(), { symbol: "download", "aria-label": "Export as JSON Lines" }),
    button("Markdown", () => downloadExport("markdown"), { symbol: "download", "aria-label": "Export as Markdown" }),
  ]);
}
