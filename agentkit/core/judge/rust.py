"""Put the target's tests back into a Rust file, and leave its other code as the task has it."""

import re
from collections import defaultdict
from typing import NamedTuple

from agentkit.core.lazy_regex import lazy_regex

_COMMENT_OR_LITERAL = lazy_regex(
    r"""
      //[^\n]* | /\*
    | \b[bc]?r(?P<hashes>\#*)".*?"(?P=hashes)
    | "(?:\\.|[^"\\])*+"
    | '(?:\\.[^'\n]*|[^'\\\n])'
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = lazy_regex(r"/\*|\*/")
_PUNCTUATION = lazy_regex(r"[()\[\]{};]")
_ATTRIBUTE = lazy_regex(r"#!?\[(?:[^\[\]]|\[[^\[\]]*\])*+\]")
_ENDS_WITH_SEMICOLON = lazy_regex(r"(?:use|static|type) |const \w+ ?:")
_VISIBILITY = lazy_regex(r"^pub(?: ?\([^)]*\))? ")
_TEST_FUNCTION = r"#\[(?:\w+::)*(?:test|rstest|test_case)\b[^\]]*\]"
_ONLY_FOR_TESTS = lazy_regex(
    rf"{_TEST_FUNCTION}|#\[cfg\((?:test|all\((?:[^\]]*,)?test(?:,[^\]]*)?\))\)\]"
    r"|#!\[cfg\(not\(test\)\)\]"
)
_NOT_FOR_TESTS = lazy_regex(r"#\[cfg\((?:not\(test\)|any\(\))\)\]")
_MACRO = lazy_regex(r"macro_rules ?! ?(\w+)|([\w:]+) ?!")
_TEST_NAME = lazy_regex(rf"{_TEST_FUNCTION}[^{{;]*?\bfn\s+(\w+)")


class _Item(NamedTuple):
    """A function, a module or the like, with the comments and attributes before it."""

    text: str
    header: str
    """What identifies it in both versions of a file, such as `mod tests`."""
    is_for_tests: bool
    body: slice | None
    """For an inline module, the part of `text` between its braces."""


def with_old_tests(old: str, new: str) -> str:
    """Return `new` with the `#[cfg(test)]` and `#[test]` items of `old` in place of its own."""
    old_items, _ = _split(old)
    old_tests = defaultdict(list)
    for item in old_items:
        if item.is_for_tests:
            old_tests[item.header].append(item.text)
    old_modules = {item.header: item.text[item.body] for item in old_items if item.body}
    new_items, end = _split(new)
    parts = []
    for item in new_items:
        if item.is_for_tests:
            if old_tests[item.header]:
                parts.append(old_tests[item.header].pop(0))
        elif item.body:
            body = with_old_tests(old_modules.get(item.header, ""), item.text[item.body])
            parts += [item.text[: item.body.start], body, item.text[item.body.stop :]]
        else:
            parts.append(item.text)
    for removed in old_tests.values():
        parts += removed
    return "".join(parts) + end


def have_same_tests(one: str, other: str) -> bool:
    """Whether two files have the same test items, apart from their spacing."""
    tests = (
        ["".join(item.text.split()) for item in _split(source)[0] if item.is_for_tests]
        for source in (one, other)
    )
    return next(tests) == next(tests)


def file_modules(source: str, *, for_tests: bool) -> set[str]:
    """Return the names in `mod NAME;` that are built for tests: only for them, or else always."""
    items = (item for item in _split(source)[0] if item.is_for_tests == for_tests)
    declared = (item for item in items if item.header.startswith("mod ") and not item.body)
    built = (item for item in declared if not _NOT_FOR_TESTS.search("".join(item.text.split())))
    return {item.header.removeprefix("mod ") for item in built}


def names_of_tests(source: str) -> set[str]:
    """Return the names of a file's test functions."""
    return set(_TEST_NAME.findall(_code_only(source)))


def _split(source: str) -> tuple[list[_Item], str]:
    """Return the top-level items of a file or a module, and the text after the last one."""
    code = _code_only(source)
    items = []
    start = depth = 0
    for mark in _PUNCTUATION.finditer(code):
        if mark[0] in "([{":
            depth += 1
            continue
        if mark[0] != ";":
            depth -= 1
        if depth == 0 and _ends_item(code[start : mark.end()]):
            items.append(_read_item(source[start : mark.end()], code[start : mark.end()]))
            start = mark.end()
    return _with_test_macros_marked(items), source[start:]


def _with_test_macros_marked(items: list[_Item]) -> list[_Item]:
    """Count a macro that writes tests as a test, and so each call of it."""
    macros = [_MACRO.match(item.header) for item in items]
    names = [macro and (macro[1] or macro[2]) for macro in macros]
    pairs = list(zip(names, items, strict=True))
    write_tests = {name for name, item in pairs if name and "#[test]" in _code_only(item.text)}
    return [
        item._replace(is_for_tests=True) if name in write_tests else item for name, item in pairs
    ]


def _ends_item(code: str) -> bool:
    """Whether the code, which ends outside all brackets, is a whole item."""
    if code.endswith("]"):
        return code.lstrip().startswith("#![")
    if code.endswith("}"):
        return not _ENDS_WITH_SEMICOLON.match(_header(code))
    return code.endswith(";")


def _read_item(text: str, code: str) -> _Item:
    header = _header(code)
    attributes = "".join(code.partition("{")[0].split())
    body = None
    if header.startswith("mod ") and code.endswith("}"):
        body = slice(code.index("{") + 1, len(code) - 1)
    return _Item(text, header, bool(_ONLY_FOR_TESTS.search(attributes)), body)


def _header(code: str) -> str:
    words = _ATTRIBUTE.sub("", code).partition("{")[0].rstrip(";").split()
    return _VISIBILITY.sub("", " ".join(words))


def _code_only(source: str) -> str:
    """Return the source with spaces in place of its comments and literals."""
    parts = []
    position = 0
    while found := _COMMENT_OR_LITERAL.search(source, position):
        end = _end_of_comment(source, found.start()) if found[0] == "/*" else found.end()
        parts += [source[position : found.start()], " " * (end - found.start())]
        position = end
    return "".join(parts) + source[position:]


def _end_of_comment(source: str, start: int) -> int:
    """Return where a block comment ends. Rust's may be nested."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(source, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(source)
