"""Sample files for the `secret_forms` benchmark, made from benchmarks/forms/ and a seed.

A `[[form]]` is a way to write a credential. Its fields:

    language     its language or file format
    file         the name of the file that holds it
    text         the file's content, with `<VALUE>` in place of the credential
    kinds        the kinds of value that fit, from `KINDS`
    avoid        optional: characters that the syntax does not allow in the value
    avoid_first  optional: characters that the value must not start with
    encoding     optional: how the value is written, from `_ENCODINGS`

A `[[look_alike]]` holds no credential. It has a `group`, a `file` and a `text`, in which
`<uuid>` and slots such as `<hex:40>` become random text. The number counts characters, except
after `base64` and `base64url`, where it counts bytes.
"""

import base64
import re
import string
import tomllib
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.sax.saxutils import escape

_VALUES_PER_FORM = 10
_VALUES_PER_LOOK_ALIKE = 5
_ALNUM = string.ascii_letters + string.digits
_SYMBOLS = "!@#$%^&*()-_=+[]{}:;,.<>?/~|"
_DJANGO = string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)"
_ALPHABETS = {
    "alnum": _ALNUM,
    "base58": "".join(character for character in _ALNUM if character not in "0OIl"),
    "crypt": _ALNUM + "./",
    "digits": string.digits,
    "hex": "0123456789abcdef",
    "HEX": "0123456789ABCDEF",
}
_SLOT = re.compile(rf"<uuid>|<({'|'.join(_ALPHABETS)}|base64|base64url):(\d+)>")
_ENCODINGS: dict[str, Callable[[str], str]] = {
    "plain": str,
    "url": lambda value: quote(value, safe=""),
    "xml": escape,
    "basic": lambda value: base64.b64encode(f"deploy:{value}".encode()).decode(),
}
KINDS = ("alnum", "hex", "base64", "base64url", "uuid", "password", "django")


class Sample(NamedTuple):
    file: str
    text: str
    template: str
    kind: str = ""
    value: str = ""
    """The credential as it is written in `text`. A look-alike has none."""


def load(name: str, seed: int) -> tuple[list[Sample], list[Sample]]:
    """Return the credentials and the look-alikes of the set `tuning` or `held_out`."""
    with (Path(__file__).parent / "forms" / f"{name}.toml").open("rb") as file:
        data = tomllib.load(file)
    credentials = [sample for form in data["form"] for sample in _credentials(form, seed)]
    look_alikes = [sample for form in data["look_alike"] for sample in _look_alikes(form, seed)]
    return credentials, look_alikes


def _credentials(form: dict[str, Any], seed: int) -> Iterator[Sample]:
    """Fill a form with its kinds in turn. Every form gives the same number of samples."""
    random = Random(f"{seed} {form['text']}")
    encode = _ENCODINGS[form.get("encoding", "plain")]
    for number in range(_VALUES_PER_FORM):
        kind = form["kinds"][number % len(form["kinds"])]
        value = _value(kind, form.get("avoid", ""), random)
        while value[0] in form.get("avoid_first", ""):
            value = _value(kind, form.get("avoid", ""), random)
        written = encode(value)
        text = form["text"].replace("<VALUE>", written)
        yield Sample(form["file"], text, form["text"], kind, written)


def _look_alikes(form: dict[str, Any], seed: int) -> Iterator[Sample]:
    random = Random(f"{seed} {form['text']}")

    def fill(slot: re.Match[str]) -> str:
        return _random_text(slot[1] or "uuid", int(slot[2] or 0), random)

    for _ in range(_VALUES_PER_LOOK_ALIKE):
        yield Sample(form["file"], _SLOT.sub(fill, form["text"]), form["text"])


def _value(kind: str, avoid: str, random: Random) -> str:
    if kind == "django":
        return "".join(random.choices(_without(_DJANGO, avoid), k=50))
    if kind == "password":
        symbols = _without(_SYMBOLS, avoid)
        characters = random.choices(_ALNUM + symbols, k=random.randint(16, 24))
        characters[random.randrange(len(characters))] = random.choice(symbols)
        return "".join(characters)
    sizes = {
        "alnum": [32],
        "hex": [32, 40, 64],
        "base64": [30, 32, 64],
        "base64url": [24, 32, 48],
        "uuid": [0],
    }
    return _random_text(kind, random.choice(sizes[kind]), random)


def _without(alphabet: str, avoid: str) -> str:
    return "".join(character for character in alphabet if character not in avoid)


def _random_text(kind: str, size: int, random: Random) -> str:
    if kind == "uuid":
        return str(uuid.UUID(bytes=random.randbytes(16), version=4))
    if kind == "base64":
        return base64.b64encode(random.randbytes(size)).decode()
    if kind == "base64url":
        return base64.urlsafe_b64encode(random.randbytes(size)).decode().rstrip("=")
    return "".join(random.choices(_ALPHABETS[kind], k=size))
