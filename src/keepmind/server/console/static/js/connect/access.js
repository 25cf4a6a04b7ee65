// What a token may do on this server.

import { session } from "../api/session.js";

/** The server's settings can hold a token to chat access, whatever it was issued with. */
export function onlyChats({ caller, access, channel }) {
  const { caller_access: othersAccess, chat_channels: chatChannels } = session.settings.server;
  return access === "chat" || chatChannels.includes(channel) || (othersAccess === "chat" && caller !== "owner");
}
