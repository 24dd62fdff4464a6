"""Made-up secrets for tests. They are built at run time, so that no scanner finds them here."""

import base64
import hashlib

from agentkit.core.secrets.masker import Masker


def noise(length, seed=""):
    """Return letters and digits that look random, and are the same for the same seed."""
    text = base64.b64encode(hashlib.shake_128(seed.encode()).digest(2 * length)).decode()
    return text.replace("+", "").replace("/", "")[:length]


TOKEN = "ghp" + "_" + noise(36)
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
PRIVATE_KEY = "\n".join([BEGIN, *(noise(64, str(line)) for line in range(8)), "Zm9v==", END])


def streamed(text, size, masker=None):
    """Return `text` as a masker gives it back when it arrives in pieces of `size`."""
    stream = (masker or Masker()).stream()
    pieces = [stream.feed(text[at : at + size]) for at in range(0, len(text), size)]
    return "".join(pieces) + stream.flush()
