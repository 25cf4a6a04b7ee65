// Writes messages into a conversation without running the agent.

import { getConversation, listConversations } from "../api/conversations.js";
import { createOnce, preloadOnce } from "../api/preloading.js";
import { otherCaller } from "../api/session.js";
import { chatHref, NAME_HINT, titleOf } from "../chat/places.js";
import { fill, h } from "../lib/dom.js";
import { count, isolated, strongName } from "../lib/format.js";
import { newConversationId } from "../lib/ids.js";
import { warnBeforeClosing } from "../lib/router.js";
import { button, field, iconButton, input, select, textarea, whileBusy } from "../ui/controls.js";
import { notice, sectionHead } from "../ui/parts.js";
import { region } from "../ui/states.js";

const ROLES = [
  ["user", "User"],
  ["assistant", "Assistant"],
];
const blank = () => ROLES.map(([role]) => ({ role, content: "" }));

// What is typed outlives a visit to another page.
let drafts = blank();
let destination = {};
const isBegun = () => drafts.some((draft) => draft.content.trim());
warnBeforeClosing(isBegun);

/** The most recent conversations are on offer. Any other is named in the address, by its own menu. */
export function preloadTab({ id, caller }) {
  if (!isBegun()) destination = {};
  const page = region(async () => {
    const [{ data: recent }, named] = await Promise.all([
      listConversations({ limit: 100 }),
      id ? getConversation({ id, caller }) : destination.chat,
    ]);
    return named ? form([named, ...recent.filter((chat) => chatHref(chat) !== chatHref(named))], named) : form(recent);
  });
  const help =
    "Give a conversation a past, such as a policy or a customer’s case. The agent does not run, and nothing is sent to a model.";
  return [sectionHead("Preload a conversation", help), page.element];
}

function form(chats, chosen) {
  const name = input({ value: destination.name, oninput: () => (destination.name = name.value) });
  const nameField = field("Name", name, NAME_HINT);
  const noteChoice = () => {
    destination.chat = chats.find((chat) => chatHref(chat) === target.value);
    nameField.hidden = Boolean(destination.chat);
  };
  const option = (chat) => [
    chatHref(chat),
    otherCaller(chat) ? `${isolated(titleOf(chat))} (${isolated(chat.caller)})` : titleOf(chat),
  ];
  const target = select([["", "A new conversation"], ...chats.map(option)], {
    value: chosen && chatHref(chosen),
    onchange: noteChoice,
  });
  const list = h("ol.plain-list.stack");
  const outcome = h("div.stack.tight", { role: "status" });
  const save = button("Save messages", null, { kind: "primary" });

  function draw(focusAt) {
    fill(list, drafts.map(draftRow));
    list.querySelectorAll("textarea")[focusAt]?.focus();
  }

  function draftRow(draft, index) {
    const label = `Message ${index + 1}`;
    const remove = () => {
      drafts.splice(index, 1);
      draw(Math.max(0, index - 1));
    };
    return h(
      "li.draft",
      select(ROLES, {
        "aria-label": `Speaker of message ${index + 1}`,
        value: draft.role,
        onchange: (event) => (draft.role = event.target.value),
      }),
      textarea({
        "aria-label": label,
        placeholder: label,
        rows: 2,
        value: draft.content,
        oninput: (event) => (draft.content = event.target.value),
      }),
      iconButton("close", `Remove message ${index + 1}`, remove, { disabled: drafts.length === 1 }),
    );
  }

  function addRow() {
    drafts.push({ role: drafts.at(-1).role === "user" ? "assistant" : "user", content: "" });
    draw(drafts.length - 1);
  }

  async function chosenChat() {
    if (destination.chat) return destination.chat;
    destination.id ??= newConversationId();
    const chat = await createOnce(destination.id, name.value.trim() || undefined);
    destination.id = null;
    // It becomes the choice, so that saving again adds to it.
    if (!chats.some((each) => chatHref(each) === chatHref(chat))) {
      chats.push(chat);
      target.append(h("option", { value: chatHref(chat) }, titleOf(chat)));
    }
    target.value = chatHref(chat);
    name.value = destination.name = "";
    noteChoice();
    return chat;
  }

  async function store() {
    const written = drafts.filter((draft) => draft.content.trim()).map((draft) => ({ ...draft }));
    if (!written.length) throw new Error("Write at least one message.");
    const chat = await chosenChat();
    const stored = await preloadOnce(chat, written);
    for (const { role, content } of stored) {
      const at = drafts.findIndex((draft) => draft.role === role && draft.content === content);
      if (at >= 0) drafts.splice(at, 1);
    }
    const hasMore = isBegun();
    if (!hasMore) drafts = blank();
    draw();
    const onward = h("a", { href: chatHref(chat) }, otherCaller(chat) ? "Open it" : "Ask a question there");
    fill(
      outcome,
      notice("good", `${count(stored.length, "message")} saved to `, strongName(titleOf(chat)), ". ", onward),
      hasMore &&
        notice("warning", "What you wrote or changed after you first pressed Save is not saved. It is still above."),
    );
    onward.focus();
  }

  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(save, store, (error) => fill(outcome, notice("bad", error.message)));
  };
  noteChoice();
  draw();
  return h(
    "form.stack",
    { onsubmit },
    h("div.panel.padded.pair", field("Conversation", target), nameField),
    h(
      "div.panel.padded.stack",
      h("h3", "Messages, in order"),
      list,
      h("div", button("Add a message", addRow, { symbol: "plus" })),
    ),
    outcome,
    h("div.row", h("span.grow"), save),
  );
}
