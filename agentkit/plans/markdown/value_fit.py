"""Judge whether the words after a key are a value for it, or the rest of a sentence."""

import re
from enum import IntEnum

from agentkit.core.lazy_regex import lazy_regex
from agentkit.plans.ids import ID, REQUIREMENT
from agentkit.plans.markdown.keys import BUILT_IN_PROVIDERS


class Fit(IntEnum):
    """How likely it is that some words are meant as a key's value."""

    NO = 0
    UNLIKELY = 1
    """The words look like a value, but not one that agentkit knows: `provider: google`."""
    MAYBE = 2
    YES = 3


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PROGRAMS = _words(
    """true false sh bash zsh env cd grep rg cmp ls cat echo sleep touch curl git docker make
    just cmake ctest ninja bazel python python3 pytest tox nox uv uvx poetry hatch pdm ruff mypy
    pyright flake8 pylint pre-commit node npm npx pnpm yarn bun deno tsc eslint prettier jest vitest
    mocha playwright cargo mvn gradle dotnet swift flutter dart ruby bundle rake rspec php phpunit
    composer mix shellcheck terraform golangci-lint"""
)
_PROGRAMS_OR_VERBS = _words("test go find diff exit")
_ENGLISH_WORDS = _words(
    """the an that this these it its is are was be has have does do not no should must can will
    all each every and or of to with without when whether if for in on at by from sure return
    returns verify ensure confirm pass passes fail fails works exists succeeds none n/a tbd todo
    manual manually ok done"""
)
_CODE = lazy_regex(r"`([^`]+)`")
_QUOTED = lazy_regex(r""""[^"]*"|(?<!\w)'[^']*'|`[^`]*`""")
_SCRIPT = lazy_regex(r"(?:\./|\.?venv/|/usr/|/?bin/|scripts/|node_modules/)\S+|\S+\.sh|[A-Z_]+=\S*")
_SHELL_SYNTAX = lazy_regex(r"\s--?[A-Za-z]|&&|\|\||\$[\w({]|^(?:\[\[?|!) ")
_PATH = lazy_regex(r"[/*]|\.[A-Za-z]|(?<!\S)\.(?!\S)")
_SUBCOMMAND = lazy_regex(
    r"\S+ (?:tests?|check|lint|build|run|exec|vet|clippy|fmt|verify|validate|typecheck|src|\d+)"
    r"(?: \S+){0,3}|(?:make|just|npx|uvx|rake|yarn|pnpm) \S+"
)
_PROGRAM_IN_CODE = lazy_regex(r"(?:[a-z][a-z\d-]*|[\w.-]+/\S+)(?:$| [\w./\"'-])")
_SENTENCE_END = lazy_regex(r"(?<=[\w`])\. +[A-Z]")
_FILE_ENTRY = lazy_regex(r"(?:\{[^{}]*\}|[^\s,])++(?: \([^()]*\))?")
_SURE_VALUES = {
    "depends-on": rf"(?i:none|(?:(?:{ID}|\d+)(?:,? and |, ?| |$))+)",
    "attempts": r"[1-9]\d{0,2}",
    "budget": r"attempts ?= ?\d+",
    # A shorter time is as likely to be about the product: "Add a retry (timeout: 30s)".
    "timeout": r"[1-9]\d+ ?m|[\d.]+ ?h(?: ?\d+ ?m)?",
    "acceptance": rf"(?:(?:{REQUIREMENT})(?:, ?|$))+",
    "provider": BUILT_IN_PROVIDERS,
    "race": rf"[2-5]|(?:(?:{BUILT_IN_PROVIDERS})(?::[^\s,]+)?(?:, ?|$))+",
    "model": r"(?:\w+/)?(?:opus|sonnet|haiku|claude|gpt|gemini|grok|o\d)[\w.-]*",
    "effort": r"minimal|low|medium|high|xhigh|max",
    "owner": r"@?[\w.-]+",
    "external-contract": r".+",
}
_POSSIBLE_VALUES = {
    "depends-on": r".+",
    "timeout": r"(?:[\d.]+ ?(?:s|m|h|min(?:ute)?s?|hours?) ?){1,3}",
    "account": r"[\w.-]+",
    "model": r"[a-z][a-z_/:.-]*\d[\w/:.-]*",
}
_UNLIKELY_VALUES = {
    "attempts": r"\w+",
    "timeout": r"(?:[\d.]+ ?[a-z]* ?){1,3}",
    "acceptance": r"[\w.-]+(?:, ?[\w.-]+)*",
    "provider": r"[\w:.-]+",
    "model": r"[a-z][\w/:.-]*",
    "effort": r"[a-z]+",
    "race": r".+",
}


def rate_value(key: str, value: str, *, is_label: bool = False) -> Fit:
    """Return how well `value` fits `key`.

    `is_label` says that the key is capitalised, and so more often starts a note: `Effort: High`.
    """
    if key == "check":
        return _rate_command(value, is_label)
    if key == "tests":  # `find_keys` has already seen that the value is `change`
        return Fit.YES
    value = value.replace("`", "").strip()
    if key == "files":
        return _rate_files(value)
    if key in _SURE_VALUES and re.fullmatch(_SURE_VALUES[key], value[:200]):
        return Fit.YES
    if is_label and key in ("acceptance", "account", "model", "provider"):
        return Fit.NO
    if key in _POSSIBLE_VALUES and re.fullmatch(_POSSIBLE_VALUES[key], value[:40]):
        return Fit.MAYBE
    if key in _UNLIKELY_VALUES and re.fullmatch(_UNLIKELY_VALUES[key], value[:40]):
        return Fit.UNLIKELY
    return Fit.NO


def is_command(value: str) -> bool:
    """Whether a value, up to the end of its first sentence, is almost certainly a command."""
    value = _SENTENCE_END.split(value, maxsplit=1)[0]
    code = _CODE.match(value)
    if code:
        return _is_command_in_code(code[1].strip())
    unquoted = _QUOTED.sub("''", value)
    program = value.partition(" ")[0]
    if _starts_with_program(value) and _SHELL_SYNTAX.search(unquoted):
        return True
    if _has_english(unquoted):
        return False
    if program in _PROGRAMS_OR_VERBS:
        return _rate_command(value) is Fit.YES
    is_script = re.fullmatch(r"[\w.-]+/\S+\.\w+", program)
    has_subcommand = _SUBCOMMAND.fullmatch(unquoted) and not unquoted[-1].isdigit()
    has_options = re.search(r"\s--?[A-Za-z]", unquoted)
    return _starts_with_program(value) or bool(is_script or has_subcommand or has_options)


def mentions_command(value: str) -> bool:
    """Whether a value starts with a well-known program, says to run one, or quotes a command."""
    words = _bare_words(value)
    if not words or words[:2] == ["make", "sure"]:
        return False
    if words[0] in _PROGRAMS or _SCRIPT.fullmatch(words[0]):
        return True
    if words[:2] in (["go", "test"], ["go", "vet"], ["go", "build"]):
        return True
    if words[0].lower() == "run":
        return "`" in value or any(word in _PROGRAMS for word in words)
    return any(_starts_with_program(code) or " -" in code for code in _CODE.findall(value))


def is_sentence(value: str) -> bool:
    """Whether a value is English words with no sign of a command."""
    return _has_english(value) and _rate_command(value) is Fit.NO


def _is_command_in_code(code: str) -> bool:
    """Whether the text in backticks is a command, and not an expression such as `x != None`."""
    is_program = bool(_PROGRAM_IN_CODE.match(code)) and code.split()[0] not in _ENGLISH_WORDS
    return is_program or _starts_with_program(code)


def _bare_words(text: str) -> list[str]:
    return [word.strip(",.;") for word in text.split()]


def _has_english(text: str) -> bool:
    """Whether `text` has a common English word, which a command would hardly have."""
    words = _bare_words(text)
    if len(words) > 1 and words[-1] == "all":  # make all
        words.pop()
    if words[1:2] == ["verify"]:  # mvn verify
        del words[1]
    return any(word.lower() in _ENGLISH_WORDS for word in words)


def _starts_with_program(command: str) -> bool:
    program = command.partition(" ")[0]
    return program in _PROGRAMS or program in _PROGRAMS_OR_VERBS or bool(_SCRIPT.fullmatch(program))


def _rate_command(value: str, is_label: bool = False) -> Fit:
    code = _CODE.match(value)
    if code and code.end() == len(value):
        return Fit.YES
    if code:  # code followed by words, as in "`npm test` passes"
        return Fit.MAYBE if _is_command_in_code(code[1].strip()) else Fit.NO

    unquoted = _QUOTED.sub("''", value)
    has_syntax = bool(_SHELL_SYNTAX.search(unquoted))
    has_clause = bool(re.search(r"\w[,:.] |; then | [—–(]", unquoted))
    if _starts_with_program(value) and not _has_english(unquoted) and not has_clause:
        is_typical = " " not in value or _PATH.search(unquoted) or _SUBCOMMAND.fullmatch(unquoted)
        if has_syntax or is_typical or re.search(r"[;|]", unquoted):
            return Fit.YES
    if has_syntax or mentions_command(value):
        return Fit.MAYBE

    return _rate_unknown_program(_SENTENCE_END.split(unquoted, maxsplit=1)[0], is_label)


def _rate_unknown_program(text: str, is_label: bool) -> Fit:
    """Rate words by their shape alone: `black .` looks like a command, `tests pass` does not."""
    words = _bare_words(text)
    if not words or words[0].lower() in _ENGLISH_WORDS or words[:2] == ["make", "sure"]:
        return Fit.NO
    if any(map(_PATH.search, words[:2])):
        return Fit.MAYBE
    if text[0].isupper():
        return Fit.NO
    if _has_english(text):
        return Fit.UNLIKELY if len(words) <= 2 else Fit.NO
    if len(words) <= 2 and "," not in text:
        return Fit.MAYBE
    if _SUBCOMMAND.fullmatch(text.partition(",")[0]) or _PATH.search(text):
        return Fit.MAYBE
    if is_label or "," in text:
        return Fit.UNLIKELY
    return Fit.MAYBE


def _rate_files(value: str) -> Fit:
    is_list = all(_FILE_ENTRY.fullmatch(entry.strip()) for entry in value.split(", "))
    has_path = bool(_PATH.search(value))
    if is_list and has_path and not value.endswith(","):
        return Fit.YES
    if is_list or has_path:
        return Fit.MAYBE
    return Fit.NO
