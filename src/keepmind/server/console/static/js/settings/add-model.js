// How to leave memory-only mode.

import { h } from "../lib/dom.js";
import { showDialog } from "../ui/dialog.js";

const EXAMPLES = [
  ["On this machine, with Ollama", 'name = "ollama:llama3.2"'],
  ["With OpenAI or Anthropic", '# Or "anthropic:MODEL"\nname = "openai:MODEL"\napi_key = "…"'],
  ["With any OpenAI-compatible server", 'name = "openai-compatible:MODEL"\nbase_url = "http://localhost:8080/v1"'],
];

export function showHowToAddModel() {
  showDialog(
    "Add a model",
    [
      h(
        "p.muted",
        "Without a model, “remember …”, “forget …” and “what do you remember” work, and other questions are answered with what a search finds.",
      ),
      h(
        "p",
        "For real replies, put one of these in ",
        h("code", "keepmind.toml"),
        " in the folder where the server starts. Then start it again, and reload this page.",
      ),
      EXAMPLES.map(([title, lines]) => h("div.stack.tight", h("h3", title), h("pre", `[model]\n${lines}`))),
    ],
    { wide: false },
  );
}
