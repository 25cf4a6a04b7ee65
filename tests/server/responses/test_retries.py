"""The official client's automatic retries, and connections that drop."""

import contextlib
import http.client

import httpx2
import pytest

from tests.support.programs import wait_for
from tests.support.protocols import transcript
from tests.support.providers import Hang


class Unreliable(httpx2.HTTPTransport):
    """A network. Each attempt at a request takes the next fault, a function that may send it."""

    def __init__(self, *faults):
        super().__init__(verify=False)
        self.faults, self.statuses = list(faults), []

    def handle_request(self, request):
        send = super().handle_request
        response = self.faults.pop(0)(request, send) if self.faults else send(request)
        self.statuses.append(response.status_code)
        return response


def lose_the_answer(request, send):
    send(request).read()
    raise httpx2.ReadError("reset")


def lose_the_request(request, send):
    raise httpx2.ConnectError("refused")


def hang_up(request, provider):
    """Send the request, and close the connection once the model is at work."""
    with contextlib.closing(http.client.HTTPConnection(request.url.host, request.url.port)) as connection:
        connection.request("POST", request.url.path, request.read(), dict(request.headers))
        wait_for(lambda: provider.requests)


@pytest.mark.parametrize(("conversation", "stream"), [("c", False), (None, True)])
def test_a_retry_after_a_lost_answer_gets_that_answer(server, openai_for, provider, ann, conversation, stream):
    provider.script("Once.", "Twice.")
    client = openai_for(server, ann, transport=Unreliable(lose_the_answer))
    answer = client.responses.create(input="Hi", conversation=conversation, stream=stream)
    assert (list(answer)[-1].response if stream else answer).output_text == "Once."
    assert transcript(server, ann) == ["Hi", "Once."]


def test_a_retry_without_input_gets_the_lost_answer_too(on_sqlite, openai_for, ann):
    on_sqlite.memory.caller(ann).conversations.open("c").append([{"role": "user", "content": "Hi"}])
    openai_for(on_sqlite, ann, transport=Unreliable(lose_the_answer)).responses.create(conversation="c")
    assert transcript(on_sqlite, ann) == ["Hi", "OK"]


def test_a_retry_on_another_node_joins_the_turn_that_timed_out(on_postgres, other_node, openai_for, provider, ann):
    def time_out(request, send):
        hang_up(request, provider)
        raise httpx2.ReadTimeout("too slow")

    def go_elsewhere(request, send):
        request.url = request.url.copy_with(port=other_node.port)
        provider.release()
        return send(request)

    provider.script(Hang("Slow", then=" reply."))
    client = openai_for(on_postgres, ann, transport=Unreliable(time_out, go_elsewhere))
    assert client.responses.create(input="Hi").output_text == "Slow reply."
    assert transcript(on_postgres, ann) == ["Hi", "Slow reply."]


def test_a_retry_whose_first_attempt_never_came_is_a_new_turn(on_sqlite, openai_for, ann):
    openai_for(on_sqlite, ann).responses.create(input="yes", conversation="c")
    openai_for(on_sqlite, ann, transport=Unreliable(lose_the_request)).responses.create(input="nay", conversation="c")
    assert transcript(on_sqlite, ann) == ["yes", "OK", "nay", "OK"]


def test_the_same_words_twice_are_two_turns_even_if_the_rate_limit_forces_a_retry(public, openai_for, ann):
    def until_limited(request, send):
        other = public.client(ann)
        wait_for(lambda: any(other.get("/api/models").status_code == 429 for _ in range(100)))
        return send(request)

    network = Unreliable()
    client = openai_for(public, ann, transport=network)
    turns = [client.responses.create(input="yes", conversation="c")]
    # The limit refills by the clock, so a request may slip through before one is refused.
    while 429 not in network.statuses:
        network.faults.append(until_limited)
        turns.append(client.responses.create(input="yes", conversation="c"))
    assert transcript(public, ann) == ["yes", "OK"] * len(turns)


def test_items_whose_answer_was_lost_are_stored_once(server, openai_for, ann):
    server.memory.caller(ann).conversations.open("c")
    items = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    client = openai_for(server, ann, transport=Unreliable(lose_the_answer))
    assert len(client.conversations.items.create("c", items=items).data) == 2
    assert transcript(server, ann) == ["Hi", "Hello"]
    client.conversations.items.create("c", items=items)
    assert transcript(server, ann) == ["Hi", "Hello"] * 2


def test_a_dropped_stream_neither_loses_the_turn_nor_holds_the_conversation(client, provider, server, ann):
    provider.script(Hang("First", then=" and last."))
    with client.responses.create(input="Hi", conversation="c", stream=True) as stream:
        id = next(stream).response.id
        next(event for event in stream if event.type == "response.output_text.delta")
    assert client.responses.retrieve(id).status == "in_progress"
    provider.release()
    wait_for(lambda: client.responses.retrieve(id).status == "completed")
    client.with_options(max_retries=0).responses.create(input="More", conversation="c")
    assert transcript(server, ann) == ["Hi", "First and last.", "More", "OK"]


@pytest.mark.parametrize("stream", [True, False])
def test_an_abandoned_turn_that_is_not_stored_stops(on_sqlite, provider, ann, stream):
    provider.script(Hang("Never read"))
    body = {"input": "Hi", "store": False, "stream": stream}
    hang_up(on_sqlite.client(ann).build_request("POST", "/api/responses", json=body), provider)
    owner = on_sqlite.client()
    wait_for(lambda: "keepmind_turns_running 0.0" in owner.get("/api/metrics").text)


def test_a_new_conversation_whose_answer_was_lost_is_made_once(server, openai_for, ann):
    client = openai_for(server, ann, transport=Unreliable(lose_the_answer))
    made = client.conversations.create(items=[{"role": "user", "content": "Hi"}])
    assert [chat.id for chat in server.memory.caller(ann).conversations.list()] == [made.id]
