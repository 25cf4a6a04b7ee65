// Each way in, as steps to copy. A step is [its name, what to do with it, its text].

import { agentLoops, frameworks, plainPython, throughBaseUrl } from "./programs.js";

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

const tokenStep = ({ token }) => ["the token’s line", "Put the token in your shell.", `export KEEPMIND_TOKEN=${token}`];

function python(needs, program) {
  return (place) => [
    tokenStep(place),
    ["the program", `Run this there. It needs ${needs}.`, program(JSON.stringify(place.url))],
  ];
}

function baseUrl(place) {
  const url = `${place.url}/api`;
  return [
    ["the base URL", "Give any OpenAI client this base URL, the token as its key, and “default” as the model.", url],
    tokenStep(place),
    ["the program", "For example, with the package openai:", throughBaseUrl(JSON.stringify(url))],
  ];
}

function mcp({ url, token }) {
  const keepmind = { type: "http", url: `${url}/api/mcp`, headers: { Authorization: `Bearer ${token}` } };
  const help = "Add this to the settings of a client that speaks MCP over HTTP. It gets the memory tools.";
  return [["the settings", help, JSON.stringify({ mcpServers: { keepmind } }, null, 2)]];
}

function codingAgent(agent, overHttp, afterwards) {
  return (place) => {
    const { kind, location } = place.storage;
    // The server tells no part of a PostgreSQL URL that signs in.
    const [db, dbHelp] =
      kind === "sqlite" ? [quoted(location), ""] : ['"$KEEPMIND_DB"', " First set KEEPMIND_DB to the database’s URL."];
    const help = `On the server’s machine, this gives it briefings and the memory tools, and keeps its sessions. It needs no token.${dbHelp} If the server has a keepmind.toml, add --config with its path.`;
    const [name, , line] = tokenStep(place);
    return [
      ["the install command", help, `keepmind install ${agent} --db ${db} --caller=${quoted(place.caller)}`],
      [name, "Or, on any other machine, give it the memory tools alone. Put the token in your shell.", line],
      ["the MCP command", afterwards, overHttp(quoted(`${place.url}/api/mcp`))],
    ];
  };
}

const KEY = "and a key in OPENAI_API_KEY";

/** By group. `steps` takes the server's `url` and `storage`, a `token` and its `caller`. Most need full access. */
export const WAYS = {
  "Your own program": [
    { name: "Python", steps: python("keepmind", plainPython) },
    { name: "A base URL", steps: baseUrl, onlyChats: true },
    { name: "MCP", steps: mcp },
  ],
  "A framework": [
    { name: "LangChain", steps: python(`keepmind[langchain], langchain-openai ${KEY}`, frameworks.langchain) },
    { name: "openai-agents", steps: python(`keepmind[openai-agents] ${KEY}`, frameworks.openaiAgents) },
    { name: "pydantic-ai", steps: python(`keepmind[pydantic-ai], openai ${KEY}`, frameworks.pydanticAi) },
    { name: "OpenAI SDK", steps: python(`keepmind, openai ${KEY}`, agentLoops.openai) },
    {
      name: "Anthropic SDK",
      steps: python("keepmind, anthropic and a key in ANTHROPIC_API_KEY", agentLoops.anthropic),
    },
  ],
  "A coding agent": [
    {
      name: "Claude Code",
      steps: codingAgent(
        "claude-code",
        (url) =>
          `claude mcp add --scope user --transport http keepmind ${url} --header "Authorization: Bearer $KEEPMIND_TOKEN"`,
        "Then run this there.",
      ),
    },
    {
      name: "Codex",
      steps: codingAgent(
        "codex",
        (url) => `codex mcp add keepmind --url ${url} --bearer-token-env-var KEEPMIND_TOKEN`,
        "Then run this there. Codex reads the token from the shell each time it starts.",
      ),
    },
  ],
};
