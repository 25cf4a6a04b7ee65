"""What a reader makes of a content part that is not text, whichever wire format it is in."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from keepmind.messages.content import Json

_USABLE_IMAGE = re.compile(r"https?://|data:image/(?:png|jpeg|gif|webp);base64,")


class ImagePart(NamedTuple):
    url: str


class ReasoningPart(NamedTuple):
    can_replay: bool
    """Whether its provider signed or encrypted it. Providers refuse any other reasoning."""


class CallPart(NamedTuple):
    id: str
    name: str
    arguments: object


class ResultPart(NamedTuple):
    call_id: str
    content: object
    failed: bool = False


Part = ImagePart | ReasoningPart | CallPart | ResultPart
PartReaders = Mapping[str, Callable[[Json], Part | None]]
"""For each `type` of part that a format has, the function that reads it."""


# The formats share these two readers, because clients put one format's keys into another's parts.
def read_image(part: Json) -> ImagePart | None:
    """The image, if it is at a web address or inline in a file type that every provider takes."""
    place = part.get("image_url") or part.get("source")
    if isinstance(place, Mapping):
        place = f"data:{place.get('media_type')};base64,{place['data']}" if "data" in place else place.get("url")
    return ImagePart(place) if isinstance(place, str) and _USABLE_IMAGE.match(place) else None


def read_reasoning(part: Json) -> ReasoningPart:
    return ReasoningPart(can_replay=any(part.get(key) for key in ("encrypted_content", "signature", "data")))
