"""What a server cannot take must not make every later turn fail, nor be lost unnoticed."""

import pytest

from keepmind import Agent
from keepmind.agent import Sampling, TurnOptions
from keepmind.errors import LimitExceeded, ModelError
from tests.support.contexts import calling, result
from tests.support.providers import Fail, StandIn
from tests.support.stores import assistant, user
from tests.support.turns import events_of, filler, notices

PIXEL = "data:image/png;base64,iVBORw0KGgo="
# The stand-ins only read these addresses.
EXPIRED, FRESH = "https://files.example/a?expires=1", "https://files.example/b.png"


@pytest.fixture
def talk(local):
    """An agent on that stand-in, and a conversation that has this history."""

    def begin(provider, history=(), context=None, **model):
        settings = {"model": {**provider.settings, "retries": 0, **model}, "context": context or {}}
        memory = local(**settings, agent={"name_conversations": False})
        chat = memory.caller("alice").conversations.open()
        chat.append(list(history))
        return Agent(memory), chat

    return begin


def showing(url):
    return user([{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": url}}])


@pytest.mark.parametrize("setting", [8192, None])
def test_ollamas_real_window_is_used_even_before_the_model_is_loaded(talk, setting):
    with StandIn("ollama", loads_with=4096) as provider:
        agent, chat = talk(provider, filler(60), context_window=setting)
        for number in range(12):
            provider.is_loaded = number % 5 != 0
            told = notices(events_of(agent, chat, filler(1, number)[0]["content"] * 4))
            assert ("window_smaller" in told) == bool(setting)
    assert provider.cut_short == 0 and any(request.purpose == "summary" for request in provider.all_requests)


def test_ollama_started_again_with_a_larger_window_is_given_more(talk):
    with StandIn("ollama", loads_with=4096) as provider:
        agent, chat = talk(provider)
        with pytest.raises(LimitExceeded):
            agent.run(chat, "word " * 5000)
        provider.loads_with, provider.is_loaded = 32768, False
        assert agent.run(chat, "word " * 5000).status == "completed" and chat.message_count == 2


NO_TOOLS = [
    Fail(400, "registry.ollama.ai/library/gemma3:latest does not support tools"),
    Fail(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
    Fail(404, "No endpoints found that support tool use."),
    Fail(500, "tools param requires --jinja flag"),
    Fail(400, "Function calling is not enabled for models/gemma-3-27b-it"),
    Fail(400, "`tool calling` is not supported with this model"),
]


@pytest.mark.parametrize("refusal", NO_TOOLS, ids=lambda each: each.message[:24])
def test_a_model_with_no_tools_answers_without_them_and_says_so(talk, refusal):
    def rule(request):
        return refusal if request.tools or any(message["role"] == "tool" for message in request.messages) else None

    with StandIn("ollama", rule=rule) as provider:
        agent, chat = talk(provider, [user("How warm?"), calling("c1"), result("c1", "21 degrees"), assistant("Mild.")])
        chat.caller.facts.add("Uses pnpm")
        for _ in range(2):
            assert notices(events_of(agent, chat, "Hello")) == ["tools_unsupported"]
        with pytest.raises(ModelError):
            agent.run(chat, "Look", options=TurnOptions(sampling=Sampling(tool_choice="required")))
    assert [bool(request.tools) for request in provider.requests] == [True, False, False, True]
    sent = provider.requests[2].text
    assert "Uses pnpm" in sent and "21 degrees" in sent and "remember_fact" not in sent and "no tools" in sent


def too_long(words, tokens, window):
    gemini = f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
    return {
        "gemini": Fail(400, body=[{"error": {"code": 400, "message": gemini, "status": "INVALID_ARGUMENT"}}]),
        "lm studio": Fail(400, body={"error": "The number of tokens to keep is greater than the context length."}),
        "xai": Fail(400, f"This model's maximum prompt length is {window} but the request contains {tokens} tokens."),
        "unheard of": Fail(400, "输入太长"),
        "a proxy": Fail(413, body="Request Entity Too Large"),
    }[words]


@pytest.mark.parametrize("overflow", ["compact", "drop"])
@pytest.mark.parametrize("words", ["gemini", "lm studio", "xai", "unheard of", "a proxy"])
def test_an_overflow_shrinks_the_request_whatever_its_wording(talk, words, overflow):
    def rule(request):
        return too_long(words, tokens, 4000) if (tokens := len(request.text) // 4) > 4000 else None

    with StandIn(rule=rule) as provider:
        agent, chat = talk(provider, filler(200), {"overflow": overflow})
        events = events_of(agent, chat, "Hello")
        assert "overflow" in notices(events) and events[-1].reply.status == "completed"
        asked = len(provider.requests)
        assert "overflow" not in notices(events_of(agent, chat, "Again")) and len(provider.requests) == asked + 1


@pytest.mark.parametrize(("history", "most_tries"), [([], 1), (filler(50), 4)], ids=["short", "long"])
@pytest.mark.parametrize("cause", ["Invalid schema for tool 'x'", "This model does not support parallel tool calls"])
def test_another_refusal_is_reported_as_it_is_and_changes_nothing(talk, history, most_tries, cause):
    with StandIn(rule=lambda request: Fail(400, cause)) as provider:
        agent, chat = talk(provider, history)
        with pytest.raises(ModelError, match=cause):
            agent.run(chat, "Hello")
        assert len(provider.all_requests) <= most_tries and agent.turns.list(chat.caller)[0].notices == ()
        provider.rule = None
        agent.run(chat, "Hello")
    assert provider.requests[-1].body == provider.requests[0].body


@pytest.mark.parametrize(
    ("kind", "refusal"),
    [
        ("openai", f"Error while downloading {EXPIRED}."),
        ("anthropic", "Unable to download the file. Please verify the URL and try again."),
        ("openai-compatible", "Bad request"),
    ],
)
def test_an_expired_image_is_left_out_with_a_notice_and_the_others_stay(talk, kind, refusal):
    with StandIn(kind, rule=lambda request: Fail(400, refusal) if EXPIRED in request.text else None) as provider:
        agent, chat = talk(provider, [showing(EXPIRED), assistant("A cat."), showing(PIXEL), assistant("A dot.")])
        for text in ([showing(FRESH)], "Thanks"):
            assert notices(events_of(agent, chat, text)) == ["images_left_out"]
    assert len(provider.requests) == 3 and EXPIRED in str(chat.messages())
    assert all(each in provider.requests[-1].text for each in (FRESH, "iVBORw0KGgo=", "An image was here"))


def test_a_model_that_sees_no_images_answers_without_any(talk):
    def rule(request):
        return Fail(500, "image input is not supported") if "image_url" in request.text else None

    with StandIn(rule=rule) as provider:
        agent, chat = talk(provider, [showing(FRESH), assistant("A cat.")])
        assert notices(events_of(agent, chat, [showing(PIXEL)])) == ["images_left_out"]
