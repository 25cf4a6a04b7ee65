"""The model layer, through the real SDKs."""

import asyncio
import socket

import pytest

from keepmind.errors import InvalidInput, ModelError
from keepmind.messages.tool_values import ToolSpec
from keepmind.models.catalog import ModelCatalog
from keepmind.models.protocol import ContextOverflow, ModelRequest
from keepmind.models.values import Sampling
from keepmind.settings import Settings
from tests.support.providers import Break, Cut, Fail, Hang, Rubbish, StandIn, Think, call

HELLO = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
TOOLS = [ToolSpec("read", "Read a sensor.")]


@pytest.fixture(params=["openai", "anthropic", "ollama", "openai-compatible"])
def provider(request):
    with StandIn(request.param) as stand_in:
        yield stand_in


def ask(provider, request=None, **settings):
    model = ModelCatalog(Settings(model={**provider.settings, **settings}), None).get(None)

    async def collect():
        return [piece async for piece in model.stream(request or ModelRequest(HELLO))]

    *words, response = asyncio.run(collect())
    return words, response


def answered(tool_call):
    function = {"name": tool_call.name, "arguments": tool_call.arguments}
    return [
        {"role": "assistant", "content": None, "tool_calls": [{"id": tool_call.id, "function": function}]},
        {"role": "tool", "tool_call_id": tool_call.id, "content": "21"},
    ]


def test_text_and_calls_stream(provider):
    wanted = call("read", room="hall")
    provider.script(["Let me look.", wanted])
    words, response = ask(provider, ModelRequest(HELLO, TOOLS))
    assert words == ["Let", " me", " look."]
    assert response.tool_calls == (wanted,)
    assert response.usage.input_tokens > 0 and response.usage.output_tokens == 7
    assert provider.requests[0].tools == ["read"]


def test_sampling_reaches_the_provider(provider):
    provider.script(Cut("Half a"))
    sampling = Sampling(temperature=0.25, max_output_tokens=77, tool_choice="required")
    assert ask(provider, ModelRequest(HELLO, TOOLS, sampling))[1].truncated
    body = provider.requests[0].body
    assert body["temperature"] == 0.25
    assert body.get("max_tokens", body.get("max_output_tokens")) == 77
    assert body["tool_choice"] in ("required", {"type": "any"})


def test_a_system_message_in_the_middle_is_accepted(provider):
    later = [{"role": "assistant", "content": "Hi"}, {"role": "system", "content": "Use French."}, HELLO[1]]
    ask(provider, ModelRequest(HELLO + later))
    assert "Use French." in provider.requests[0].text


def test_any_order_of_speakers_is_accepted(provider):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    greeting, shown = {"role": "assistant", "content": "Welcome"}, {"role": "user", "content": [picture]}
    ask(provider, ModelRequest([HELLO[0], greeting, HELLO[1], HELLO[1], shown, greeting]))
    text = provider.requests[0].text
    assert text.count("Welcome") == text.count("Hello") == 2 and "iVBORw0KGgo=" in text


@pytest.mark.parametrize(
    ("provider", "after_a_change"), [("openai", True), ("anthropic", False)], indirect=["provider"]
)
def test_reasoning_is_replayed_in_its_turn_and_to_anthropic_only_behind_the_same_messages(provider, after_a_change):
    wanted, scratch = call("read"), {}
    provider.script([Think("pondering"), wanted])
    if provider.provider == "openai":
        provider.settings["name"] = "openai:gpt-5.4"  # Only models known to reason get their reasoning back.
    ask(provider, ModelRequest(HELLO, TOOLS, scratch=scratch))
    ask(provider, ModelRequest(HELLO + answered(wanted), TOOLS, scratch=scratch))
    ask(provider, ModelRequest(HELLO[1:] + answered(wanted), TOOLS, scratch=scratch))
    ask(provider, ModelRequest(HELLO + answered(wanted), TOOLS))
    assert ["pondering" in request.text for request in provider.requests] == [False, True, after_a_change, False]


def test_retries_are_bounded(provider):
    provider.script(Fail(429), Fail(500), "Third time", *[Fail(503)] * 5)
    assert "".join(ask(provider)[0]) == "Third time"
    with pytest.raises(ModelError, match="503: The stand-in failed"):
        ask(provider)
    assert len(provider.requests) == 6


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (Break("Half"), "broke off"),
        (Rubbish(), "cannot be read|empty"),
        (Fail(401, "bad key sk-12"), "refused the key"),
    ],
)
def test_a_bad_answer_is_a_model_error(provider, step, cause):
    provider.script(step)
    with pytest.raises(ModelError, match=cause):
        ask(provider, retries=0)


def test_silence_times_out(provider):
    provider.script(Hang("Well"))
    with pytest.raises(ModelError, match="timed out"):
        ask(provider, timeout=0.2, retries=0)


def test_a_server_that_is_down_is_named(provider):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match="cannot be reached"):
            ask(provider, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}", retries=0)


def test_overflow_is_recognised(provider):
    provider.window = 5
    with pytest.raises(ContextOverflow) as caught:
        ask(provider)
    assert caught.value.window == (None if provider.provider == "openai" else 5)


def test_openai_is_told_to_keep_no_copy():
    with StandIn("openai") as provider:
        ask(provider)
    assert provider.requests[0].body["store"] is False


def test_keys_in_the_environment_choose_nothing_and_go_nowhere_else(monkeypatch):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(variable, "from-the-environment")
    assert ModelCatalog(Settings(), None).get(None) is None
    with StandIn() as provider:
        ask(provider, api_key=None)
    assert "from-the-environment" not in str(provider.requests[0].headers)


@pytest.mark.parametrize(
    ("model", "param"),
    [({"name": "gpt-4"}, "model.name"), ({"name": "openai-compatible:x"}, "model.base_url")],
)
def test_a_model_that_cannot_work_is_refused_at_once(model, param):
    with pytest.raises(InvalidInput) as caught:
        ModelCatalog(Settings(model=model), None)
    assert caught.value.param == param
