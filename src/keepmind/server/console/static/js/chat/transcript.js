// A window on a conversation's messages that grows as one scrolls, so that its length never matters.

import { announceChange, listMessages, listSummaries } from "../api/conversations.js";
import { fill, h, keepingFocus, reconcile } from "../lib/dom.js";
import { button } from "../ui/controls.js";
import { spinner } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { summaryMarker } from "./markers.js";
import { block, grouped, textIn } from "./message.js";
import { markSpans } from "./spans.js";
import { TurnRecords } from "./turn-records.js";

const NEAR_EDGE = 600;
const AT_END = 60;

export class Transcript {
  messages = [];
  summaries = [];
  hasOlder = false;
  hasNewer = false;
  #drawn = new Map();
  #live = null;
  #work = Promise.resolve();
  #paging = false;
  #wasAtEnd = false;

  /**
   * `empty` is shown when there are no messages. With `archive`, the messages are that archive's.
   * `onChange` is called when the reader has forgotten or readmitted something.
   */
  constructor(chat, { empty, archive, onChange }) {
    Object.assign(this, { chat, empty, archive, onChange, turns: new TurnRecords(chat) });
    this.blocks = h("div.blocks");
    this.olderEdge = h("div.edge");
    this.newerEdge = h("div.edge", { hidden: true });
    const goToLatest = () => {
      this.scroller.focus();
      return this.showLatest();
    };
    this.toLatest = button("Latest", goToLatest, { kind: "to-latest", symbol: "down", hidden: true });
    const column = h("div.column", this.olderEdge, this.blocks, this.newerEdge);
    this.scroller = h(
      "div.scroller",
      { role: "region", "aria-label": "Transcript", tabindex: 0, onscroll: () => this.#scrolled() },
      column,
    );
    this.element = h("div.chat-body", this.scroller, this.toLatest);
    // A growing composer or a phone's keyboard takes room from below, which would hide the newest message.
    new ResizeObserver(() => this.#wasAtEnd && this.messages.length && this.#toEnd()).observe(this.scroller);
  }

  get isLive() {
    return this.#live !== null;
  }

  get atEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.scroller;
    return !this.hasNewer && scrollHeight - scrollTop - clientHeight < AT_END;
  }

  /** Loads the newest messages, or those around one. Call `reveal` once the element is in the page. */
  async load(messageId) {
    const [page, summaries] = await Promise.all([
      this.#page({ around: messageId }),
      listSummaries(this.chat, this.archive),
    ]);
    if (messageId && !this.archive && page.data[0]?.archive_id) {
      toast("That message has been cleared. You can read it under Archives.");
      return this.load();
    }
    Object.assign(this, { messages: page.data, summaries, hasOlder: page.has_older, hasNewer: page.has_newer });
  }

  /** The turn that the conversation ends with, its last message and its input, if those are loaded. */
  get ending() {
    const last = !this.hasNewer && this.messages.at(-1);
    const turn = last && this.turns.get(last.turn_id);
    if (!turn) return null;
    return { turn, last, input: this.messages.filter((message) => turn.input_ids.includes(message.id)) };
  }

  /** Shows the end, or a message, or the `span` of that message's text. */
  reveal(messageId, span) {
    this.#draw();
    const found = messageId && this.#elementOf(messageId);
    if (found) {
      found.classList.add("found");
      found.tabIndex = -1;
      found.focus({ preventScroll: true });
      const shown = (span && this.#markPassage(found, messageId, span)) || found;
      shown.scrollIntoView({ block: shown.offsetHeight < this.scroller.clientHeight ? "center" : "start" });
    } else if (this.messages.length || this.#live) {
      this.#toEnd();
    }
    this.#scrolled();
  }

  /** Returns where the passage begins, unless it is the whole message. */
  #markPassage(part, messageId, span) {
    const { text } = this.messages.find((message) => message.id === messageId);
    if (part.matches(".tool")) part.open = true;
    if (span[1] - span[0] >= Array.from(text.trim()).length || !textIn(part)) return null;
    return markSpans(textIn(part), text, [span], () => h("mark"))[0];
  }

  /** Reads the messages around one again, and drops the rest, since forgetting may have changed any of them. */
  async #reread(messageId) {
    const erased = (error) => (error.status === 404 ? this.load() : Promise.reject(error));
    await this.#inOrder(() => this.load(messageId).catch(erased));
    this.steadily(() => this.#draw());
    announceChange();
    await this.onChange?.();
  }

  showLatest() {
    return this.#inOrder(async () => {
      if (this.hasNewer) await this.load();
      this.reveal();
    });
  }

  /**
   * Reads the newest messages again. `afresh` drops the older ones, whose tool calls may have been forgotten.
   * `replacing` is what `showLive` was given, which stays if they cannot be read.
   */
  catchUp({ afresh = false, replacing } = {}) {
    return this.#inOrder(async () => {
      if (!this.hasNewer) {
        const [page, summaries] = await Promise.all([this.#page({}), listSummaries(this.chat, this.archive)]);
        const joinAt = afresh ? -1 : this.messages.findIndex((message) => message.id === page.first_id);
        if (joinAt < 0) this.hasOlder = page.has_older;
        this.messages = [...this.messages.slice(0, Math.max(joinAt, 0)), ...page.data];
        this.summaries = summaries;
      }
      this.endLive(replacing);
    });
  }

  endLive(live) {
    this.showLive(this.#live === live ? null : this.#live);
  }

  /** Ends the transcript with something under way: its `element`, in place of the messages that it `covers`. */
  showLive(live) {
    this.#live = live;
    this.steadily(() => this.#draw());
  }

  /** Makes a change without moving what is being read. A reader at the end stays at the end. */
  steadily(change, { follow = this.atEnd } = {}) {
    const top = this.scroller.getBoundingClientRect().top;
    const anchor =
      !follow &&
      [...this.blocks.querySelectorAll("[data-message]")].find((each) => each.getBoundingClientRect().bottom > top);
    const before = anchor && anchor.getBoundingClientRect().top;
    keepingFocus(this.scroller, change);
    const now = anchor && (anchor.isConnected ? anchor : this.#elementOf(anchor.dataset.message));
    if (follow) this.#toEnd();
    else if (now) this.scroller.scrollTop += now.getBoundingClientRect().top - before;
    this.#scrolled();
  }

  #toEnd() {
    this.scroller.scrollTop = this.scroller.scrollHeight;
  }

  #elementOf(messageId) {
    return this.blocks.querySelector(`[data-message="${CSS.escape(messageId)}"]`);
  }

  #inOrder(work) {
    const result = this.#work.then(work);
    this.#work = result.catch(() => {});
    return result;
  }

  async #page(where) {
    const page = await listMessages(this.chat, { ...where, archive: this.archive });
    await this.turns.include(page.data, { newest: !page.has_newer });
    return page;
  }

  #scrolled() {
    const { scrollHeight, scrollTop, clientHeight } = this.scroller;
    if (!clientHeight) return;
    this.#wasAtEnd = this.atEnd;
    const below = scrollHeight - scrollTop - clientHeight;
    this.toLatest.hidden = !this.hasNewer && (below < NEAR_EDGE || !this.messages.length);
    if (this.#paging) return;
    if (this.hasOlder && scrollTop < NEAR_EDGE) this.#extend(this.olderEdge, () => this.#loadOlder());
    else if (this.hasNewer && below < NEAR_EDGE) this.#extend(this.newerEdge, () => this.#loadNewer());
  }

  async #extend(edge, load) {
    this.#paging = true;
    keepingFocus(this.scroller, () => fill(edge, spinner()));
    try {
      await this.#inOrder(load);
    } catch (error) {
      fill(
        edge,
        h("span.hint", { role: "alert" }, error.message),
        button("Try again", () => this.#extend(edge, load), { kind: "small" }),
      );
      return;
    }
    fill(edge);
    this.#paging = false;
    this.steadily(() => this.#draw(), { follow: false });
  }

  async #loadOlder() {
    if (!this.hasOlder) return;
    const page = await this.#page({ before: this.messages[0].id });
    this.messages = [...page.data, ...this.messages];
    this.hasOlder = page.has_older;
  }

  async #loadNewer() {
    if (!this.hasNewer) return;
    const page = await this.#page({ after: this.messages.at(-1).id });
    this.messages = [...this.messages, ...page.data];
    this.hasNewer = page.has_newer;
  }

  #draw() {
    const live = !this.hasNewer && this.#live;
    const groups = grouped(this.messages.filter((message) => !(live && live.covers(message))));
    const drawn = new Map();
    const once = (value, draw) => {
      const key = JSON.stringify(value);
      drawn.set(key, this.#drawn.get(key) ?? draw());
      return drawn.get(key);
    };
    const nodes = groups.flatMap((group, index) => {
      const [first, last, next] = [group[0], group.at(-1), groups[index + 1]?.[0]];
      const turn = next?.turn_id === last.turn_id ? undefined : this.turns.get(last.turn_id);
      const endsHere = ({ through }) => through >= first.position && through < (next?.position ?? last.position + 1);
      const summary = this.summaries.findLast(endsHere);
      return [
        once([group, turn], () => block(this.chat, group, turn, (id) => this.#reread(id))),
        summary && once(summary, () => summaryMarker(summary)),
      ];
    });
    this.#drawn = drawn;
    const shown = [...nodes, live && live.element].filter(Boolean);
    reconcile(this.blocks, shown.length ? shown : [this.empty]);
    this.olderEdge.hidden = !this.hasOlder;
    this.newerEdge.hidden = !this.hasNewer;
  }
}
