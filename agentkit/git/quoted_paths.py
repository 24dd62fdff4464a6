"""Read a path from the output of git that has no `-z` form, such as `blame` or a patch."""

import codecs


def unquote_path(name: bytes) -> bytes:
    """Undo the C-style quoting that git gives a path with a quote, a backslash or a control."""
    if not name.startswith(b'"'):
        return name
    return codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
