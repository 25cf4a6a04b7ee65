// The server words its errors for programmers and terminals. This puts them into a person's words, with a way on.

const TRY_AGAIN = "Try again in a moment.";
const FIELDS = { input: "message", content: "text", q: "search", query: "search", expires_at: "expiry date" };

/** Each rule is a pattern in the server's sentence, and what stands in its place. */
const RULES = [
  [
    /^(?:There is|This conversation has) no (\w+) with the id .*/s,
    "That $1 is not there any more. It may have been removed elsewhere. Reload the page to see what is there now.",
  ],
  [
    /^The fact has changed: it is at revision .*/s,
    "That fact was changed elsewhere in the meantime, so nothing was done. Look at it as it is now, and try again.",
  ],
  [/^There is no such route\.$/, "The server does not know this request. If it was upgraded, reload the page."],
  [/^Too many requests: .*/s, `The server has had too many requests from you. ${TRY_AGAIN}`],
  [/^The server failed unexpectedly\./, "Something went wrong in the server. You can try again."],
  [/^(Memory is turned off) for this caller(, so .*)\. Turn it on first\.$/, "$1$2. Turn it on in Settings."],
  [
    /^(\S+ cannot be reached): .*/s,
    "$1. Check the address, and that the server there is running and can be reached from this one.",
  ],
  [/^The model (\S+) answered 404\b/, "Check the model’s name and address in the server’s settings. $1 was not found"],
  [/^The model (\S+) answered 429\b/, "The provider of $1 has had too many requests, or your quota there is used up"],
  [/^The model (\S+) answered 5\d\d\b/, "The model $1 failed on its provider’s side"],
  [/^The model (\S+) answered \d+/, "The provider of $1 refused the request"],
  [/ refused the key \(\d+\)\./, " refused the key. Check the model’s key in the server’s settings."],
  [/ refused the token \(\d+\).*/s, " refused the token. It may be mistyped, expired or revoked. Get a new one there."],
  [/^recall\.encoder is none, .*/, "The encoder is turned off, so search goes by keywords alone."],
  [
    /^The input cannot fit: it needs about ([\d,]+) tokens.*?, and the budget is ([\d,]+)\./s,
    "That is too long for the model. With instructions, tools and pinned facts it takes about $1 tokens, and $2 fit.",
  ],
  [/ raise max_tokens \(the setting (\S+)\)/, " raise the setting $1"],
  [/\[(?:Errno|WinError) -?\d+\] /g, ""],
  [/ \(\w+(?:Error|Exception)\)/g, ""],
  [/ holds a NUL character,/, " holds an invisible control character,"],
  [/ holds the control character .*; it must be one line\.$/, " must be one line, with no tab or line break."],
  [/See them with `keepmind suggestions`/, "See them under Suggestions"],
  [/`(keepmind [^`]*)`/g, "“$1”"],
  [/`(\w+)` extra/g, "“$1” extra"],
];

/** For any sentence of the server's that a person is shown: an error, a notice, or why a turn failed. */
export const plainWords = (text) => RULES.reduce((words, rule) => words.replace(...rule), text);

/** `error` is the API's. A proxy in front of the server sends none. */
export function explain(status, error) {
  if (typeof error?.message === "string") return plainWords(withFieldNamed(error));
  if (status === 413) return "That is too large for the proxy in front of the server. Send less at once.";
  return `The server, or a proxy in front of it, gave no usable answer. ${TRY_AGAIN}`;
}

/** "messages[2].content is empty" becomes "The text of message 3 is empty". A setting keeps its name. */
function withFieldNamed({ message, param }) {
  const [, index, field] = param?.match(/^(?:messages\[(\d+)\]\.)?([a-z_]+)$/) ?? [];
  if (!field || !message.startsWith(`${param} `)) return message;
  const place = index ? ` of message ${Number(index) + 1}` : "";
  return `The ${FIELDS[field] ?? field.replaceAll("_", " ")}${place}${message.slice(param.length)}`;
}
