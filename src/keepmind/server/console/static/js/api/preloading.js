// Preloading that can be tried again: if an answer is lost, the next try stores nothing twice.

import { createConversation, getConversation, listMessages, preloadMessages } from "./conversations.js";

const LOOK_BACK = 1000;

/** The last try that got no answer: { chat, messages, timestamp }. */
let unanswered = null;

/** Give the same `id` to each try. */
export function createOnce(id, name) {
  return createConversation({ id, name }).catch(async (error) => {
    // If the id is unknown, the conflict is about the name.
    const made = error.code === "conflict" && (await getConversation({ id }).catch(() => null));
    if (!made) throw error;
    return made;
  });
}

/** Resolves to the messages that are stored. They are those of the last try, if that had gone through after all. */
export async function preloadOnce(chat, messages) {
  const earlier = unanswered?.chat.id === chat.id && unanswered.chat.caller === chat.caller ? unanswered : null;
  if (earlier && (await hasArrived(earlier))) {
    unanswered = null;
    return earlier.messages;
  }
  // Messages with one timestamp are stored in the order given. By it the server also knows a try that is still on its way.
  const timestamp = earlier?.timestamp ?? new Date().toISOString();
  unanswered = { chat, messages, timestamp };
  await preloadMessages(
    chat,
    messages.map((message) => ({ ...message, timestamp })),
  );
  unanswered = null;
  return messages;
}

async function hasArrived({ chat, timestamp }) {
  const { data } = await listMessages(chat, { limit: LOOK_BACK });
  return data.some((message) => message.preloaded && Date.parse(message.timestamp) === Date.parse(timestamp));
}
