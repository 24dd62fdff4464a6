"""Find the paths and the requirement ids that a task's text cites."""

import posixpath
import re

from agentkit.core.lazy_regex import lazy_regex
from agentkit.plans.ids import REQUIREMENT

_MAX_CITATIONS = 200
_MAX_PATH_LENGTH = 300
_LETTERS = "A-Za-z0-9À-ӿ"
"""Chinese and Japanese are left out, because their words touch a path with no space between."""
_WORD = lazy_regex(rf"(`?)([{_LETTERS}_.@~*/\\\[{{][{_LETTERS}_.@~*/\\\[\]{{}}+$:-]*)")
_ANY_FILE = lazy_regex(r".*\.[a-z][a-z0-9]{0,11}")
_COMMON_FILE = lazy_regex(
    r"[\w.-]*[\w-]\.(?:c|cc|cfg|cpp|cs|csproj|css|dart|ex|go|gradle|h|hpp|html|ini|java|js|json|jsx"
    r"|kt|lock|lua|md|mjs|mod|php|prisma|proto|ps1|py|rb|rs|rst|scala|scss|sh|sln|sql|svelte|swift"
    r"|tf|toml|ts|tsx|txt|vue|xml|ya?ml|zig)|(?:Make|Docker|Gem|Just)file|\.(?:\w+ignore|env[\w.]*)"
)
_PRODUCT_NAME = lazy_regex(r"(?:Node|Next|Nuxt|Vue|React|Express|Nest|Three|Chart|D3|Alpine)\.js")
_NUMBER = r"\d{1,9}(?:\.\d{1,9}){0,3}"
_REQUIREMENTS = lazy_regex(
    rf"\b(?P<one>{REQUIREMENT})\b|(?:Requirements?|要件|需求)[:：*_ ]{{1,6}}"
    rf"(?P<list>{_NUMBER}(?:(?:[,、] ?| ?[-–] ?|,? and ){_NUMBER}){{0,{_MAX_CITATIONS}}})"
)


def paths_in(text: str) -> tuple[str, ...]:
    """Return the words in `text` that look like paths. A folder's path ends in a slash.

    In doubt a word counts as a path, because a false one only stops some tasks from overlapping.
    """
    paths = []
    for backtick, word in _WORD.findall(text):
        could_be_path = "." in word or "/" in word or word.endswith("file")  # as in Makefile
        if could_be_path and len(word) < _MAX_PATH_LENGTH:
            path = _as_path(word, is_code=bool(backtick))
            if path:
                paths.append(path)
    return tuple(dict.fromkeys(paths))[:_MAX_CITATIONS]


def requirements_in(text: str) -> tuple[str, ...]:
    """Return the ids such as `FR-001` in `text`, and the numbers in `Requirements: 1.2, 3.4`."""
    found: list[str] = []
    for match in _REQUIREMENTS.finditer(text):
        if match["one"]:
            found.append(match["one"])
        else:
            found += re.findall(_NUMBER, match["list"])
    return tuple(dict.fromkeys(found))[:_MAX_CITATIONS]


def _as_path(word: str, *, is_code: bool) -> str | None:
    """Return `word` as a normalised path, or None if it is not a path."""
    if "://" in word:
        return None
    word = word.replace("\\_", "_").replace("\\", "/").partition(":")[0].rstrip(".")
    if not is_code:
        word = word.strip("*~").rstrip(".")
    if "[" not in word[1:]:
        word = word.strip("[]")
    if not _looks_like_path(word, is_code):
        return None
    is_folder = word.endswith("/")
    if "*" in word:  # the glob's folder covers it, and is quicker to compare
        word = word.partition("*")[0].rpartition("/")[0]
        is_folder = True
    path = posixpath.normpath(word).lstrip("/")
    if not path.strip("./"):
        return None
    return path + "/" if is_folder else path


def _looks_like_path(word: str, is_code: bool) -> bool:
    folder, _, name = word.rpartition("/")
    if not folder:
        return bool(_COMMON_FILE.fullmatch(name)) and not _PRODUCT_NAME.fullmatch(name)
    if _ANY_FILE.fullmatch(name) or _COMMON_FILE.fullmatch(name):
        return True
    # Reject `and/or`, a route such as `/api/users`, and a package such as `@scope/name`.
    return (is_code or not name) and not word.startswith(("/", "@"))
