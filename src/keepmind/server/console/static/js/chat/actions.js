// The dialogs that change a conversation. Each resolves to whether it did.

import * as api from "../api/conversations.js";
import { otherCaller, session } from "../api/session.js";
import { h, uniqueId } from "../lib/dom.js";
import { count, strongName } from "../lib/format.js";
import { choice, field, input, select, toggle } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";
import { NAME_HINT, titleOf } from "./places.js";

export function rename(chat) {
  const name = input({ value: chat.name ?? "", required: true, onfocus: () => name.select() });
  return askDialog({
    title: "Rename conversation",
    body: field("Name", name, NAME_HINT),
    action: "Rename",
    submit: () => api.updateConversation(chat, { name: name.value }),
  });
}

function modelLabel(id) {
  const name = session.settings?.models.find((model) => model.id === id)?.name;
  if (id === "default" && session.memoryOnly) return "None (memory-only mode)";
  return name ? `${id} (${name})` : id;
}

function optionFields(chat) {
  const model = select(
    session.models.map((id) => [id, modelLabel(id)]),
    { value: chat?.model ?? "default" },
  );
  const memory = toggle({ checked: chat?.memory_enabled ?? true });
  return {
    fields: [
      field("Model", model, "It answers, names and summarises this conversation."),
      choice(
        memory,
        "Use memory",
        "When off, the model gets no facts and nothing from other conversations, and nothing said here is recalled elsewhere.",
      ),
    ],
    values: () => ({ model: model.value || "default", memory_enabled: memory.checked }),
  };
}

export function setOptions(chat) {
  const { fields, values } = optionFields(chat);
  const before = values();
  return askDialog({
    title: "Model and memory",
    body: fields,
    action: "Save",
    submit: () => api.updateConversation(chat, changed(before, values())),
  });
}

/** Sending the rest too would undo what was changed elsewhere meanwhile. */
const changed = (before, after) =>
  Object.fromEntries(Object.entries(after).filter(([name, value]) => value !== before[name]));

function projectField(chat, label) {
  const known = h("datalist", { id: uniqueId() });
  const box = input({ value: chat.project ?? "", list: known.id, maxlength: 256, onfocus: () => box.select() });
  const offer = (projects) => known.append(...projects.map((value) => h("option", { value })));
  // Without the suggestions, a project can still be typed.
  api.listProjects(chat).then(offer, () => {});
  const hint = "The model gets that project’s facts and messages, and the general ones. Leave it empty for no project.";
  return { element: [field(label, box, hint), known], value: () => box.value.trim() || null };
}

export async function move(chat) {
  const project = projectField(chat, "Project");
  const moved = await askDialog({
    title: "Move to a project",
    body: [project.element, h("p.hint", "The facts that this conversation saved stay where they are.")],
    action: "Move",
    submit: () => api.updateConversation(chat, changed(chat, { project: project.value() })),
  });
  if (moved && project.value() !== chat.project) toast(project.value() ? "Moved." : "Moved out of its project.");
  return moved;
}

export async function setKeeping(chat) {
  const days = await api.retentionDays();
  const keep = toggle({ checked: chat.keep });
  const rule = days
    ? `A conversation is erased once nothing has been written in it for ${count(days, "day")}.`
    : "Retention is off, so no conversation is erased for its age now.";
  return askDialog({
    title: "Retention",
    body: [h("p", rule), choice(keep, "Keep this conversation", "Retention never erases it. It can still be deleted.")],
    action: "Save",
    submit: () => api.updateConversation(chat, changed(chat, { keep: keep.checked })),
  });
}

/** For setting things before the first message. `onCreated` gets the conversation. */
export function createWithOptions(onCreated) {
  const name = input();
  const { fields, values } = optionFields();
  const project = projectField({}, "Project (optional)");
  const given = () => ({ name: name.value.trim() || undefined, project: project.value(), ...values() });
  return askDialog({
    title: "New conversation",
    body: [field("Name (optional)", name, NAME_HINT), project.element, fields],
    action: "Create",
    submit: async () => onCreated(await api.createConversation(given())),
  });
}

export function remove(chat) {
  return askDialog({
    title: "Delete this conversation?",
    body: h(
      "p",
      strongName(titleOf(chat)),
      otherCaller(chat) && [", which belongs to ", strongName(chat.caller), ","],
      " will be erased, with its archives and summaries. This cannot be undone. Saved facts stay.",
    ),
    action: "Delete",
    danger: true,
    submit: () => api.deleteConversation(chat),
  });
}

export async function clear(chat) {
  if ((await api.getConversation(chat)).running_turn && !(await askToStop(chat))) return false;
  const { message_count } = await api.getConversation(chat);
  if (!message_count) return toast("There is nothing to clear.");
  const cleared = await askDialog({
    title: "Clear this conversation?",
    body: [
      h(
        "p",
        `Its ${count(message_count, "message")} will be archived, and the conversation starts afresh. You can read or restore them under Archives.`,
      ),
      h("p", h("strong", "Memory stays:"), " no saved fact is forgotten."),
    ],
    action: "Clear Conversation",
    submit: () => api.clearConversation(chat),
  });
  if (cleared) toast("The messages are archived.");
  return cleared;
}

function askToStop(chat) {
  return askDialog({
    title: "Stop the reply first",
    body: h(
      "p",
      "A reply is being written, and a conversation cannot be cleared until it ends. What is written so far is kept.",
    ),
    action: "Stop the reply",
    async submit() {
      await api.stopTurn(chat);
      const stopped = await api.untilIdle(chat, { signal: AbortSignal.timeout(20_000), every: 200 });
      if (!stopped) throw new Error("The reply has not stopped yet. Try again in a moment.");
    },
  });
}
