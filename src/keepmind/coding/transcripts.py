"""Reading a prompt back from an agent's own transcript."""

from collections.abc import Sequence
from pathlib import Path

from keepmind.transfer.readers import read_part
from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.folders import Folders
from keepmind.transfer.readers.records import ReadConversation
from keepmind.transfer.readers.sources import Sources


def last_prompt(transcript: str, conversation: str, excluded: Sequence[str]) -> str:
    """The last prompt that an import would store in that conversation. It is empty if the agent keeps no transcript."""
    if not Path(transcript).is_file():
        return ""
    with Sources() as sources:
        sources.add(transcript)
        records = read_part(sources.parts[0], Dates(), Folders(excluded, on_disk=True), lambda size: None)
        chats = [chat for chat in records if isinstance(chat, ReadConversation) and chat.id == conversation]
    said = [each.message for chat in chats for each in chat.messages]
    return next((message["content"] for message in reversed(said) if message["role"] == "user"), "")
