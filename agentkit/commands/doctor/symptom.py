"""What one of `doctor`'s examinations found."""

from typing import Literal

from msgspec import Struct


class Symptom(Struct, frozen=True):
    """One line of the diagnosis. `check` names what was examined."""

    check: str
    status: Literal["ok", "warning", "error"]
    message: str
    fix: str | None = None
