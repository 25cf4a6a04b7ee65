// How to get a first channel.

import { h } from "../lib/dom.js";
import { showDialog } from "../ui/dialog.js";

const EXAMPLE = '[tools.channels]\nvoice = ["search_facts"]\nweb = ["search_facts", "remember_fact"]';

export function showHowToAddChannel() {
  const steps = [
    h("p.muted", "A channel is a way in, such as a speaker or a website, with its own list of tools."),
    h("p", "Name each one in ", h("code", "keepmind.toml"), ", with the tools that it may use:"),
    h("pre", EXAMPLE),
    h(
      "p",
      "Start the server again, and reload this page. Each memory tool then has a switch for each channel, and a token can be held to one.",
    ),
  ];
  showDialog("Add a channel", steps, { wide: false });
}
