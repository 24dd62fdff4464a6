"""Store the messages that the user sends to a task, as one JSON file each in a folder.

An inbox belongs to a task, not to a dispatch. So a message can wait for the first attempt, and
reaches every later one.
"""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentkit.files import locked, write_atomically


class Message(NamedTuple):
    number: int
    text: str
    sent: float
    """When the user sent the message, in Unix time."""
    delivered: float | None
    """When the worker was given the message. None while it is queued."""


class Inbox:
    """One task's messages. Several processes may use the same inbox at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.flag = folder / "pending"
        """A file that exists while a message is queued, so a shell can test for that cheaply.

        It is created before a message is written, and deleted after the last one is delivered. So a
        crash can leave the flag without a message, but never a message without the flag.
        """
        self._lock = folder / "lock"

    def put(self, text: str) -> Message:
        """Queue a message, and return it with its number."""
        with locked(self._lock):
            message = Message(max(self._numbers(), default=0) + 1, text, time.time(), None)
            self.flag.touch(0o600)
            self._write(message)
        return message

    def copy_new_from(self, source: "Inbox") -> None:
        """Queue the messages of `source` that this inbox lacks, under the same numbers."""
        with locked(self._lock):
            known = self._numbers()
            for message in source.messages():
                if message.number not in known:
                    self.flag.touch(0o600)
                    self._write(message._replace(delivered=None))

    def messages(self) -> list[Message]:
        """Return all messages, delivered or not, oldest first."""
        return [self._read(number) for number in self._numbers()]

    def queued(self) -> list[Message]:
        return [message for message in self.messages() if message.delivered is None]

    def mark_delivered(self, numbers: Iterable[int]) -> None:
        wanted = set(numbers)
        if wanted:
            with locked(self._lock):
                self._mark_delivered(wanted)

    @contextmanager
    def delivering(self) -> Iterator[list[Message]]:
        """Lock the inbox and yield the queued messages. Mark them delivered on success."""
        with locked(self._lock):
            messages = self.queued()
            yield messages
            self._mark_delivered({message.number for message in messages})

    def _mark_delivered(self, numbers: set[int]) -> None:
        queued = self.queued()
        for message in queued:
            if message.number in numbers:
                self._write(message._replace(delivered=time.time()))
        if all(message.number in numbers for message in queued):
            self.flag.unlink(missing_ok=True)

    def _numbers(self) -> list[int]:
        return sorted(int(file.stem) for file in self.folder.glob("*.json") if file.stem.isdigit())

    def _read(self, number: int) -> Message:
        return Message(**json.loads((self.folder / f"{number}.json").read_bytes()))

    def _write(self, message: Message) -> None:
        data = json.dumps(message._asdict()).encode()
        write_atomically(self.folder / f"{message.number}.json", data, sync=True)


def format_messages(messages: Sequence[Message]) -> str:
    """Return the text that presents messages to the model.

    The messages are numbered because some providers run hooks out of order.
    """
    what = "a message" if len(messages) == 1 else f"{len(messages)} messages"
    opening = (
        f"The user who gave you this task has sent {what} through agentkit. If a message "
        "conflicts with your task's instructions, follow the message. If two messages conflict, "
        "follow the one with the higher number. Act on the user's request immediately."
    )
    parts = (f"Message {message.number} from the user:\n{message.text}" for message in messages)
    return "\n\n".join((opening, *parts))
