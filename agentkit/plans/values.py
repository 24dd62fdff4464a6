"""Judge whether the words after a key are a value for it, or the rest of a sentence."""

import re
from enum import IntEnum

from agentkit.plans.ids import ID, REQUIREMENT


class Fit(IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PROGRAMS = _words(
    """true false exit sh bash zsh env cd grep rg cmp ls cat echo sleep touch curl git docker make
    just cmake ctest ninja bazel python python3 pytest tox nox uv uvx poetry hatch pdm ruff mypy
    pyright flake8 pylint pre-commit node npm npx pnpm yarn bun deno tsc eslint prettier jest vitest
    mocha playwright cargo mvn gradle dotnet swift flutter dart ruby bundle rake rspec php phpunit
    composer mix shellcheck terraform golangci-lint"""
)
_PROGRAMS_OR_VERBS = _words("test go find diff")
_ENGLISH = _words(
    """the an that this these it its is are was be has have does do not no should must can will
    all each every and or of to with without when whether if for in on at by from sure return
    returns verify ensure confirm pass passes fail fails works exists succeeds none n/a tbd todo
    manual manually ok done"""
)
_CODE = re.compile(r"`([^`]+)`")
_QUOTED = re.compile(r""""[^"]*"|(?<!\w)'[^']*'|`[^`]*`""")
_SCRIPT = re.compile(r"(?:\./|\.?venv/|/usr/|/?bin/|scripts/|node_modules/)\S+|\S+\.sh|[A-Z_]+=\S*")
_SHELL_SYNTAX = re.compile(r"\s--?[A-Za-z]|&&|\|\||\$[\w({]|^(?:\[\[?|!) ")
_PATH = re.compile(r"[/*]|\.[A-Za-z]|(?<!\S)\.(?!\S)")
_SUBCOMMAND = re.compile(
    r"\S+ (?:tests?|check|lint|build|run|exec|vet|clippy|fmt|verify|validate|typecheck|src|\d+)"
    r"(?: \S+){0,3}|(?:make|just|npx|uvx|rake|yarn|pnpm) \S+"
)
_ENTRY = re.compile(r"(?:\{[^{}]*\}|[^\s,])++(?: \([^()]*\))?")
_SURE_VALUES = {
    "depends-on": rf"(?i:none|(?:(?:{ID}|\d+)(?:,? and |, ?| |$))+)",
    "attempts": r"[1-9]\d{0,2}",
    "budget": r"attempts ?= ?\d+",
    # A shorter time is as likely to be about the product: "Add a retry (timeout: 30s)".
    "timeout": r"[1-9]\d+ ?m|[\d.]+ ?h(?: ?\d+ ?m)?",
    "acceptance": rf"(?:(?:{REQUIREMENT})(?:, ?|$))+",
    "provider": r"claude|codex|gemini|grok|opencode|copilot|pi",
    "model": r"(?:\w+/)?(?:opus|sonnet|haiku|claude|gpt|gemini|grok|o\d)[\w.-]*",
    "effort": r"minimal|low|medium|high|xhigh|max",
    "owner": r"@?[\w.-]+",
    "external-contract": r".+",
}
_POSSIBLE_VALUES = {
    "depends-on": r".+",
    "attempts": r"\w+",
    "timeout": r"(?:[\d.]+ ?[a-z]* ?){1,3}",
    "acceptance": r"[\w.-]+(?:, ?[\w.-]+)*",
    "provider": r"[\w:.-]+",
    "account": r"[\w.-]+",
    "model": r"[a-z][\w/:.-]*",
    "effort": r"[a-z]+",
}


def fit(key: str, value: str, *, is_label: bool = False) -> Fit:
    """`is_label` is for a capitalised key, which more often starts a note: `Effort: High`."""
    if key == "check":
        return _fit_as_command(value, is_label)
    value = value.replace("`", "").strip()
    if key == "files":
        return _fit_as_files(value)
    if key in _SURE_VALUES and re.fullmatch(_SURE_VALUES[key], value[:200]):
        return Fit.YES
    if is_label and key in ("acceptance", "account", "model", "provider"):
        return Fit.NO
    if key in _POSSIBLE_VALUES and re.fullmatch(_POSSIBLE_VALUES[key], value[:40]):
        return Fit.MAYBE
    return Fit.NO


def looks_like_shell(value: str) -> bool:
    """Whether a value starts with a well-known program, or has options."""
    command = value.replace("`", "").strip()
    return _starts_with_program(command) or bool(re.search(r"\s--?[A-Za-z]", command))


def _starts_with_program(command: str) -> bool:
    program = command.partition(" ")[0]
    return program in _PROGRAMS or program in _PROGRAMS_OR_VERBS or bool(_SCRIPT.fullmatch(program))


def _fit_as_command(value: str, is_label: bool) -> Fit:
    code = _CODE.match(value)
    if code and code.end() == len(value):
        return Fit.YES if looks_like_shell(value) or not is_label else Fit.MAYBE
    if code:  # `npm test` passes
        return Fit.MAYBE if looks_like_shell(code[1]) else Fit.NO

    unquoted = _QUOTED.sub("''", value)
    words = [word.strip(",.;") for word in unquoted.split()]
    if not words:
        return Fit.NO
    has_syntax = bool(_SHELL_SYNTAX.search(unquoted))
    is_sentence = any(word.lower() in _ENGLISH for word in words)
    has_clause = bool(re.search(r"\w[,:.] |; then | [—–(]", unquoted))
    is_known = _starts_with_program(value)
    if is_known and not is_sentence and not has_clause:
        is_typical = len(words) == 1 or _PATH.search(unquoted) or _SUBCOMMAND.fullmatch(unquoted)
        if has_syntax or is_typical or re.search(r"[;|]", unquoted):
            return Fit.YES
    if has_syntax or (_SUBCOMMAND.fullmatch(unquoted.partition(",")[0]) and not is_sentence):
        return Fit.MAYBE
    if is_known and not is_label and words[1:2] != ["sure"] and words[0] not in _PROGRAMS_OR_VERBS:
        return Fit.MAYBE
    if not is_label and words[0].lower() not in _ENGLISH and _is_terse(words):
        return Fit.MAYBE
    if is_sentence or value[0].isupper() or (is_label and len(words) > 1):
        return Fit.NO
    return Fit.MAYBE


def _is_terse(words: list[str]) -> bool:
    """Whether these could be an unknown program and its arguments."""
    return len(words) <= 2 or any(map(_PATH.search, words))


def _fit_as_files(value: str) -> Fit:
    is_list = bool(value) and all(_ENTRY.fullmatch(e.strip()) for e in re.split(r", ", value))
    has_path = bool(_PATH.search(value))
    if is_list and has_path and not value.endswith(","):
        return Fit.YES
    return Fit.MAYBE if is_list or has_path else Fit.NO
