"""Turn the bytes of a user's text file into text."""

import json


def decode(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and drop a byte order mark. Raises UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data), errors)
