// The Python programs that Connect offers. Each takes the server's address as a string literal.
// People run them on their real memory, so none states anything that would be kept as a fact about them.

const HELLO = '"What do you know about me?"';

/** `body` runs with the caller as `me`. */
const connected = (imports, body) => (url) =>
  `import os

import keepmind
${imports.map((line) => `${line}\n`).join("")}
with keepmind.connect(${url}, os.environ["KEEPMIND_TOKEN"]) as me:
${body.trim().replace(/^(?=.)/gm, "    ")}
`;

export const plainPython = connected(
  [],
  `
request = ${HELLO}
print(me.briefing(request).text)  # For your prompt. Empty until there is something to tell.
me.conversations.open().append([{"role": "user", "content": request}])
print("Connected as", me.name)`,
);

export const throughBaseUrl = (url) => `import os

from openai import OpenAI

with OpenAI(base_url=${url}, api_key=os.environ["KEEPMIND_TOKEN"]) as client:
    messages = [{"role": "user", "content": "What do you remember?"}]
    completion = client.chat.completions.create(model="default", messages=messages)
    print(completion.choices[0].message.content)
`;

export const frameworks = {
  langchain: connected(
    ["from langchain.agents import create_agent", "from keepmind.integrations.langchain import KeepmindMiddleware"],
    `
agent = create_agent("openai:gpt-4.1", middleware=[KeepmindMiddleware(me)])
result = agent.invoke({"messages": ${HELLO}})
print(result["messages"][-1].text)`,
  ),
  openaiAgents: connected(
    [
      "from agents import Agent, Runner",
      "from keepmind.integrations.openai_agents import KeepmindSession, memory_tools",
    ],
    `
agent = Agent(name="Helper", model="gpt-4.1", tools=memory_tools())
session = KeepmindSession(me.conversations.open())
request = ${HELLO}
result = Runner.run_sync(agent, request, session=session, run_config=session.run_config())
print(result.final_output)`,
  ),
  pydanticAi: connected(
    ["from pydantic_ai import Agent", "from keepmind.integrations.pydantic_ai import KeepmindMemory"],
    `
agent = Agent("openai:gpt-4.1", capabilities=[KeepmindMemory(me)])
print(agent.run_sync(${HELLO}).output)`,
  ),
};

const loop = (sdk, client, ask) =>
  connected(
    [`from ${sdk} import ${client}`],
    `
chat = me.conversations.open()
request = ${HELLO}
history = [{"role": "user", "content": request}]
recorded = chat.record(history)
briefing = chat.briefing(request, before=recorded.first_id).text
with ${client}() as client:
${ask.trim().replace(/^/gm, "    ")}
print(chat.record(history)[-1].text)`,
  );

export const agentLoops = {
  openai: loop(
    "openai",
    "OpenAI",
    `
messages = [{"role": "system", "content": f"Be helpful.\\n\\n{briefing}"}, *recorded.history]
completion = client.chat.completions.create(model="gpt-4.1", messages=messages)
history.append(completion.choices[0].message)`,
  ),
  anthropic: loop(
    "anthropic",
    "Anthropic",
    `
reply = client.messages.create(
    model="claude-opus-4-6",
    max_tokens=1000,
    system=f"Be helpful.\\n\\n{briefing}",
    messages=recorded.history,
)
history.append({"role": "assistant", "content": reply.content})`,
  ),
};
