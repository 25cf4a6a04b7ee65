// The owner's view of bearer tokens.

import { call, token } from "./http.js";

export const listTokens = async () => (await call("GET", "tokens")).data;
export const issueToken = (json) => call("POST", "tokens", { json });
export const revokeToken = ({ id }) => call("DELETE", `tokens/${encodeURIComponent(id)}`);

/** Whether this browser is signed in with it. A token is a JWT, whose claims hold its id. */
export const isInUse = ({ id }) =>
  atob(token().split(".")[1].replaceAll("-", "+").replaceAll("_", "/")).includes(`"${id}"`);
