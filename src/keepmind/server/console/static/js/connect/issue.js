// The dialog that issues a token.

import { session } from "../api/session.js";
import { issueToken } from "../api/tokens.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { choice, field, input, select } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { notice } from "../ui/parts.js";
import { onlyChats } from "./access.js";

const DAY_SECONDS = 86_400;
const DAYS = [1, 7, 30, 90, 365, 3650];
const ACCESS = [
  ["full", "Full"],
  ["chat", "Chat only"],
];

/** Resolves to the new token, or to null. */
export async function askToIssue() {
  const { server, tools } = session.settings;
  const radio = (checked) => h("input", { type: "radio", name: "holder", checked });
  const [forCaller, forOwner] = [radio(true), radio(false)];
  const name = input({ required: true, autocapitalize: "none", spellcheck: "false" });
  const nameField = field("Caller’s name", name, " ");
  const access = select(ACCESS);
  const channels = Object.keys(tools.channels);
  const channel = select([["", "Any"], ...channels.map((each) => [each, each])], { disabled: !channels.length });
  const days = [...new Set([...DAYS, server.token_days])].sort((a, b) => a - b);
  const lifetime = select(
    days.map((each) => [each, each === 3650 ? "10 years" : count(each, "day")]),
    { value: server.token_days },
  );
  const held = h("div");
  let made = null;

  function explain() {
    const [label, hint] = forOwner.checked
      ? ["Label", "To tell it from your other tokens, such as “laptop”."]
      : ["Caller’s name", "Tokens with the same name share a memory. A new name starts with an empty one."];
    fill(nameField.querySelector("label"), label);
    fill(nameField.querySelector(".hint"), hint);
    const token = { caller: forOwner.checked ? "owner" : null, access: "full", channel: channel.value };
    const isHeld = access.value === "full" && onlyChats(token);
    fill(held, isHeld && notice("neutral", "This server’s settings hold such a token to chat only."));
  }

  async function submit() {
    if (forCaller.checked && name.value.trim() === "owner") {
      throw new Error("That name is yours. For a token that signs in as you, choose “The owner”.");
    }
    made = await issueToken({
      name: name.value.trim(),
      owner: forOwner.checked,
      access: access.value,
      channel: channel.value || null,
      expires_in: Math.round(lifetime.value * DAY_SECONDS),
    });
  }

  explain();
  const channelHint = channels.length
    ? "Limits the model’s tools."
    : "None is set under tools.channels in keepmind.toml.";
  const body = h(
    "div.stack",
    { onchange: explain },
    h(
      "fieldset.stack.tight",
      { "aria-label": "Who it signs in as" },
      choice(forCaller, "A caller", "A person or a program, with conversations of their own."),
      choice(forOwner, "The owner", "Your own memory. With full access it also reaches every caller’s."),
    ),
    nameField,
    field("Access", access, "Chat only runs turns and manages its own conversations."),
    held,
    h("div.token-options", field("Channel", channel, channelHint), field("Expires after", lifetime)),
  );
  await askDialog({ title: "Issue a token", body, action: "Issue", submit });
  return made;
}
