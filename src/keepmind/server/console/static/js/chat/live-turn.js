// A turn that this tab started. It goes on while other pages are shown, and its conversation picks it up again.

import { streamTurn, watchForName } from "../api/conversations.js";
import { fill, h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { prose } from "../ui/markdown.js";
import { spinner } from "../ui/parts.js";
import { StreamingProse } from "../ui/streaming-prose.js";
import { announce } from "../ui/toast.js";
import { compactingMarker } from "./markers.js";
import { frame, memoryMark } from "./message.js";
import { EMPTY_REPLY, isByRules, warning } from "./outcome.js";
import { toolCall } from "./tool-call.js";

const running = new Map();
export const liveTurnIn = (chatId) => running.get(chatId);
export const STILL_RUNNING = "Wait for the reply to end, or stop it first.";

export class LiveTurn {
  /** The page that shows the turn sets these: one wraps each change, the other is told of context usage. */
  around = (change) => change();
  onUsage = () => {};
  record = null;
  usage = null;
  forgot = false;
  error = null;
  #parts = new Map();
  #texts = new Map();

  /** `started` rejects if the server refuses the turn. `finished` always resolves, with any failure in `error`. */
  constructor(chat, text) {
    if (running.has(chat.id)) throw new Error(STILL_RUNNING);
    this.chat = chat;
    this.text = text;
    this.reply = h("div.stack.tight");
    this.marks = h("div.row");
    this.status = h("div");
    const question = frame("user", [
      h("div.bubble.verbatim", text),
      h("div.message-foot", time(new Date().toISOString())),
    ]);
    this.element = h("div.blocks", question, frame("assistant", [this.reply, this.marks, this.status]));
    this.#showWorking();
    running.set(chat.id, this);
    const events = streamTurn(this.chat, text);
    this.started = events.next().then(({ value }) => (this.record = value.turn));
    this.finished = this.#follow(events);
  }

  covers(message) {
    return Boolean(this.record) && (message.turn_id === this.record.id || this.record.input_ids.includes(message.id));
  }

  async #follow(events) {
    try {
      await this.started;
      for await (const event of events) this.around(() => this.#apply(event));
      watchForName(this.chat);
    } catch (error) {
      this.error = error;
      fill(this.status);
    }
    running.delete(this.chat.id);
  }

  #showWorking() {
    fill(this.status, h("div.typing.hint", spinner(), "Working…"));
  }

  #apply(event) {
    switch (event.type) {
      case "text.delta":
        return this.#textOf(event.message_id).append(event.text);
      case "tool.started":
      case "tool.finished":
        // Forgetting what was only said changes no fact.
        this.forgot ||= event.call.name === "forget_fact";
        return this.#put(event.call.id, toolCall(event.call, { running: event.type === "tool.started" }));
      case "memory.changed":
        return this.marks.append(memoryMark(this.chat, event.change));
      case "context.usage":
        this.usage = event;
        return this.onUsage(event);
      case "compaction.started":
        return fill(this.status, compactingMarker());
      case "compaction.finished":
        return this.#showWorking();
      case "notice":
        return warning(event.code) && this.reply.append(warning(event.code));
      case "turn.finished":
        fill(this.status);
        return announce(event.reply.status === "stopped" ? "Stopped." : spoken(event.reply).trim() || EMPTY_REPLY);
    }
  }

  #textOf(messageId) {
    if (!this.#texts.has(messageId)) {
      this.#texts.set(messageId, isByRules(this.record) ? streamingText() : new StreamingProse());
      this.reply.append(this.#texts.get(messageId).element);
    }
    return this.#texts.get(messageId);
  }

  #put(key, element) {
    if (this.#parts.has(key)) this.#parts.get(key).replaceWith(element);
    else this.reply.append(element);
    this.#parts.set(key, element);
  }
}

function streamingText() {
  const element = h("div.verbatim");
  return { element, append: (text) => element.append(text) };
}

/** Without the Markdown signs, which a screen reader would read out. */
const spoken = ({ messages }) => messages.map(({ html }) => (html ? prose(html).textContent : "")).join(" ");
