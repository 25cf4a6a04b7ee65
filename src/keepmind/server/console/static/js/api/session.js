// Who is signed in, and what the server lets them do.

import { call, failure, setToken } from "./http.js";

/** `settings` is null for a caller who may only chat. */
export const session = {
  caller: null,
  owner: false,
  fullAccess: false,
  memoryOnly: false,
  remembers: true,
  models: [],
  settings: null,
};

/** The name of the caller that a conversation or fact belongs to, unless it is one's own. */
export const otherCaller = ({ caller }) => (caller && caller !== session.caller ? caller : undefined);

export async function openSession() {
  const { caller, owner, access, memory_only: memoryOnly, memory_enabled: remembers, models } = await call("GET", "me");
  const fullAccess = access === "full";
  const settings = fullAccess ? await call("GET", "settings") : null;
  Object.assign(session, { caller, owner, fullAccess, memoryOnly, remembers, models, settings });
}

export async function signInWithToken(text) {
  // People paste the whole link, or a header's value, as readily as the token.
  const bearer = text.replace(/^.*(?:#token=|Bearer\s)/is, "").replace(/[\s"']/g, "");
  if (!/^[\w.-]+$/.test(bearer)) throw failure("That is not a token. Paste all that “keepmind token” printed.");
  await call("GET", "me", { bearer });
  setToken(bearer);
}

export const walletIsOn = async () => (await call("GET", "auth/methods")).wallet;

export async function signInWithWallet(wallet) {
  const [address] = await wallet.request({ method: "eth_requestAccounts" });
  const chainId = Number(await wallet.request({ method: "eth_chainId" }));
  const { message } = await call("GET", "auth/challenge", { query: { address, chainId } });
  const hex = Array.from(new TextEncoder().encode(message), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const signature = await wallet.request({ method: "personal_sign", params: [`0x${hex}`, address] });
  setToken((await call("POST", "auth/verify", { json: { address, signature, message } })).token);
}
