"""Whether retention may erase a conversation."""

import enum


class Keeping(enum.IntEnum):
    """The numbers are stored, and exports have the names."""

    DEFAULT = 0
    KEPT = 1
    RELEASED = 2
    """Someone said that it is not to be kept, so preloading more into it does not keep it."""
    UNCONFIRMED = 3
    """It is from before conversations could be kept, and may be one that should be."""
