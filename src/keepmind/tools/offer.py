"""The tools of one turn, and running a model's call to one of them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from keepmind.errors import InvalidInput
from keepmind.messages.tool_values import ToolCall, ToolSpec
from keepmind.store.tool_switches import Switches
from keepmind.tools.calling import offered, refusal
from keepmind.tools.functions import Tool, ToolResult, check_name, parse_arguments
from keepmind.tools.memory_tools import TOOLS, CallSite
from keepmind.tools.switches import ToolPolicy, check_channel
from keepmind.turns.values import TurnOptions


@dataclass(frozen=True)
class ToolOffer:
    """Memory's tools, those that the agent runs, and those that the client runs."""

    memory: dict[str, ToolSpec]
    own: dict[str, Tool]
    client: dict[str, ToolSpec]
    timeout: float

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return (*self.memory.values(), *(tool.spec for tool in self.own.values()), *self.client.values())

    def is_live(self, name: str) -> bool:
        return name in self.own and self.own[name].spec.live

    async def run_own(self, call: ToolCall) -> ToolResult:
        if call.name not in self.own:
            return refusal(call.name)
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                return await self.own[call.name].run(parse_arguments(call.arguments))
        except Exception as error:  # Whatever a tool raises is for the model to read.
            if deadline.expired():
                return ToolResult(f"The tool gave no answer in {self.timeout:g} seconds.", is_error=True)
            return ToolResult(f"{type(error).__name__}: {error}", is_error=True)


def offer_tools(
    at: CallSite, switches: Switches, tools: Sequence[Tool], channel: str | None, options: TurnOptions
) -> ToolOffer:
    settings = at.backend.settings
    check_channel(settings.tools, channel)
    policy = ToolPolicy(switches, settings.tools)
    memory = {spec.name: spec for spec in offered(at, channel, policy) if options.store or spec.read_only}
    if at.chat is None and settings.context.recall != "caller":
        # With no current conversation it searches all of them, which this setting does not allow a turn.
        memory.pop("search_history", None)
    own = {tool.spec.name: tool for tool in tools if policy.allows(tool.spec.name, channel)}
    for name in own.keys() & settings.tools.live:
        own[name] = replace(own[name], spec=replace(own[name].spec, live=True))
    client: dict[str, ToolSpec] = {}
    for spec in options.client_tools:
        if check_name(spec.name) in (*TOOLS, *own, *client):
            raise InvalidInput(f"There already is a tool named {spec.name}.", param="tools")
        if not policy.allows(spec.name, channel):
            raise InvalidInput(f"The tool {spec.name} is off, or not on this channel's list.", param="tools")
        client[spec.name] = spec
    choice, names = options.sampling.tool_choice, [*memory, *own, *client]
    if choice not in (None, "auto", "none", *(("required", *names) if names else ())):
        raise InvalidInput(f"tool_choice is {choice!r:.80}, but no such tool is on offer.", param="tool_choice")
    return ToolOffer(memory, own, client, settings.agent.tool_timeout)
