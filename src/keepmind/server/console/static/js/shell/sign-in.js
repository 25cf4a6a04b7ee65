// The page for someone without a token.

import { signInWithToken, signInWithWallet, walletIsOn } from "../api/session.js";
import { fill, h } from "../lib/dom.js";
import { button, field, input, whileBusy } from "../ui/controls.js";
import { brand, notice } from "../ui/parts.js";

export function signInPage(onSignedIn, earlierProblem) {
  document.title = "Sign in · keepmind";
  const problem = h("div");
  const report = (error) => fill(problem, notice("bad", error.message));
  if (earlierProblem) report(earlierProblem);

  const pasted = input({ type: "password", required: true, spellcheck: "false" });
  const submit = button("Sign in", null, { kind: "primary" });
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, () => signInWithToken(pasted.value).then(onSignedIn), report);
  };

  const useWallet = async () => {
    if (!globalThis.ethereum)
      return report(new Error("No wallet was found in this browser. Install one, or paste a token."));
    await signInWithWallet(globalThis.ethereum).then(onSignedIn, report);
  };
  const wallet = h("div.stack");
  const offerWallet = () =>
    fill(wallet, h("div.divider", "or"), button("Sign in with a wallet", useWallet, { symbol: "wallet" }));
  walletIsOn().then((isOn) => isOn && offerWallet(), report);

  const hint = ["The owner makes one with ", h("code", "keepmind token NAME"), "."];
  return h(
    "main.sign-in",
    h(
      "div.panel.stack",
      brand(),
      h(
        "div.stack.tight",
        h("h1", "Sign in"),
        h("p.muted", "If this is your server, open the link that it printed when it started."),
      ),
      h("form.stack", { onsubmit }, field("Token", pasted, hint), problem, submit),
      wallet,
    ),
  );
}
