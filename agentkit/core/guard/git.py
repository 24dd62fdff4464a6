"""Recognise the git commands that would affect more than a worker's own worktree.

A slot has its own refs, stash and config. A worker in the user's checkout shares the user's.
"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

_NO_PUSH = (
    "git push is not allowed. "
    "Leave your changes in the worktree: agentkit checks them and lands them."
)
_NO_CONFIG_WRITE = (
    "Changing git config outside your repository is not allowed: it belongs to the user. "
    "Set the value for one command instead: `git -c name=value ...`."
)
_NO_HOOK_SKIP = (
    "Skipping git hooks is not allowed. "
    "Fix what the hook reports, or leave your changes uncommitted."
)

_GLOBAL_VALUE_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_VALUE_OPTIONS = {
    "commit": "-m -F -C -c -t --message --file --author --date --trailer --fixup --squash",
    "merge": "-m -F -s -X --message --file",
    "config": "-f -t --file --blob --type --default --comment --value --url",
    "branch": "--sort --format --contains --no-contains --merged --no-merged --points-at",
    "symbolic-ref": "-m",
    "rebase": "-x -s -X -C --onto --exec --strategy --strategy-option --whitespace --empty",
    "fetch": "-j -o --jobs --depth --deepen --filter --shallow-since --upload-pack",
    "stash": "-m --message",
    "tag": "-m -F -u --message --file --sort --format --contains --merged --points-at",
    "archive": "-o --output --format --prefix",
    "format-patch": "-o --output-directory",
    "clone": (
        "-b -o -c -j -u --branch --origin --config --depth --filter --reference --jobs --template "
        "--reference-if-able --separate-git-dir --shallow-since --shallow-exclude --upload-pack"
    ),
    "init": "-b --initial-branch --template",
    "clean": "-e --exclude",
    "worktree": "-b -B --reason",
}
_RUNS_HOOKS = ("commit", "merge", "rebase", "am", "pull", "cherry-pick", "revert")
_CONFIG_WRITES = (
    "-e --edit --add --unset --unset-all --replace-all --rename-section --remove-section"
)
_CONFIG_VERBS = ("set", "unset", "edit", "rename-section", "remove-section")
_WRITING_COMMANDS = (
    "add am bisect checkout checkout-index cherry-pick clean commit fast-import filter-branch "
    "filter-repo merge mv notes prune pull read-tree rebase reflog remote replace reset restore "
    "revert rm sparse-checkout stage stash switch update-index update-ref worktree"
)
"""Subcommands that change a repository's index, refs or config, unless they only read."""
_READING_COMMANDS = (
    "annotate archive blame bundle cat-file check-attr check-ignore check-ref-format cherry clone "
    "count-objects describe diff diff-files diff-index diff-tree for-each-ref format-patch "
    "fsck grep hash-object help init log ls-files ls-remote ls-tree merge-base merge-tree name-rev "
    "range-diff rev-list rev-parse shortlog show show-branch show-ref status var verify-commit "
    "verify-tag version whatchanged"
)
"""Subcommands that change no repository. `outputs` has the files that they create."""
_MIXED_COMMANDS = ("branch", "config", "fetch", "symbolic-ref", "tag")
"""Subcommands whose arguments decide whether they write."""
_READING_VERBS = {
    "bisect": ("log",),
    "lfs": ("env", "ls-files", "status"),
    "notes": ("", "list", "show"),
    "remote": ("", "get-url", "show", "update"),
    "replace": ("",),
    "sparse-checkout": ("list",),
    "stash": ("list", "show"),
    "submodule": ("", "status", "summary"),
    "worktree": ("", "list"),
}
_LOCATION_OPTIONS = {"--git-dir": "GIT_DIR", "--work-tree": "GIT_WORK_TREE"}
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")


class GitCall:
    """One git command line, split into its subcommand, options and operands."""

    def __init__(self, arguments: Sequence[str], cwd: str, variables: Mapping[str, str]) -> None:
        self.folder = cwd
        """The folder that git runs in, after any `-C`."""
        self._locations = {
            name: variables[name] for name in _LOCATION_VARIABLES if variables.get(name)
        }
        self._global_options: list[str] = []
        self._subcommand = ""
        words = iter(arguments)
        for word in words:
            if not word.startswith("-") or word == "--help":
                self._subcommand = word
                break
            option, _, value = word.partition("=")
            if word in _GLOBAL_VALUE_OPTIONS:
                value = next(words, "")
            if option == "-C":
                self.folder = posixpath.join(self.folder, value)
            elif option in _LOCATION_OPTIONS:
                self._locations[_LOCATION_OPTIONS[option]] = value
            else:
                self._global_options.append(f"{option} {value}".casefold())
        self._options: dict[str, str] = {}
        self._operands: list[str] = []
        value_options = _VALUE_OPTIONS.get(self._subcommand, "").split()
        for word in words:
            if word == "--":
                break
            if not word.startswith("-") or word == "-":
                self._operands.append(word)
            else:
                self._take_option(word, value_options, words)

    @property
    def _verb(self) -> str:
        """The first operand, such as `list` in `git stash list`."""
        return self._operands[0] if self._operands else ""

    def locations(self) -> list[str]:
        """Return the folder that git runs in, and any git dir, work tree or index it is given."""
        named = [posixpath.join(self.folder, path) for path in self._locations.values()]
        if "GIT_DIR" in self._locations and "GIT_WORK_TREE" in self._locations:
            return named
        return [self.folder, *named]

    def is_local(self) -> bool:
        """Whether the command touches only the repository at its `locations`."""
        return not (self._subcommand == "push" or self._has("--global --system"))

    def only_reads(self) -> bool:
        """Whether the command is known to change no file, index, local ref, stash or config."""
        if self._subcommand in ("", "--help", *_READING_COMMANDS.split()) or self._has(
            "-h --help --dry-run"
        ):
            return True
        if self._subcommand == "apply":
            return self._has("--check --stat --numstat --summary") and not self._has("--apply")
        if self._subcommand in ("add", "clean", "mv", "prune", "rm"):
            return self._has("-n")
        if self._subcommand == "reflog":
            return self._verb not in ("expire", "delete", "drop")
        if self._subcommand in _MIXED_COMMANDS:
            return not self._writes_config() and not self._writes_refs()
        return self._verb in _READING_VERBS.get(self._subcommand, ())

    def outputs(self) -> list[str]:
        """Return the files and folders that the command is told to write."""
        names = self._values("--output")
        if self._subcommand == "archive":
            names += self._values("-o")
        elif self._subcommand == "format-patch" and not self._has("--stdout"):
            names = names or self._values("-o --output-directory") or ["."]
        elif self._subcommand == "clone":
            names = (self._operands[1:2] or ["."]) + self._values("--separate-git-dir")
        elif self._subcommand == "init":
            names = self._operands[:1] or ["."]
        elif (self._subcommand, self._verb) in (("bundle", "create"), ("worktree", "add")):
            names = self._operands[1:2]
        elif self._subcommand == "config" and self._writes_config():
            names = self._values("-f --file")
        return [posixpath.join(self.folder, name) for name in names if name not in ("", "-")]

    def changes_repository(self) -> bool:
        """Whether the command writes the index, refs or config, or can delete uncommitted work."""
        if self._subcommand == "apply":
            return self._has("-3 --3way --index --cached -N --intent-to-add")
        if self._subcommand == "gc":
            return self._options.get("--prune", "") not in ("", "never")
        may_write = self._subcommand in (*_WRITING_COMMANDS.split(), *_MIXED_COMMANDS)
        return may_write and not self.only_reads()

    def objection(self) -> str | None:
        """Return why a worker may not run the command even in its own worktree, or None."""
        if self._has("-h --help"):
            return None
        if self._subcommand == "push":
            return _NO_PUSH
        if self._writes_config() and self._has("--global --system"):
            return _NO_CONFIG_WRITE
        if self._skips_hooks():
            return _NO_HOOK_SKIP
        return None

    def _take_option(self, word: str, value_options: Sequence[str], rest: Iterator[str]) -> None:
        """Record an option, or a bundle such as `-am`. Its value may be the next word of `rest`."""
        if word.startswith("--"):
            name, _, value = word.partition("=")
            if word in (*value_options, "--output"):
                value = next(rest, "")
            self._options[name] = value
            return
        for end, letter in enumerate(word[1:], 2):
            if f"-{letter}" in value_options:
                self._options[f"-{letter}"] = word[end:] or next(rest, "")
                break
            self._options[f"-{letter}"] = ""
            if self._subcommand == "commit" and letter in "uS":  # the rest is an optional value
                break

    def _has(self, options: str) -> bool:
        """Whether any of these space-separated options was given, even abbreviated as `--del`."""
        return any(name.startswith(given) for name in options.split() for given in self._options)

    def _values(self, options: str) -> list[str]:
        return [self._options[name] for name in options.split() if name in self._options]

    def _writes_config(self) -> bool:
        if self._subcommand != "config" or self._verb in ("get", "list"):
            return False
        if any(option.startswith("--get") for option in self._options):
            return False
        return self._verb in _CONFIG_VERBS or self._has(_CONFIG_WRITES) or len(self._operands) > 1

    def _writes_refs(self) -> bool:
        """Whether the command creates, moves or deletes a ref other than a remote's."""
        if self._subcommand in ("branch", "tag"):
            lists = self._has("-l -n --list --verify --contains --merged --points-at")
            changes_upstream = self._has("-u --set-upstream-to --unset-upstream")
            return changes_upstream or (bool(self._operands) and not lists)
        if self._subcommand == "symbolic-ref":
            return self._has("-d --delete") or len(self._operands) > 1
        if self._subcommand != "fetch":
            return False
        overwrites_tags = self._has("-t --tags") and self._has("-f --force")
        if overwrites_tags or self._values("-P --prune-tags"):
            return True
        targets = (refspec.partition(":")[2] for refspec in self._operands[1:])
        return any(target and not target.startswith("refs/remotes/") for target in targets)

    def _skips_hooks(self) -> bool:
        if self._subcommand not in _RUNS_HOOKS:
            return False
        sets_hooks_path = any(
            option.startswith("-c core.hookspath") for option in self._global_options
        )
        has_short_option = self._subcommand in ("commit", "am") and self._has("-n")
        return sets_hooks_path or has_short_option or self._has("--no-verify")
