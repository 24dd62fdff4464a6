"""The commands in a line of shell, as far as they can be known without running it."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from agentkit.core.guard.command import UNKNOWN, Command
from agentkit.core.guard.output import find_roots, listed_name, printed_path
from agentkit.core.guard.wrappers import Unwrapped, is_assignment

_OPERATOR = re.compile(r"[ \t]*(?:\d*(<<<|<<-?|&?>>|&>|>[|&]?|<[>&]?)(?!\()|([;&|()\n])|(#.*))?")
_PLAIN = re.compile(r"""[^ \t\n;&|()<>'"`$\\]+""")
_NAME = re.compile(r"\w+|\{[^}]*\}|[@*#?!$-]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WRITES = (">", ">>", ">|", "&>", "&>>", ">&", "<>")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_FOLDER_STACK = "pushd stack"
"""Kept among the variables, one folder a line, so that a subshell gets its own copy."""


def commands(script: str, cwd: str, variables: Mapping[str, str]) -> list[Command]:
    found: list[Command] = []
    _Reader(script, 0, cwd, {**variables, "OLDPWD": UNKNOWN}, found).read()
    return found


class _Reader:
    """Reads one shell's part of a script. A subshell gets a reader of its own."""

    def __init__(
        self, text: str, at: int, cwd: str, variables: Mapping[str, str], found: list[Command]
    ) -> None:
        self._text, self._at = text, at
        self._variables = {**variables, "PWD": cwd}
        self._found = found
        self._command = Command(cwd)
        self._words: list[str] = []
        self._heredocs: list[tuple[Command, str]] = []

    def read(self, *, nested: bool = False) -> int:
        """Up to the end, or if nested to the closing bracket. Gives the place after it."""
        while self._at < len(self._text):
            match = _OPERATOR.match(self._text, self._at)
            assert match is not None
            self._at = match.end()
            redirection, separator, comment = match.groups()
            if separator == ")" and nested:
                break
            if redirection:
                self._redirect(redirection)
            elif separator:
                self._separate(separator)
            elif not comment and (word := self._word()) is not None:
                self._words += _alternatives(word, self._text[match.end() : self._at])
                if word == "[[" and not Unwrapped(self._words[:-1]).words:
                    self._until("]]")  # in a test, > compares
        self._finish()
        return self._at

    def _redirect(self, operator: str) -> None:
        while self._text.startswith((" ", "\t"), self._at):
            self._at += 1
        target = self._word() or ""
        if operator == "<<<":
            self._command.stdin = target
        elif operator.startswith("<<"):
            self._heredocs.append((self._command, target))
        elif operator in _WRITES and target:
            copies_descriptor = operator == ">&" and (target.isdigit() or target == "-")
            self._command.writes += [] if copies_descriptor else [target]

    def _separate(self, separator: str) -> None:
        finished = self._command
        self._finish()
        self._command.piped = finished if separator == "|" else None
        if separator == "(":
            self._brackets()
        elif separator == "\n":
            for command, delimiter in self._heredocs:
                lines = []
                while self._at < len(self._text):
                    if (line := self._until("\n")).strip() == delimiter:
                        break
                    lines.append(line)
                command.stdin = "\n".join(lines)
                self._read_shell_input(command)
            self._heredocs = []

    def _brackets(self) -> None:
        """What follows an opening bracket: a subshell, or with a second one, arithmetic."""
        inside = self._text[self._at : self._text.find("))", self._at) + 1]
        if inside.startswith("(") and inside.count("(") >= inside.count(")"):
            self._until("))")
        else:
            self._at = self._subshell(self._text, self._at).read(nested=True)

    def _subshell(self, text: str, at: int = 0) -> "_Reader":
        return _Reader(text, at, self._variables["PWD"], self._variables, self._found)

    def _until(self, closer: str) -> str:
        end = self._text.find(closer, self._at)
        end = len(self._text) if end < 0 else end
        text, self._at = self._text[self._at : end], end + len(closer)
        return text

    def _word(self) -> str | None:
        text, start, word = self._text, self._at, ""
        while self._at < len(text):
            if plain := _PLAIN.match(text, self._at):
                word, self._at = word + plain[0], plain.end()
            elif text.startswith(("<(", ">("), self._at):
                self._at += 2
                self._brackets()
                word += UNKNOWN
            elif text[self._at] in "'\"`$\\":
                word += self._special()
            else:
                break
        if text.startswith("~", start):
            own = word == "~" or word.startswith("~/")
            return (self._variables.get("HOME", UNKNOWN) if own else UNKNOWN) + word[1:]
        return word if text[start : self._at].replace("\\\n", "") else None

    def _special(self) -> str:
        mark = self._next()
        if mark == "\\":
            return self._next().strip("\n")
        if mark == "'":
            return self._until("'")
        if mark == '"':
            return self._quoted()
        if mark == "`":
            known = len(self._found)
            self._subshell(self._until("`")).read()
            return printed_path(self._found[known:])
        if self._text.startswith("'", self._at):
            self._at += 1
            return self._escaped()
        return self._dollar()

    def _next(self) -> str:
        self._at += 1
        return self._text[self._at - 1 : self._at]

    def _quoted(self) -> str:
        parts = []
        while (mark := self._text[self._at : self._at + 1]) not in ('"', ""):
            if mark == "`" or self._text.startswith(
                ('\\"', "\\\\", "\\$", "\\`", "\\\n"), self._at
            ):
                parts.append(self._special())
            else:
                parts.append(self._dollar() if self._next() == "$" else mark)
        self._at += 1
        return "".join(parts)

    def _escaped(self) -> str:
        parts = []
        while (mark := self._next()) not in ("'", ""):
            parts.append(self._next().replace("n", "\n") if mark == "\\" else mark)
        return "".join(parts)

    def _dollar(self) -> str:
        if self._text.startswith("(", self._at):
            self._at, known = self._at + 1, len(self._found)
            self._brackets()
            return printed_path(self._found[known:])
        if name := _NAME.match(self._text, self._at):
            self._at = name.end()
            inside = name[0].strip("{}").partition(":?")[0].removesuffix("%/")
            variable, _, default = inside.partition(":-")
            if not _PLAIN.fullmatch(default):
                return self._variables.get(variable, UNKNOWN)
            return self._variables.get(variable) or default
        return "$"

    def _finish(self) -> None:
        self._run(self._command, self._words)
        self._command, self._words = Command(self._variables["PWD"]), []

    def _run(self, command: Command, all_words: list[str]) -> None:
        """Record a command, with what it does to the shell and the commands that it runs."""
        call = Unwrapped(all_words)
        self._found.append(command)
        if not call.words:
            self._variables.update(call.assigned)
            return
        command.program, command.arguments = posixpath.basename(call.words[0]), call.words[1:]
        command.variables = {**self._variables, **call.assigned}
        if call.folder:
            # The shell opens redirections before the wrapper changes the folder.
            command.writes = [posixpath.join(command.cwd, name) for name in command.writes]
            command.cwd = posixpath.join(command.cwd, call.folder)
        if call.has_xargs:
            command.arguments = _with_piped_names(command, call.placeholder)
        self._change_state(command)
        self._read_inner_commands(command)

    def _change_state(self, command: Command) -> None:
        program, variables = command.program, self._variables
        operands = [word for word in command.arguments if not word.startswith("-")]
        if program in ("cd", "pushd", "popd"):
            folder = posixpath.join(command.cwd, self._next_folder(command, operands))
            if UNKNOWN not in folder and "-P" not in command.arguments:
                folder = posixpath.normpath(folder)  # `cd ..` goes back along a symlink
            variables.update(OLDPWD=command.cwd, PWD=folder)
        elif program in ("export", "local", "declare", "readonly"):
            variables.update(word.partition("=")[::2] for word in operands if is_assignment(word))
        elif program == "unset":
            variables.update(dict.fromkeys(operands, ""))
        elif program == "read":
            variables.update(dict.fromkeys(operands, listed_name(command.piped)))
        elif program == "for" and operands:
            variables[operands[0]] = next(iter(operands[2:]), UNKNOWN)  # its first round

    def _next_folder(self, command: Command, operands: list[str]) -> str:
        stack = self._variables.get(_FOLDER_STACK, "")
        if command.program == "cd":
            default = "OLDPWD" if "-" in command.arguments else "HOME"
            return operands[0] if operands else self._variables.get(default, UNKNOWN)
        if command.program == "pushd" and operands:
            folder = operands[0]
        else:
            stack, _, folder = stack.rpartition("\n")
        if command.program == "pushd":
            stack += f"\n{command.cwd}"
        self._variables[_FOLDER_STACK] = stack
        return folder or UNKNOWN

    def _read_inner_commands(self, command: Command) -> None:
        if command.program == "eval":
            inner = self._child_of(command, " ".join(command.arguments))
            inner.read()
            self._variables = inner._variables
        elif command.program == "find":
            for words in _run_by_find(command.arguments):
                self._child_of(command, "")._run(Command(command.cwd), words)
        elif command.program in _SHELLS:
            for index, word in enumerate(command.arguments):
                if word.startswith("-") and word[1:].isalpha() and "c" in word:
                    rest = [w for w in command.arguments[index:] if not w.startswith("-")]
                    inner = self._child_of(command, rest[0] if rest else "")
                    inner._variables.update((str(n), value) for n, value in enumerate(rest[1:]))
                    inner.read()
            self._read_shell_input(command)

    def _read_shell_input(self, command: Command) -> None:
        options = (word.startswith("-") or word == "pipefail" for word in command.arguments)
        if command.program in _SHELLS and all(options):
            self._child_of(command, command.stdin).read()

    def _child_of(self, command: Command, text: str) -> "_Reader":
        return _Reader(text, 0, command.cwd, command.variables, self._found)


def _alternatives(word: str, source: str) -> list[str]:
    """Expand the braces in a word such as `a.py{,.bak}`, unless its source has them in quotes."""
    braces = _BRACES.search(word)
    unquoted = source.rpartition('"')[2].rpartition("'")[2]
    if not braces or not _BRACES.search(unquoted) or is_assignment(word):
        return [word]
    return [word[: braces.start()] + part + word[braces.end() :] for part in braces[1].split(",")]


def _with_piped_names(xargs: Command, placeholder: str) -> list[str]:
    name = listed_name(xargs.piped)
    if placeholder:
        return [word.replace(placeholder, name) for word in xargs.arguments]
    return [*xargs.arguments, name]


def _run_by_find(arguments: Sequence[str]) -> list[list[str]]:
    """The commands after `-exec`, once for each folder that is searched."""
    templates = []
    words = iter(arguments)
    for word in words:
        if word in ("-exec", "-execdir"):
            template = []
            for part in words:
                if part in (";", "+"):
                    break
                template.append(part)
            templates.append(template)
    names = [posixpath.join(root, UNKNOWN) for root in find_roots(arguments)]
    return [[w.replace("{}", name) for w in template] for template in templates for name in names]
