// The address and the token of a remote, for the dialogs that ask for them.

import { field, input } from "../ui/controls.js";

export function remoteFields(known = "") {
  const address = input({ value: known, required: true, inputmode: "url", spellcheck: "false", autocapitalize: "off" });
  const token = input({ type: "password" });
  const kinds = known.startsWith("postgres")
    ? "Put the database’s password back into it."
    : "Another keepmind server, or a PostgreSQL URL.";
  return {
    address,
    fields: [
      field("Address", address, kinds),
      field("Token", token, "A token of that server; a database needs none. It is never shown again."),
    ],
    values: () => ({ remote: address.value.trim(), token: token.value.trim() || null }),
  };
}
