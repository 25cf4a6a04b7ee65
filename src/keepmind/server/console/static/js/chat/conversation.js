// One open conversation: ties its bar, transcript and composer to the turns that run in it.

import * as api from "../api/conversations.js";
import { otherCaller } from "../api/session.js";
import { fill, h } from "../lib/dom.js";
import { clipped, strongName } from "../lib/format.js";
import { go, reload } from "../lib/router.js";
import { topBar } from "../shell/top-bar.js";
import { spinner } from "../ui/parts.js";
import { emptyState, loadingState } from "../ui/states.js";
import { toast, toastError } from "../ui/toast.js";
import { composer } from "./composer.js";
import { moveDraft } from "./drafts.js";
import { gauge } from "./gauge.js";
import { actionsMenu, showTitle } from "./header.js";
import { LiveTurn, liveTurnIn, STILL_RUNNING } from "./live-turn.js";
import { compactingMarker } from "./markers.js";
import { EMPTY_REPLY, endedEmpty, whyItFailed } from "./outcome.js";
import { chatHref, setLastOpened } from "./places.js";
import { Transcript } from "./transcript.js";
import { welcome } from "./welcome.js";

let handedOver = null;

/** Starts a turn in one's own conversation of this id, and opens that in place of the page at `address`. */
export async function sendInOwn(id, text, { address, signal }) {
  const turn = new LiveTurn({ id }, text);
  await turn.started;
  if (signal.aborted) return;
  // The turn may end before the page is there, which must still report how it went.
  handedOver = turn;
  // Typing goes on until the page changes, and belongs with the message that it follows.
  signal.addEventListener("abort", () => moveDraft(address, chatHref({ id })));
  go(chatHref({ id }));
}

export class ConversationView {
  #opened;
  #isWatching = false;
  #offersRetry = false;

  constructor(chat, signal) {
    Object.assign(this, { chat, signal, customer: otherCaller(chat) });
    this.title = h("div.chat-title.grow");
    this.gauge = gauge(() => this.#compact());
    const address = chatHref(chat);
    this.composer = composer(address, {
      onSend: (text) => (this.customer ? sendInOwn(chat.id, text, { address, signal }) : this.#send(text)),
      onStop: () => this.#stop(),
      warning: this.customer && [
        "This is ",
        strongName(clipped(this.customer, 44)),
        "’s conversation. A message that you send goes to your own conversation of the same id, ",
        h("code", { dir: "auto", title: chat.id }, clipped(chat.id, 40)),
        ", where the model sees none of this one.",
      ],
    });
    this.transcript = new Transcript(chat, { empty: h("div"), onChange: () => this.#takeStock() });
  }

  /** The composer is there at once, so that no keystroke is lost while the messages load. */
  open(page, messageId, span) {
    const live = !this.customer && (handedOver?.chat.id === this.chat.id ? handedOver : liveTurnIn(this.chat.id));
    handedOver = null;
    const [bar, waiting] = [topBar(this.title), h("div.chat-body", loadingState())];
    fill(page, bar, waiting, this.composer.element);
    this.composer.setRunning(Boolean(live));
    this.#opened = this.#load({ bar, waiting, live, messageId, span });
    return this.#opened;
  }

  async #load({ bar, waiting, live, messageId, span }) {
    const { signal } = this;
    // In this order: a turn that ended between the two would otherwise be neither shown nor waited for.
    const chat = await api.getConversation(this.chat);
    await this.transcript.load(messageId);
    if (signal.aborted) return;
    this.#showDetails(chat);
    setLastOpened(chat);
    const refresh = () => Promise.all([this.#refreshDetails(), this.transcript.isLive || this.#measure()]);
    bar.append(
      this.gauge.element,
      actionsMenu(() => this.chat, refresh, signal),
    );
    waiting.replaceWith(this.transcript.element);
    if (live) this.#follow(live);
    else if (chat.running_turn) this.#watch();
    else this.#offerRetry();
    this.transcript.reveal(messageId, span);
    if (!live) this.#measure();
    const lookAgain = () => this.#lookAgain().catch(toastError);
    document.addEventListener("visibilitychange", lookAgain, { signal });
    const showName = ({ detail }) =>
      chatHref(detail) === chatHref(chat) && this.#showDetails({ ...this.chat, name: detail.name });
    api.changes.addEventListener("named", showName, { signal });
  }

  /** Another client may have written while the tab was hidden. */
  async #lookAgain() {
    if (document.hidden || this.transcript.isLive) return;
    const { message_count: before } = this.chat;
    await this.#refreshDetails();
    if (this.chat.message_count !== before) {
      await Promise.all([this.transcript.catchUp(), this.#measure()]);
      this.#renewRetry();
    }
    if (this.chat.running_turn && !this.transcript.isLive) this.#watch();
  }

  /** What was forgotten may have been in the title, or in the message that "Try again" would send. */
  async #takeStock() {
    this.#renewRetry();
    await this.#refreshDetails();
  }

  #renewRetry() {
    if (this.#offersRetry) this.composer.clearProblem();
    this.#offerRetry();
  }

  /** If the conversation ends with a turn that gave no reply. `error` is what its stream said, if this tab ran it. */
  #offerRetry(error) {
    const { turn, last, input } = this.transcript.ending ?? {};
    const reason = turn?.status === "failed" ? whyItFailed(turn) : endedEmpty(turn, last) && EMPTY_REPLY;
    const [{ role, content, withheld } = {}, ...more] = input ?? [];
    const canBeSent = role === "user" && typeof content === "string" && !withheld && !more.length;
    this.#offersRetry = Boolean(reason) && canBeSent && !this.customer;
    if (this.#offersRetry) this.composer.offerRetry(error?.message ?? reason, content);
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
    await this.#opened;
    await this.transcript.showLatest();
    if (this.#isWatching) throw new Error(STILL_RUNNING);
    const turn = new LiveTurn(this.chat, text);
    this.#follow(turn);
    this.transcript.reveal();
    await turn.started;
  }

  async #stop() {
    const turn = liveTurnIn(this.chat.id);
    // A request to stop that overtook the turn's own would find nothing running.
    if (!turn || (await turn.started.catch(() => null))) await api.stopTurn(this.chat);
  }

  async #follow(turn) {
    this.#offersRetry = false;
    turn.around = (change) => this.transcript.steadily(change);
    turn.onUsage = this.gauge.show;
    if (turn.usage) this.gauge.show(turn.usage);
    this.transcript.showLive(turn);
    this.composer.setRunning(true);
    await turn.finished;
    if (this.signal.aborted) return;
    if (!turn.record) this.transcript.endLive(turn);
    // A turn outlives its connection, so sending it again could run it twice.
    else if (turn.error?.status === 0) return this.composer.offerReconnect(turn.error, reload);
    try {
      await this.#settle(turn, { afresh: turn.forgot });
      this.#measure();
      if (turn.record) this.#offerRetry(turn.error);
    } catch (error) {
      this.composer.setRunning(false);
      if (!turn.error) this.composer.offerReconnect(error, reload);
    }
    // Its record may not say that it failed, as when the store itself did.
    if (turn.record && turn.error && !this.#offersRetry) this.composer.offerRetry(turn.error.message, turn.text);
  }

  /** Puts what was stored in the place of what was under way. */
  async #settle(live, { afresh } = {}) {
    await this.#refreshDetails();
    await this.transcript.catchUp({ afresh, replacing: live });
    this.#isWatching = false;
    // A turn may be running that this tab does not stream, such as the one that its own was refused for.
    if (this.chat.running_turn) this.#watch();
    else this.composer.setRunning(false);
  }

  /** Follows a turn that another tab or client started, or that began before a reload. */
  async #watch() {
    const words = h("span");
    const onReach = (reached) => fill(words, reached ? "A reply is being written…" : "Waiting for the server…");
    const live = { element: h("div.typing.hint", spinner(), onReach(true)), covers: () => false };
    this.#isWatching = true;
    this.transcript.showLive(live);
    // What the owner sends goes elsewhere, so a customer's turn does not hold it up.
    this.composer.setRunning(!this.customer);
    try {
      if (!(await api.untilIdle(this.chat, { signal: this.signal, onReach }))) return;
      await this.#settle(live);
      this.#renewRetry();
      api.announceChange();
      api.watchForName(this.chat);
      this.#measure();
    } catch (error) {
      this.#isWatching = false;
      this.transcript.endLive(live);
      this.composer.offerReconnect(error, reload);
    }
  }

  async #compact() {
    if (this.#isWatching || (!this.customer && liveTurnIn(this.chat.id))) return toast(STILL_RUNNING);
    await this.transcript.showLatest();
    const live = { element: compactingMarker(), covers: () => false };
    this.transcript.showLive(live);
    try {
      const { summary_id } = await api.compactConversation(this.chat);
      toast(summary_id ? "The earlier messages are summarised." : "There is nothing to summarise yet.");
      await this.transcript.catchUp({ replacing: live });
    } catch (error) {
      const again = () => this.#compact().catch(toastError);
      this.composer.offerRetry(`No summary was written. ${error.message}`, again);
    } finally {
      this.transcript.endLive(live);
    }
    await this.#measure();
  }
}
