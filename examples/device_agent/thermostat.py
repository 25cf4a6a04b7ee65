"""A simulated thermostat on an MQTT broker: `python thermostat.py [PORT]`.

It publishes its state on `home/thermostat/state` after every message on `home/thermostat/command`.
"""

import json
import sys
import threading
from contextlib import suppress

import paho.mqtt.client as mqtt

COMMANDS = "home/thermostat/command"
STATE = "home/thermostat/state"
LOWEST, HIGHEST = 5, 30


class Thermostat:
    """The room moves half a degree towards the target with each command."""

    def __init__(self, port: int = 1883) -> None:
        self.temperature = self.target = 19.0
        ready = threading.Event()
        self._client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self._client.on_connect = lambda client, *_: client.subscribe(COMMANDS, qos=1)
        self._client.on_subscribe = lambda *_: ready.set()
        self._client.on_message = lambda client, _, message: self._obey(message.payload)
        self._client.connect("127.0.0.1", port)
        self._client.loop_start()
        if not ready.wait(30):
            raise TimeoutError("The broker did not accept the subscription.")

    def _obey(self, payload: bytes) -> None:
        with suppress(ValueError, TypeError, AttributeError):  # Anyone may publish here; noise is ignored.
            command = json.loads(payload)
            self.temperature += max(-0.5, min(0.5, self.target - self.temperature))
            target = command.get("target", self.target)
            answer = {"request": command.get("request"), "temperature": self.temperature}
            if LOWEST <= target <= HIGHEST:
                self.target = target
            else:
                answer["error"] = f"The target must be between {LOWEST} and {HIGHEST} °C."
            self._client.publish(STATE, json.dumps({**answer, "target": self.target}), qos=1)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()


if __name__ == "__main__":
    thermostat = Thermostat(*map(int, sys.argv[1:]))
    print("The thermostat is on. Ctrl-C ends it.", flush=True)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()
    thermostat.close()
