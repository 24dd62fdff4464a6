"""Turn the bytes of a user's text file into text, and edited text back into bytes."""

import codecs
import json


def decode(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and drop a byte order mark. Raises UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data), errors)


def encode_like(text: str, original: bytes, errors: str = "strict") -> bytes:
    """Encode `text` with the encoding, byte order and byte order mark of `original`."""
    encoding = json.detect_encoding(original)
    if encoding in ("utf-16", "utf-32"):  # these codecs always write the machine's byte order
        byte_order = "le" if original.startswith(codecs.BOM_UTF16_LE) else "be"
        return f"\ufeff{text}".encode(f"{encoding}-{byte_order}", errors)
    return text.encode(encoding, errors)


def error_line(error: UnicodeDecodeError) -> int:
    """Return the number of the line on which `decode` failed, counted from 1."""
    return error.object[: error.start].decode(error.encoding).count("\n") + 1
