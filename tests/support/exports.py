"""Small exports in other systems' formats, and ways to look at what an import made of them."""

import io
import json
import zipfile

from keepmind.transfer import Upload, export_text, import_files

MARCH_2023 = 1678786013


def node(id, parent, role, text, at=MARCH_2023, **more):
    content = {"content_type": "text", "parts": text if isinstance(text, list) else [text]}
    message = {"id": id, "author": {"role": role}, "create_time": at, "content": content, "recipient": "all", **more}
    return {"id": id, "parent": parent, "message": message}


def chatgpt_tree(id, title, nodes, **more):
    mapping = {"root": {"id": "root", "message": None, "parent": None}} | {each["id"]: each for each in nodes}
    last = nodes[-1]["id"] if nodes else None
    return {"id": id, "title": title, "create_time": MARCH_2023, "mapping": mapping, "current_node": last, **more}


def chatgpt(id, title, *texts, **more):
    """A conversation in which the user and the assistant take turns, a minute apart."""
    ids = ["root", *(f"{id}-{number}" for number in range(len(texts)))]
    roles = ("user", "assistant")
    nodes = [node(ids[n + 1], ids[n], roles[n % 2], text, MARCH_2023 + 60 * n) for n, text in enumerate(texts)]
    return chatgpt_tree(id, title, nodes, **more)


def claude(id, name, *texts):
    messages = [
        {
            "uuid": f"{id}-{n}",
            "sender": ("human", "assistant")[n % 2],
            "text": text,
            "created_at": "2024-12-01T10:00:00Z",
        }
        for n, text in enumerate(texts)
    ]
    return {"uuid": id, "name": name, "created_at": "2024-12-01T10:00:00Z", "chat_messages": messages}


def mem0(*texts):
    results = [
        {"id": f"m{n}", "memory": text, "created_at": "2024-07-20T01:30:36-07:00"} for n, text in enumerate(texts)
    ]
    return {"results": results}


def json_lines(*entries):
    return "".join(f"{json.dumps(entry)}\n" for entry in entries)


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def upload(content, name="upload"):
    return Upload(name, io.BytesIO(as_bytes(content)))


def bring(caller, content, name="upload", **options):
    return import_files(caller, upload(content, name), **options)


def counts(report):
    return report.conversations, report.messages, report.facts


def transcripts(caller):
    return {chat.name: [each.text for each in chat.messages(limit=100_000)] for chat in caller.conversations.list()}


def fact_texts(caller):
    return [fact.text for fact in caller.facts.list()]


def exported(source, **options):
    return "".join(export_text(source, **options))


def import_older_export(caller, folder, id):
    """As a release without `keep` wrote it."""
    long_ago = "2001-01-01T00:00:00Z"
    lines = [
        {"record": "export", "format": "keepmind", "version": 1, "all_callers": False, "exported_at": long_ago},
        {"record": "conversation", "caller": "x", "id": id, "created_at": long_ago, "updated_at": long_ago}
        | {"last_position": 0},
        {"record": "end"},
    ]
    (file := folder / "older.jsonl").write_text("\n".join(map(json.dumps, lines)))
    import_files(caller, file)
