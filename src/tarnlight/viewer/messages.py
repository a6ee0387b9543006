"""All that a page may say. Each message is one JSON object, whose `kind` is its class's name in lower case."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

LONGEST = 1 << 14  # bytes
MOST_FPS = 144
Word = Annotated[str, Meta(max_length=1024)]
Across = Annotated[float, Meta(ge=-100, le=100)]  # from 0 to 1 within the picture
Side = Annotated[int, Meta(ge=16, le=4096)]


class Message(msgspec.Struct, tag_field="kind", tag=str.lower, forbid_unknown_fields=True):
    pass


class Keys(Message):
    """All that are down, as the codes of the browser's keyboard events."""

    held: Annotated[frozenset[Word], Meta(max_length=32)] = frozenset()


class Press(Message):
    action: Word


class Pointer(Message):
    phase: Literal["down", "move", "up", "cancel"]
    x: Across = 0.5
    y: Across = 0.5
    second: bool = False  # the other button, or the first with Shift


class Wheel(Message):
    turns: Annotated[float, Meta(ge=-10, le=10)]


class Edit(Message):
    path: Word
    value: Any = None


class Choose(Message):
    what: Literal["lighting", "camera"]
    name: Word


class Options(Message):
    width: Side = 1280
    height: Side = 720
    fps: Annotated[float, Meta(ge=0, le=MOST_FPS)] = 0.0  # to hold by resolution; 0 suits the device
    stages: bool = False  # timing them costs a little
    interpolate: bool = False  # shows a frame between each two that are traced
    sound: bool = False
    radius: Annotated[float, Meta(ge=0.5, le=60)] = 12.0  # of a dig, in voxels
    material: Annotated[int, Meta(ge=1, le=255)] = 10


class Mark(Message):
    """Each picture begins with the last mark that came before it was drawn, as four bytes, lowest first."""

    number: Annotated[int, Meta(ge=0, lt=2**32)]


class Seen(Message):
    """Answers a picture."""


AnyMessage = Keys | Press | Pointer | Wheel | Edit | Choose | Options | Mark | Seen
decode = msgspec.json.Decoder(AnyMessage).decode


def supersedes(later: AnyMessage, earlier: AnyMessage) -> bool:
    """As each value of a slider does the one before."""
    return (
        isinstance(later, Edit)
        and isinstance(earlier, Edit)
        and later.path == earlier.path
        and earlier.value is not None
    )
