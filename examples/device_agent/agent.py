"""An agent that remembers how you like the heating, and sets it over MQTT: `python agent.py [PORT]`.

It needs `paho-mqtt`, a broker, `thermostat.py`, and a model in keepmind's settings. See docs/tools.md.
"""

import json
import queue
import sys
import uuid

import paho.mqtt.client as mqtt

from keepmind import Agent, Memory
from keepmind.agent import tool

COMMANDS = "home/thermostat/command"
STATE = "home/thermostat/state"
INSTRUCTIONS = "You look after the heating of one home. Use what you remember of how its people like it."


def ask_thermostat(port: int, **command: float) -> dict[str, float]:
    """Send one command, and wait for the state that answers it."""
    request = uuid.uuid4().hex
    answers: queue.Queue[bytes] = queue.Queue()
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_connect = lambda client, *_: client.subscribe(STATE, qos=1)
    client.on_subscribe = lambda client, *_: client.publish(COMMANDS, json.dumps({"request": request, **command}), 1)
    client.on_message = lambda client, _, message: request.encode() in message.payload and answers.put(message.payload)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        state = json.loads(answers.get(timeout=10))
    except queue.Empty:
        raise TimeoutError("The thermostat does not answer.") from None
    finally:
        client.disconnect()
        client.loop_stop()
    if "error" in state:
        raise ValueError(state["error"])
    return {"temperature": state["temperature"], "target": state["target"]}


def device_agent(memory: Memory, port: int = 1883) -> Agent:
    def read_thermostat() -> dict[str, float]:
        """Read the room's temperature and the thermostat's target, in °C."""
        return ask_thermostat(port)

    def set_thermostat(target: float) -> str:
        """Set the temperature that the heating aims for.

        Args:
            target: Degrees Celsius.
        """
        return f"The target is now {ask_thermostat(port, target=target)['target']:g} °C."

    return Agent(memory, tools=[tool(read_thermostat, live=True), set_thermostat], instructions=INSTRUCTIONS)


def main() -> None:
    with Memory() as memory:
        agent = device_agent(memory, *map(int, sys.argv[1:]))
        chat = memory.caller("owner").conversations.open("heating")
        print("Say something, such as: how warm is it? Ctrl-D ends.", flush=True)
        for line in filter(str.strip, sys.stdin):
            reply = agent.run(chat, line.strip())
            for call in reply.tool_calls:
                print(f"  {call.name}({call.arguments}) -> {call.result}")
            print(reply.text, flush=True)


if __name__ == "__main__":
    main()
