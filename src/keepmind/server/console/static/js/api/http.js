// Requests to the public API, which lies beside the page.

import { save, saved } from "../lib/saved.js";
import { explain } from "../lib/wording.js";

const LONGEST_WAIT_SECONDS = 3;
const MOST_TRIES = 6;

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class ApiError extends Error {
  constructor(status, body) {
    super(explain(status, body?.error));
    this.status = status;
    this.code = body?.error?.code;
    this.body = body;
  }

  /** No answer came, or only that of a proxy in front of the server. */
  get isOutage() {
    return this.status === 0 || (this.status >= 500 && !this.body?.error);
  }
}

export const UNREACHABLE = "The server cannot be reached. Check that it is running, and try again.";
export const failure = (message) => new ApiError(0, { error: { message } });
export const token = () => saved("token");
export const setToken = (value) => save("token", value);

/** Fires "refused" when the server no longer takes the token. */
export const credentials = new EventTarget();

/** Fires "back" when the server answers again after a request failed to reach it. */
export const connection = new EventTarget();
let isAway = false;

/** `json` is sent as JSON, `body` as it is. A refusal is thrown as an ApiError. */
export async function send(method, path, options = {}) {
  const { query = {}, json, body, headers, bearer, tries = 1 } = options;
  const url = new URL(`api/${path}`, location.href);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const sent = bearer ?? token();
  const response = await fetch(url, {
    method,
    cache: "no-store",
    body: json ? JSON.stringify(json) : body,
    headers: {
      ...(sent && { Authorization: `Bearer ${sent}` }),
      ...(json && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch(() => {
    isAway = true;
    throw failure(UNREACHABLE);
  });
  if (response.ok) {
    const wasAway = isAway;
    isAway = false;
    if (wasAway) connection.dispatchEvent(new Event("back"));
    return response;
  }
  // A page makes a few requests at once, which a low rate limit may find too many.
  const wait = response.status === 429 && Number(response.headers.get("Retry-After"));
  if (wait && wait <= LONGEST_WAIT_SECONDS && tries < MOST_TRIES) {
    await pause(wait * 1000);
    return send(method, path, { ...options, tries: tries + 1 });
  }
  const error = new ApiError(response.status, await response.json().catch(() => null));
  isAway ||= error.isOutage;
  if (error.status === 401 && !bearer && sent && sent === token()) {
    credentials.dispatchEvent(new CustomEvent("refused", { detail: error }));
  }
  throw error;
}

export async function call(method, path, options) {
  const response = await send(method, path, options);
  if (response.status === 204) return null;
  return response.json().catch(() => {
    throw new ApiError(0, null);
  });
}

/** The lines of a streamed answer, as they arrive. */
export async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => {
      throw failure("The connection to the server was lost.");
    });
    if (done) break;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield* lines;
  }
  if (rest) yield rest;
}
