// The records of a conversation's turns, read from the newest back only as far as the loaded messages reach.

import { listTurns } from "../api/conversations.js";

export class TurnRecords {
  #known = new Map();
  #oldest = null;
  #hasOlder = true;

  constructor(chat) {
    this.chat = chat;
  }

  get(id) {
    return this.#known.get(id);
  }

  /** `newest` says that the messages may be of turns that began or ended since the last call. */
  async include(messages, { newest }) {
    const lacking = () => messages.some(({ turn_id }) => turn_id && !this.#known.has(turn_id));
    if (newest) [this.#oldest, this.#hasOlder] = [null, true];
    if (newest && messages.some((message) => message.turn_id)) await this.#readMore(50);
    for (let limit = 100; this.#hasOlder && lacking(); limit = 1000) await this.#readMore(limit);
  }

  async #readMore(limit) {
    const page = await listTurns(this.chat, { before: this.#oldest, limit });
    for (const turn of page.data) this.#known.set(turn.id, turn);
    [this.#oldest, this.#hasOlder] = [page.last_id, page.has_more];
  }
}
