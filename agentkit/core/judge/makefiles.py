"""Read the rules of a Makefile, as far as is needed to see which commands a goal runs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

NAMES = ("GNUmakefile", "makefile", "Makefile")
"""In the order in which make looks for them."""

_ASSIGNMENT = re.compile(r"(?m)^ *(?:(?:export|override) +)?([\w.]+)\s*[:?+!]*=[ \t]*([^#\n]*)")
_RULE = re.compile(r"(?m)^([^\s#:=][^\n#:=]*)::?(?![:=])([^\n;]*);?(.*(?:\n(?:\t.*|#.*|$))*)")
_CONDITIONAL = re.compile(r"(?m)^ *(?:ifn?(?:eq|def)|else|endif)\b.*\n?")
_INCLUDE = re.compile(r"(?m)^ *[-s]?include +([^\n#]+)")
_REFERENCE = re.compile(r"\$\$|\$[({]([\w.]+)[)}]")
_READ_BY_MAKE = ("MAKEFLAGS", "GNUMAKEFLAGS", "MAKE", "SHELL", "PATH")
_MOST_EXPANSIONS = 5
_LONGEST_EXPANSION = 100_000


def is_makefile(name: str) -> bool:
    """Whether a file is named like a Makefile, or like a part that one includes."""
    return name in NAMES or name.startswith("Makefile.") or name.endswith((".mk", ".mak", ".make"))


class Rule(NamedTuple):
    targets: list[str]
    prerequisites: list[str]
    recipe: str
    text: str


class Makefile:
    def __init__(self, text: str) -> None:
        self.text = re.sub(r"\\\n\s*", " ", text.replace("\r\n", "\n"))
        self._variables = {"MAKE": "make", "CURDIR": ".", **dict(_ASSIGNMENT.findall(self.text))}
        self._rules = [
            Rule(self._words(rule[1]), self._words(rule[2].partition("#")[0]), rule[3], rule[0])
            for rule in _RULE.finditer(_CONDITIONAL.sub("", self.text))
        ]
        self._by_target = defaultdict(list)
        for rule in self._rules:
            for target in rule.targets:
                self._by_target[target].append(rule)
        self._patterns = [target for target in self._by_target if "%" in target]
        self._words_in_text = set(re.findall(r"\w+", self.text))

    def includes(self) -> list[str]:
        return [name for line in _INCLUDE.findall(self.text) for name in self._words(line)]

    def commands(self, goals: Iterable[str]) -> list[str]:
        """Return the lines of shell that these goals run. With none, make picks the goal."""
        rules = self._rules_behind(list(goals) or self._default_goal())
        recipes = (rule.recipe.replace("$@", rule.targets[0]) for rule in rules)
        lines = (line.lstrip("\t @+-") for recipe in recipes for line in recipe.splitlines())
        return [_expand(line, self._variables).replace("$$", "$") for line in lines if line]

    def tasks(self, goals: Iterable[str]) -> list[str]:
        """Return the targets behind these goals that are named like a task, and not like a file."""
        rules = self._rules_behind(list(goals) or self._default_goal())
        targets = (name for rule in rules for name in rule.targets)
        return [name for name in targets if re.fullmatch(r"[\w-]+", name)]

    def additions_from(self, new: "Makefile", goals: Iterable[str]) -> str:
        """Return the rules that `new` has for goals which this file lacks, with their variables."""
        missing = [goal for goal in goals if not self._rules_for(goal)]
        rules = [rule for rule in new._rules_behind(missing) if self._lacks(rule)]
        if not rules:
            return ""
        lines = [
            assignment[0].strip().removeprefix("export ")
            for assignment in _ASSIGNMENT.finditer(new.text)
            if self._is_free_name(assignment[1])
        ]
        phony = {name for rule in new._rules_for(".PHONY") for name in rule.prerequisites}
        lines += [f".PHONY: {name}" for rule in rules for name in rule.targets if name in phony]
        return "\n".join(("", *lines, *(rule.text for rule in rules), ""))

    def _lacks(self, rule: Rule) -> bool:
        return not any(name.startswith(".") or self._rules_for(name) for name in rule.targets)

    def _is_free_name(self, name: str) -> bool:
        """Whether a variable can be added with no effect on this file's rules."""
        return not (name in self._words_in_text or name in _READ_BY_MAKE or name.startswith("."))

    def _rules_behind(self, goals: list[str]) -> list[Rule]:
        """Return the rules for these goals, and for all that they depend on."""
        seen, pending = set(goals), list(goals)
        found = {}
        while pending:
            for rule in self._rules_for(pending.pop()):
                found[rule.text] = rule
                pending += [name for name in rule.prerequisites if name not in seen]
                seen.update(rule.prerequisites)
        return list(found.values())

    def _rules_for(self, name: str) -> list[Rule]:
        patterns = (p for p in self._patterns if fnmatchcase(name, p.replace("%", "*")))
        return [rule for target in (name, *patterns) for rule in self._by_target.get(target, ())]

    def _default_goal(self) -> list[str]:
        if ".DEFAULT_GOAL" in self._variables:
            return self._words(self._variables[".DEFAULT_GOAL"])
        targets = (name for rule in self._rules for name in rule.targets)
        return [name for name in targets if not name.startswith(".") and "%" not in name][:1]

    def _words(self, text: str) -> list[str]:
        return _expand(text, self._variables).split()


def _expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace `$(NAME)` with its value, or with nothing if the file does not set it."""

    def value(reference: re.Match[str]) -> str:
        return variables.get(reference[1], "") if reference[1] else reference[0]

    for _ in range(_MOST_EXPANSIONS):
        text = _REFERENCE.sub(value, text)[:_LONGEST_EXPANSION]
    return text
