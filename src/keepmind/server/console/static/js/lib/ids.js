// Ids that the browser chooses, so that a request which is sent again names the same thing.

export function newConversationId() {
  const parts = Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16).padStart(8, "0"));
  return `conv_${parts.join("")}`;
}
