// The memory tools and the owner's switches for them.

import { call } from "./http.js";

export const listTools = async () => (await call("GET", "tools")).data;
export const switchTool = (name, enabled, channel) =>
  call("PUT", `tools/${encodeURIComponent(name)}`, { json: { enabled, channel } });
