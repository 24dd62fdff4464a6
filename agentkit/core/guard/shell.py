"""List the commands in a shell script, as far as they can be known without running it.

The reader expands variables, follows `cd`, and looks inside subshells, `eval`, `sh -c` and `find
-exec`. It does not use tree-sitter-bash, whose import would nearly double the hook's time.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from agentkit.core.guard.command import UNKNOWN, Command
from agentkit.core.guard.output import find_roots, listed_path, substitution_output
from agentkit.core.guard.wrappers import Unwrapped, is_assignment

_OPERATOR = re.compile(r"[ \t]*(?:\d*(<<<|<<-?|&?>>|&>|>[|&]?|<[>&]?)(?!\()|([;&|()\n])|(#.*))?")
_PLAIN_TEXT = re.compile(r"""[^ \t\n;&|()<>'"`$\\]+""")
_VARIABLE = re.compile(r"\w+|\{[^}]*\}|[@*#?!$-]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WRITE_OPERATORS = (">", ">>", ">|", "&>", "&>>", ">&", "<>")
_SPECIAL_IN_DOUBLE_QUOTES = ("`", '\\"', "\\\\", "\\$", "\\`", "\\\n")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_FOLDER_STACK = "pushd stack"
"""The variable that holds `pushd`'s stack, one folder a line. A subshell thus gets a copy."""


def read_commands(script: str, cwd: str, variables: Mapping[str, str]) -> list[Command]:
    """Return the script's commands in the order in which they would run."""
    commands: list[Command] = []
    _Reader(script, 0, cwd, {**variables, "OLDPWD": UNKNOWN}, commands).read()
    return commands


class _Reader:
    """Reads the part of a script that one shell runs, and appends its commands to `commands`.

    A subshell gets a reader of its own, which shares that list.
    """

    def __init__(
        self,
        text: str,
        position: int,
        cwd: str,
        variables: Mapping[str, str],
        commands: list[Command],
    ) -> None:
        self._text, self._position = text, position
        self._variables = {**variables, "PWD": cwd}
        self._commands = commands
        self._command = Command(cwd)
        self._words: list[str] = []
        self._heredocs: list[tuple[Command, str]] = []
        """The commands and delimiters of here-documents whose text starts on the next line."""

    def read(self, *, nested: bool = False) -> int:
        """Read to the end, or if `nested` to the closing bracket. Return the position after it."""
        while self._position < len(self._text):
            match = _OPERATOR.match(self._text, self._position)
            assert match is not None
            self._position = match.end()
            redirection, separator, comment = match.groups()
            if separator == ")" and nested:
                break
            if redirection:
                self._read_redirection(redirection)
            elif separator:
                self._end_command_at(separator)
            elif not comment:
                self._add_word()
        self._end_command()
        return self._position

    def _add_word(self) -> None:
        """Read the next word, and add it to the current command."""
        start = self._position
        word = self._read_word()
        if word is None:
            return
        self._words += _expand_braces(word, self._text[start : self._position])
        if word == "[[" and not Unwrapped(self._words[:-1]).words:
            self._read_until("]]")  # in a test, > compares and does not redirect

    def _read_redirection(self, operator: str) -> None:
        while self._text.startswith((" ", "\t"), self._position):
            self._position += 1
        target = self._read_word() or ""
        if operator == "<<<":
            self._command.stdin = target
        elif operator.startswith("<<"):
            self._heredocs.append((self._command, target))
        elif operator in _WRITE_OPERATORS and target:
            copies_descriptor = operator == ">&" and (target.isdigit() or target == "-")
            if not copies_descriptor:
                self._command.writes.append(target)

    def _end_command_at(self, separator: str) -> None:
        """End the current command, and read the subshell or here-documents that follow it."""
        finished = self._command
        self._end_command()
        if separator == "|":
            self._command.piped_from = finished
        elif separator == "(":
            self._read_brackets()
        elif separator == "\n":
            self._read_heredocs()

    def _read_heredocs(self) -> None:
        for command, delimiter in self._heredocs:
            lines = []
            while self._position < len(self._text):
                line = self._read_until("\n")
                if line.strip() == delimiter:
                    break
                lines.append(line)
            command.stdin = "\n".join(lines)
            self._read_shell_input(command)
        self._heredocs = []

    def _read_brackets(self) -> None:
        """Read the subshell after an opening bracket, or skip the arithmetic after two."""
        inside = self._text[self._position : self._text.find("))", self._position) + 1]
        if inside.startswith("(") and inside.count("(") >= inside.count(")"):
            self._read_until("))")
        else:
            self._position = self._subshell(self._text, self._position).read(nested=True)

    def _subshell(self, text: str, position: int = 0) -> "_Reader":
        return _Reader(text, position, self._variables["PWD"], self._variables, self._commands)

    def _read_until(self, closer: str) -> str:
        """Return the text before `closer`, or all the rest, and move past it."""
        end = self._text.find(closer, self._position)
        if end < 0:
            end = len(self._text)
        text = self._text[self._position : end]
        self._position = end + len(closer)
        return text

    def _read_word(self) -> str | None:
        """Return the next word, unquoted and expanded, or None if there is no word here."""
        text, start, word = self._text, self._position, ""
        while self._position < len(text):
            if plain := _PLAIN_TEXT.match(text, self._position):
                word += plain[0]
                self._position = plain.end()
            elif text.startswith(("<(", ">("), self._position):
                self._position += 2
                self._read_brackets()
                word += UNKNOWN
            elif text[self._position] in "'\"`$\\":
                word += self._read_quote_or_expansion()
            else:
                break
        if text.startswith("~", start):
            return self._expand_tilde(word)
        source = text[start : self._position]
        return word if source.replace("\\\n", "") else None

    def _expand_tilde(self, word: str) -> str:
        if word == "~" or word.startswith("~/"):
            return self._variables.get("HOME", UNKNOWN) + word[1:]
        return UNKNOWN + word[1:]  # another user's home

    def _read_quote_or_expansion(self) -> str:
        """Return the value of what starts here with a quote, a backslash, a backtick or `$`."""
        character = self._read_character()
        if character == "\\":
            return self._read_character().strip("\n")
        if character == "'":
            return self._read_until("'")
        if character == '"':
            return self._read_double_quoted()
        if character == "`":
            first_inner = len(self._commands)
            self._subshell(self._read_until("`")).read()
            return substitution_output(self._commands[first_inner:])
        if self._text.startswith("'", self._position):
            self._position += 1
            return self._read_ansi_c_quoted()
        return self._read_dollar()

    def _read_character(self) -> str:
        self._position += 1
        return self._text[self._position - 1 : self._position]

    def _read_double_quoted(self) -> str:
        parts = []
        while self._position < len(self._text) and self._text[self._position] != '"':
            if self._text.startswith(_SPECIAL_IN_DOUBLE_QUOTES, self._position):
                parts.append(self._read_quote_or_expansion())
                continue
            character = self._read_character()
            parts.append(self._read_dollar() if character == "$" else character)
        self._position += 1
        return "".join(parts)

    def _read_ansi_c_quoted(self) -> str:
        """Return the text inside `$'...'`. Of its escapes, only the newline is translated."""
        parts = []
        while (character := self._read_character()) not in ("'", ""):
            if character == "\\":
                character = self._read_character().replace("n", "\n")
            parts.append(character)
        return "".join(parts)

    def _read_dollar(self) -> str:
        """Return the value of the substitution or the variable that follows a `$`."""
        if self._text.startswith("(", self._position):
            self._position += 1
            first_inner = len(self._commands)
            self._read_brackets()
            return substitution_output(self._commands[first_inner:])
        match = _VARIABLE.match(self._text, self._position)
        if match is None:
            return "$"
        self._position = match.end()
        # ${name:?message} and ${name%/} are read as ${name}.
        expression = match[0].strip("{}").partition(":?")[0].removesuffix("%/")
        name, _, default = expression.partition(":-")
        if not _PLAIN_TEXT.fullmatch(default):
            return self._variables.get(name, UNKNOWN)
        return self._variables.get(name) or default

    def _end_command(self) -> None:
        self._record(self._command, self._words)
        self._command, self._words = Command(self._variables["PWD"]), []

    def _record(self, command: Command, all_words: list[str]) -> None:
        """Record a command and the commands that it runs, and apply its effect on the shell."""
        call = Unwrapped(all_words)
        self._commands.append(command)
        if not call.words:
            self._variables.update(call.assigned)
            return
        command.program, command.arguments = posixpath.basename(call.words[0]), call.words[1:]
        command.called_as = call.words[0]
        command.variables = {**self._variables, **call.assigned}
        if call.chdir:
            # The shell opens redirections before the wrapper changes the folder.
            command.writes = [posixpath.join(command.cwd, name) for name in command.writes]
            command.cwd = posixpath.join(command.cwd, call.chdir)
        if call.has_xargs:
            command.arguments = _xargs_arguments(command, call.placeholder)
        self._update_variables(command)
        self._read_inner_commands(command)

    def _update_variables(self, command: Command) -> None:
        """Apply a builtin such as `cd` or `export` to this shell's variables."""
        program, variables = command.program, self._variables
        operands = [word for word in command.arguments if not word.startswith("-")]
        if program in ("cd", "pushd", "popd"):
            folder = posixpath.join(command.cwd, self._next_folder(command, operands))
            if UNKNOWN not in folder and "-P" not in command.arguments:
                folder = posixpath.normpath(folder)  # `cd ..` goes back along a symlink
            variables.update(OLDPWD=command.cwd, PWD=folder)
        elif program in ("export", "local", "declare", "readonly"):
            for word in filter(is_assignment, operands):
                name, _, value = word.partition("=")
                variables[name] = value
        elif program == "unset":
            variables.update(dict.fromkeys(operands, ""))
        elif program == "read":
            variables.update(dict.fromkeys(operands, listed_path(command.piped_from)))
        elif program == "for" and operands:
            variables[operands[0]] = next(iter(operands[2:]), UNKNOWN)  # the first iteration

    def _next_folder(self, command: Command, operands: list[str]) -> str:
        """Return the folder that `cd`, `pushd` or `popd` changes to, and update the stack."""
        stack = self._variables.get(_FOLDER_STACK, "")
        if command.program == "cd":
            if operands:
                return operands[0]
            variable = "OLDPWD" if "-" in command.arguments else "HOME"
            return self._variables.get(variable, UNKNOWN)
        if command.program == "pushd" and operands:
            folder = operands[0]
        else:
            stack, _, folder = stack.rpartition("\n")
        if command.program == "pushd":
            stack += f"\n{command.cwd}"
        self._variables[_FOLDER_STACK] = stack
        return folder or UNKNOWN

    def _read_inner_commands(self, command: Command) -> None:
        """Record the commands that `eval`, `find` or another shell would run."""
        if command.program == "eval":
            inner = self._child_reader(command, " ".join(command.arguments))
            inner.read()
            self._variables = inner._variables
        elif command.program == "find":
            for words in _find_exec_commands(command.arguments):
                self._child_reader(command, "")._record(Command(command.cwd), words)
        elif command.program in _SHELLS:
            self._read_shell_argument(command)
            self._read_shell_input(command)

    def _read_shell_argument(self, shell: Command) -> None:
        """Read the script of `sh -c SCRIPT`. The words after it are `$0`, `$1` and so on."""
        for index, option in enumerate(shell.arguments):
            if option.startswith("-") and option[1:].isalpha() and "c" in option:
                operands = [word for word in shell.arguments[index:] if not word.startswith("-")]
                script, *parameters = operands or [""]
                inner = self._child_reader(shell, script)
                for number, value in enumerate(parameters):
                    inner._variables[str(number)] = value
                inner.read()

    def _read_shell_input(self, command: Command) -> None:
        """Read the command's stdin as a script, if it is a shell that was given only options."""
        if command.program not in _SHELLS:
            return
        if all(word.startswith("-") or word == "pipefail" for word in command.arguments):
            self._child_reader(command, command.stdin).read()

    def _child_reader(self, command: Command, text: str) -> "_Reader":
        return _Reader(text, 0, command.cwd, command.variables, self._commands)


def _expand_braces(word: str, source: str) -> list[str]:
    """Expand the braces in a word such as `a.py{,.bak}`, unless its source has them in quotes."""
    braces = _BRACES.search(word)
    unquoted = source.rpartition('"')[2].rpartition("'")[2]
    if not braces or not _BRACES.search(unquoted) or is_assignment(word):
        return [word]
    return [word[: braces.start()] + part + word[braces.end() :] for part in braces[1].split(",")]


def _xargs_arguments(xargs: Command, placeholder: str) -> list[str]:
    """Return the arguments of a program that xargs runs, with the path from its input."""
    name = listed_path(xargs.piped_from)
    if placeholder:
        return [word.replace(placeholder, name) for word in xargs.arguments]
    return [*xargs.arguments, name]


def _find_exec_commands(arguments: Sequence[str]) -> list[list[str]]:
    """Return the words of each `-exec` command of `find`, once for each folder that is searched."""
    paths = [posixpath.join(root, UNKNOWN) for root in find_roots(arguments)]
    commands = []
    words = iter(arguments)
    for word in words:
        if word in ("-exec", "-execdir"):
            template = list(takewhile(lambda part: part not in (";", "+"), words))
            for path in paths:
                commands.append([part.replace("{}", path) for part in template])
    return commands
