// Starts the console: signs in if it must, then shows the frame.

import { credentials, setToken, token } from "./api/http.js";
import { openSession, session, signInWithToken } from "./api/session.js";
import { fill, h } from "./lib/dom.js";
import { restart, rewrite } from "./lib/router.js";
import { watchSaved } from "./lib/saved.js";
import { showShell } from "./shell/shell.js";
import { signInPage } from "./shell/sign-in.js";
import { closeDialogs } from "./ui/dialog.js";
import { errorState, loadingState } from "./ui/states.js";
import { currentTheme, setTheme } from "./ui/theme.js";

const app = document.getElementById("app");
let shown = new AbortController();

function replaceScreen() {
  shown.abort();
  shown = new AbortController();
  closeDialogs();
  return shown.signal;
}

function showSignIn(problem) {
  replaceScreen();
  fill(app, signInPage(start, problem)).querySelector("input").focus();
}

async function start() {
  const signal = replaceScreen();
  fill(app, h("main.sign-in", loadingState()));
  const linked = location.hash.match(/^#token=(.+)/)?.[1];
  try {
    if (linked) {
      rewrite(location.pathname);
      await signInWithToken(linked);
    }
    if (!token()) return showSignIn();
    const earlier = session.caller;
    await openSession();
    // A fresh page, so that no draft or reply of one caller is left for the next.
    if (earlier && earlier !== session.caller) return restart();
    if (!signal.aborted) showShell(app, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (linked) showSignIn(error);
    else fill(app, h("main.sign-in", errorState(error, start)));
  }
}

credentials.addEventListener("refused", (event) => {
  setToken(null);
  showSignIn(event.detail);
});
addEventListener("hashchange", () => location.hash.startsWith("#token=") && start());
// Otherwise this tab would show one caller's data and write as another.
watchSaved("token", start);

setTheme(currentTheme());
start();
