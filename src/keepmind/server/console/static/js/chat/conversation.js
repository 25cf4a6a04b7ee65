// One open conversation: ties its bar, transcript and composer to the turns that run in it.

import * as api from "../api/conversations.js";
import { pause } from "../api/http.js";
import { otherCaller, session } from "../api/session.js";
import { fill, h, phone } from "../lib/dom.js";
import { go, reload } from "../lib/router.js";
import { topBar } from "../shell/top-bar.js";
import { spinner } from "../ui/parts.js";
import { emptyState } from "../ui/states.js";
import { toast, toastError } from "../ui/toast.js";
import { composer } from "./composer.js";
import { gauge } from "./gauge.js";
import { actionsMenu, showTitle } from "./header.js";
import { LiveTurn, liveTurnIn } from "./live-turn.js";
import { compactingMarker } from "./markers.js";
import { chatHref, setLastOpened } from "./places.js";
import { Transcript } from "./transcript.js";
import { welcome } from "./welcome.js";

// A model names a conversation some time after its first reply.
const NAME_CHECKS = [700, 2000, 5000, 15000];
let handedOver = null;

/** Starts a turn in one's own conversation of this id, and opens that. */
export async function sendInOwn(id, text, signal) {
  const turn = new LiveTurn(id, text);
  await turn.started;
  if (signal.aborted) return;
  // The turn may end before the page is there, which must still report how it went.
  handedOver = turn;
  go(chatHref({ id }));
}

export class ConversationView {
  constructor(chat, signal) {
    Object.assign(this, { chat, signal, customer: otherCaller(chat) });
    this.title = h("div.chat-title.grow");
    this.gauge = gauge(() => this.#compact());
    this.composer = composer(chatHref(chat), {
      onSend: (text) => (this.customer ? sendInOwn(chat.id, text, signal) : this.#send(text)),
      onStop: () => api.stopTurn(chat),
      warning: this.customer && [
        "This is ",
        h("strong", this.customer),
        "’s conversation. A message that you send goes to your own conversation of the same id, ",
        h("code", chat.id),
        ", where the model sees none of this one.",
      ],
    });
    this.transcript = new Transcript(chat, { empty: h("div") });
  }

  async open(page, messageId) {
    const live = !this.customer && (handedOver?.chat.id === this.chat.id ? handedOver : liveTurnIn(this.chat.id));
    handedOver = null;
    const [chat] = await Promise.all([api.getConversation(this.chat), this.transcript.load(messageId)]);
    if (this.signal.aborted) return;
    this.#showDetails(chat);
    setLastOpened(chat);
    const menu = actionsMenu(
      () => this.chat,
      () => this.#refreshDetails(),
    );
    fill(page, topBar(this.title, this.gauge.element, menu), this.transcript.element, this.composer.element);
    if (live) this.#follow(live);
    else if (chat.running_turn) this.#watch().catch(toastError);
    this.transcript.reveal(messageId);
    if (!phone.matches && !messageId && document.activeElement.matches("main, body"))
      page.querySelector("[data-start]").focus();
    if (!live) this.#measure();
    document.addEventListener("visibilitychange", () => this.#lookAgain().catch(toastError), { signal: this.signal });
  }

  /** Another client may have written while the tab was hidden. */
  async #lookAgain() {
    if (document.hidden || this.transcript.isLive) return;
    const { message_count: before } = this.chat;
    await this.#refreshDetails();
    if (this.chat.message_count !== before) await Promise.all([this.transcript.catchUp(), this.#measure()]);
    if (this.chat.running_turn && !this.transcript.isLive) await this.#watch();
  }

  #showDetails(chat) {
    this.chat = chat;
    showTitle(this.title, chat);
    const greeting = this.customer
      ? emptyState("chat", "No messages", "This conversation is empty, or was cleared.")
      : welcome(this.composer.suggest, { remembers: chat.memory_enabled });
    fill(this.transcript.empty, greeting);
  }

  async #refreshDetails() {
    const chat = await api.getConversation(this.chat);
    if (!this.signal.aborted) this.#showDetails(chat);
  }

  /** Without a figure there is no gauge, which is no reason to trouble the reader. */
  async #measure() {
    this.gauge.show(await api.contextUsage(this.chat).catch(() => null));
  }

  async #send(text) {
    await this.transcript.showLatest();
    const turn = new LiveTurn(this.chat.id, text);
    this.#follow(turn);
    this.transcript.reveal();
    await turn.started;
  }

  async #follow(turn) {
    turn.around = (change) => this.transcript.steadily(change);
    turn.onUsage = this.gauge.show;
    if (turn.usage) this.gauge.show(turn.usage);
    this.transcript.showLive(turn);
    this.composer.setRunning(true);
    await turn.finished;
    if (this.signal.aborted) return;
    if (turn.error && turn.record) {
      // A turn outlives its connection, so sending it again could run it twice.
      if (turn.error.status === 0) return this.composer.offerReconnect(turn.error, reload);
      this.composer.offerRetry(turn.text, turn.error);
    }
    try {
      await Promise.all([this.transcript.catchUp({ afresh: turn.forgot, endLive: true }), this.#refreshDetails()]);
      this.composer.setRunning(false);
      if (!turn.usage) this.#measure();
      // After a refusal, a turn may be running that this tab does not stream.
      if (this.chat.running_turn) await this.#watch();
      else if (!turn.error) await this.#awaitName();
    } catch (error) {
      this.composer.setRunning(false);
      if (!turn.error && !this.signal.aborted) toastError(error);
    }
  }

  /** Follows a turn that another tab or client started. */
  async #watch() {
    this.transcript.showLive({
      element: h("div.typing.hint", spinner(), "A reply is being written…"),
      covers: () => false,
    });
    // What the owner sends goes elsewhere, so a customer's turn does not hold it up.
    this.composer.setRunning(!this.customer);
    try {
      await api.untilIdle(this.chat, { signal: this.signal });
    } finally {
      this.composer.setRunning(false);
      if (!this.signal.aborted) await this.transcript.catchUp({ endLive: true });
    }
    await this.#measure();
  }

  async #awaitName() {
    if (this.chat.name || session.memoryOnly) return;
    for (const delay of NAME_CHECKS) {
      await pause(delay);
      if (this.signal.aborted) return;
      await this.#refreshDetails();
      if (this.chat.name) return api.announceChange();
    }
  }

  async #compact() {
    if (liveTurnIn(this.chat.id)) return toast("Wait for the reply to end, or stop it first.");
    await this.transcript.showLatest();
    this.transcript.showLive({ element: compactingMarker(), covers: () => false });
    try {
      const { summary_id } = await api.compactConversation(this.chat);
      toast(summary_id ? "The earlier messages are summarised." : "There is nothing to summarise yet.");
    } finally {
      await this.transcript.catchUp({ endLive: true });
    }
    await this.#measure();
  }
}
