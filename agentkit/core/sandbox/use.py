"""The record of the sandbox that a command ran in."""

from typing import Literal

from msgspec import Struct


class SandboxUse(Struct, frozen=True, kw_only=True, rename="camel"):
    """The sandbox that was in force. It names no path, since envelopes are committed."""

    kind: Literal["landlock", "seatbelt", "none"]
    mode: Literal["auto", "require", "off"]
    granted_paths: int = 0
    """How many paths `sandbox.write` added."""

    @property
    def protects_checkout(self) -> bool:
        """Whether a command in a slot could not have written the user's files or refs."""
        return self.kind != "none" and not self.granted_paths

    def is_weaker_than(self, other: "SandboxUse") -> bool:
        if other.kind == "none":
            return False
        return self.kind == "none" or self.granted_paths > other.granted_paths
