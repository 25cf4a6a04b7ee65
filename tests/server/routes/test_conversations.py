import subprocess

import pytest

from tests.support.programs import require
from tests.support.server import new_chat, ok, refusal, texts_in


def said(text, timestamp, role="user"):
    return {"role": role, "content": text, "timestamp": timestamp}


def test_the_two_documented_curl_calls(any_server):
    def curl(path, body):
        headers = ["-H", f"Authorization: Bearer {any_server.token()}", "-H", "Content-Type: application/json"]
        command = [require("curl"), "-s", "--noproxy", "*", "-X", "POST", any_server.api + path, *headers, "-d", body]
        return subprocess.run([*command, "-w", "%{http_code}"], capture_output=True, text=True, check=True).stdout

    assert curl("/conversations", '{"name":"returns policy"}').endswith("201")
    (chat,) = ok(any_server.client().get("/api/conversations?query=returns policy"))["data"]
    body = '{"messages":[{"role":"user","content":"How long do I have?","timestamp":"2026-03-02T08:00:00Z"}]}'
    answer = curl(f"/conversations/{chat['id']}/messages", body)
    assert answer.startswith('{"inserted":[') and answer.endswith("201")
    assert '"timestamp":"2026-03-02T08:00:00Z"' in answer


def test_create_update_and_delete(ann, ben):
    assert ok(ann.post("/api/conversations"), 201)["name"] is None
    chat = new_chat(ann, name="Parcel", metadata={"topic": "post"})
    assert refusal(ann.post("/api/conversations", json={"name": "Parcel"}), 409)["param"] == "name"
    new_chat(ben, name="Parcel")

    changed = ok(ann.post(chat, json={"name": "Refund", "model": "small", "memory_enabled": False}))
    assert (changed["name"], changed["model"], changed["memory_enabled"]) == ("Refund", "small", False)
    assert changed["metadata"] == {"topic": "post"} and type(changed["created_at"]) is int
    assert ok(ann.post(chat, json={"model": None, "metadata": None})) == changed | {"model": None, "metadata": {}}
    assert refusal(ann.post(chat, json={"model": "other"}), 400)["param"] == "model"
    assert refusal(ann.post(chat, json={"title": "x"}), 400)["param"] == "title"

    assert ok(ann.delete(chat)) == {"id": changed["id"], "object": "conversation.deleted", "deleted": True}
    refusal(ann.get(chat), 404, "not_found")


def test_a_refused_creation_leaves_nothing(ann):
    for body in ({"items": [{"role": "user", "content": "a"}, {"role": "?"}]}, {"model": "other"}, {"name": "n" * 129}):
        refusal(ann.post("/api/conversations", json=body), 400)
    assert ok(ann.get("/api/conversations")) == {
        "object": "list",
        "data": [],
        "first_id": None,
        "last_id": None,
        "has_more": False,
        "next_cursor": None,
    }


def test_ids_hold_any_text(ann):
    ids = ["a/b", "a%2Fb", "x", "x/messages", "票/42 ?#&é😀", "100%", "/", "../facts", "x" * 256]
    chats = [new_chat(ann, f"in {id}", id=id) for id in ids]
    assert [ok(ann.get(chat))["id"] for chat in chats] == ids
    assert [texts_in(ann, chat) for chat in chats] == [[f"in {id}"] for id in ids]
    assert refusal(ann.post("/api/conversations", json={"id": "a/b"}), 409)["param"] == "id"
    refusal(ann.get("/api/conversations/" + "x" * 257), 400, "limit_exceeded")
    refusal(ann.get("/api/conversations/a%00b"), 400, "invalid_input")


def test_lists_are_searched_and_paged(ann, ben, owner, name):
    for number in range(5):
        new_chat(ann, name=f"Été {name} {number}")
    new_chat(ben, name=f"Été {name} 5")
    first = ok(ann.get("/api/conversations?limit=3"))
    rest = ok(ann.get("/api/conversations", params={"after": first["next_cursor"]}))
    assert [each["name"][-1] for each in first["data"] + rest["data"]] == list("43210")
    assert (first["has_more"], rest["has_more"]) == (True, False)
    assert ok(ann.get("/api/conversations", params={"after": first["last_id"]})) == rest

    everyone = ok(owner.get("/api/conversations", params={"caller": "*", "query": f"éTÉ {name}"}))["data"]
    assert [each["caller"] for each in everyone] == [f"ben-{name}"] + [name] * 5


def test_a_batch_is_stored_in_timestamp_order_and_once(ann):
    chat = new_chat(ann)
    batch = [
        said("third", "2026-03-02T09:00:00Z"),
        said("first", "2026-03-02T10:00:00+02:00"),
        said("second", "2026-03-02T08:00:00Z", "assistant"),
    ]
    inserted = ok(ann.post(f"{chat}/messages", json={"messages": batch}), 201)["inserted"]
    assert ok(ann.post(f"{chat}/messages", json={"messages": batch}), 201)["inserted"] == inserted
    assert [each["content"] for each in inserted] == texts_in(ann, chat) == ["first", "second", "third"]


@pytest.mark.parametrize("timestamp", [{}, {"timestamp": None}, {"timestamp": "yesterday"}, {"timestamp": True}])
def test_a_bad_timestamp_names_its_message(any_server, name, timestamp):
    chat = new_chat(client := any_server.client(name))
    batch = [said("fine", "2026-03-02T08:00:00Z"), {"role": "user", "content": "bad", **timestamp}]
    error = refusal(client.post(f"{chat}/messages", json={"messages": batch}), 400)
    assert error["param"] == "messages[1].timestamp" and "messages[1]" in error["message"]
    assert texts_in(client, chat) == []


def test_messages_page_both_ways_and_around(ann):
    chat = new_chat(ann, *"0123456789")
    ids = [each["id"] for each in ok(ann.get(f"{chat}/messages"))["data"]]

    def page(**query):
        found = ok(ann.get(f"{chat}/messages", params={"limit": 3, **query}))
        return "".join(each["text"] for each in found["data"]), found["has_older"], found["has_newer"]

    assert page() == ("789", True, False)
    assert page(before=ids[2]) == ("01", False, True)
    assert page(after=ids[2]) == ("345", True, True)
    assert page(from_start=True) == ("012", False, True)
    assert [page(around=ids[at]) for at in (0, 5, 9)] == [
        ("012", False, True),
        ("456", True, True),
        ("789", True, False),
    ]
    assert page(around=ids[5], limit=1) == ("5", True, True)
    assert page(around=ids[5], limit=10) == ("0123456789", False, False)

    ok(ann.delete(f"{chat}/messages/{ids[8]}"))
    assert page()[0] == "679"


def test_long_pages_are_whole_and_huge_ones_end_early(any_server, name):
    lines = [str(number) for number in range(130)]
    chat = new_chat(client := any_server.client(name), *lines)
    assert texts_in(client, chat, limit=120) == lines[10:]
    assert texts_in(client, chat, limit=120, from_start=True) == lines[:120]
    huge = [{"role": "user", "content": " " * 400_000, "timestamp": second} for second in range(50)]
    for half in (huge[:25], huge[25:]):
        ok(client.post(f"{chat}/messages", json={"messages": half}), 201)
    page = ok(client.get(f"{chat}/messages?limit=1000"))
    assert page["has_more"] and texts_in(client, chat, limit=1000, before=page["first_id"]) == lines


def test_clear_archives_and_restore_brings_back(ann):
    chat = new_chat(ann, "old", "older reply")
    archive = ok(ann.post(f"{chat}/clear"))["archive"]
    assert texts_in(ann, chat) == [] and ok(ann.post(f"{chat}/clear"))["archive"] is None
    assert ok(ann.get(f"{chat}/archives"))["data"] == [archive]
    assert texts_in(ann, chat, archive=archive["id"]) == ["old", "older reply"]
    assert len(ok(ann.get(f"{chat}/archives/{archive['id']}"))["data"]) == archive["message_count"] == 2
    assert ok(ann.post(f"{chat}/archives/{archive['id']}/restore"))["restored"] == 2
    assert texts_in(ann, chat) == ["old", "older reply"]


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**a** `<b>`", "<p><strong>a</strong> <code>&lt;b&gt;</code></p>"),
        ("<script>alert(1)</script>", "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>"),
        ("[x](JavaScript:alert(1)) [y](/#token=z)", "<p>[x](JavaScript:alert(1)) [y](/#token=z)</p>"),
        ("![x](data:image/png;base64,AA)", "<p>![x](data:image/png;base64,AA)</p>"),
        (
            "[x](https://a.example)",
            '<p><a href="https://a.example" target="_blank" rel="noopener noreferrer nofollow">x',
        ),
        ('![<i>](https://a.example/"p.png)', '<p><a href="https://a.example/%22p.png" target="_blank" rel='),
        ("|a|\n|-:|\n|1|", '<table>\n<thead>\n<tr>\n<th align="right">a</th>'),
        ("<i>" * 20_000, "<pre>&lt;i&gt;"),
    ],
    ids=range(8),
)
def test_markdown_is_rendered_safely(any_server, name, markdown, html):
    chat = new_chat(client := any_server.client(name), markdown, markdown)
    asked, answered = ok(client.get(f"{chat}/messages?html=true"))["data"]
    assert asked["html"] is None and answered["html"].startswith(html)
    assert "<img" not in answered["html"] and "<i>" not in answered["html"]
