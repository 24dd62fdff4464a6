"""Recognise the git commands that would affect more than a worker's own worktree.

All worktrees share their refs, stash and config with the user's checkout.
"""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence

from agentkit.core.guard.command import UNKNOWN

_LEAVE_CHANGES = "Leave your changes in the worktree: agentkit checks them and lands them."
_NO_STASH = (
    "git stash is not allowed: the stash is shared with the user and other workers. To set "
    "changes aside, use `git diff > .agentkit/out/saved.patch`; to see an old file, `git show`."
)
_NO_WORKTREE = (
    "git worktree is not allowed, except for `list`. Work in the worktree that you were given."
)
_NO_CONFIG_WRITE = (
    "Writing git's config is not allowed: it is shared with the user. "
    "Give a setting for one command instead: `git -c name=value ...`."
)
_NO_BRANCH_CHANGE = (
    "Changing branches is not allowed: stay where you are. "
    "To restore files, use `git restore FILE` or `git checkout REV -- FILE`."
)
_AMBIGUOUS_CHECKOUT = (
    "`git checkout {0}` would change branches if one had that name, and that is not allowed. "
    "To restore the files, use `git checkout -- {0}`."
)
_NO_REF_MOVE = (
    "That would move a local branch or tag, and those are shared with the user. " + _LEAVE_CHANGES
)
_NO_HISTORY_REWRITE = (
    "That would erase or rewrite history that is shared with the user. " + _LEAVE_CHANGES
)
_NO_HOOK_SKIP = (
    "Skipping git's hooks is not allowed. Fix what the hook reports, or leave it uncommitted."
)

_GLOBAL_VALUE_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_FETCH_VALUE_OPTIONS = "-j -o --jobs --depth --deepen --filter --shallow-since --upload-pack"
_VALUE_OPTIONS = {
    "commit": "-m -F -C -c -t --message --file --author --date --trailer --fixup --squash",
    "merge": "-m -F -s -X --message --file",
    "config": "-f -t --file --blob --type --default --comment --value --url",
    "checkout": "-b -B --orphan --conflict --pathspec-from-file",
    "branch": "--sort --format --contains --merged --no-merged --points-at",
    "symbolic-ref": "-m",
    "rebase": "-x -s -X -C --onto --exec --strategy --strategy-option --whitespace --empty",
    "fetch": _FETCH_VALUE_OPTIONS,
    "pull": f"{_FETCH_VALUE_OPTIONS} -s -X --strategy --strategy-option",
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
}
_RUNS_HOOKS = ("commit", "merge", "rebase", "am", "pull", "cherry-pick", "revert")
_CONFIG_WRITES = (
    "-e --edit --add --unset --unset-all --replace-all --rename-section --remove-section"
)
_CONFIG_VERBS = ("set", "unset", "edit", "rename-section", "remove-section")
_CHECKOUT_WRITES = (
    "add am bisect checkout checkout-index cherry-pick clean commit merge mv pull read-tree "
    "rebase reset restore revert rm sparse-checkout stage update-index"
)
_REMOTE_WRITES = ("add", "remove", "rm", "rename", "set-url", "set-branches")
_READING_COMMANDS = (
    "annotate archive blame bundle cat-file check-attr check-ignore check-ref-format cherry clone "
    "count-objects describe diff diff-files diff-index diff-tree fetch for-each-ref format-patch "
    "fsck grep hash-object help init log ls-files ls-remote ls-tree merge-base merge-tree name-rev "
    "range-diff rev-list rev-parse shortlog show show-branch show-ref status var verify-commit "
    "verify-tag version whatchanged "
    "branch config reflog remote stash symbolic-ref tag worktree"
)
"""Subcommands that change no checkout. `outputs` and `objection` cover their writing forms."""
_READING_VERBS = {
    "bisect": ("log",),
    "lfs": ("env", "ls-files", "status"),
    "notes": ("", "list", "show"),
    "sparse-checkout": ("list",),
    "submodule": ("", "status", "summary"),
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
        self._paths: list[str] = []
        """The words after `--`."""
        value_options = _VALUE_OPTIONS.get(self._subcommand, "").split()
        for word in words:
            if word == "--":
                self._paths = list(words)
            elif not word.startswith("-") or word == "-":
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
        """Whether the command is known to leave a checkout's files, index and HEAD unchanged."""
        if self._subcommand in ("", "--help", *_READING_COMMANDS.split()) or self._has(
            "-h --help --dry-run"
        ):
            return True
        if self._subcommand == "apply":
            return self._has("--check --stat --numstat --summary") and not self._has("--apply")
        if self._subcommand in ("add", "clean", "mv", "rm"):
            return self._has("-n")
        return self._verb in _READING_VERBS.get(self._subcommand, ())

    def outputs(self) -> list[str]:
        """Return the files and folders that the command is told to create."""
        names = self._values("--output")
        if self._subcommand == "archive":
            names += self._values("-o")
        elif self._subcommand == "format-patch" and not self._has("--stdout"):
            names = names or self._values("-o --output-directory") or ["."]
        elif self._subcommand == "clone":
            names = (self._operands[1:2] or ["."]) + self._values("--separate-git-dir")
        elif self._subcommand == "init":
            names = self._operands[:1] or ["."]
        elif self._subcommand == "bundle" and self._operands[:1] == ["create"]:
            names = self._operands[1:2]
        return [posixpath.join(self.folder, name) for name in names if name not in ("", "-")]

    def changes_checkout(self) -> bool:
        """Whether the command writes the index or HEAD, or can delete uncommitted work."""
        if self._subcommand == "apply":
            return self._has("-3 --3way --index --cached -N --intent-to-add")
        return self._subcommand in _CHECKOUT_WRITES.split() and not self._has("-h --help --dry-run")

    def objection(self, exists: Callable[[str], bool]) -> str | None:
        """Return why a worker may not run the command even in its own worktree, or None.

        `exists` tells whether a path exists, relative to `folder`.
        """
        name, verb = self._subcommand, self._verb
        if self._has("-h --help"):
            return None
        if name in ("push", "update-ref"):
            return f"git {name} is not allowed. {_LEAVE_CHANGES}"
        if name == "stash" and verb not in ("list", "show"):
            return _NO_STASH
        if name == "worktree" and verb not in ("list", ""):
            return _NO_WORKTREE
        if self._writes_config(verb):
            return _NO_CONFIG_WRITE
        if self._changes_branch():
            return _NO_BRANCH_CHANGE
        if self._moves_refs():
            return _NO_REF_MOVE
        if self._erases_history(verb):
            return _NO_HISTORY_REWRITE
        if name == "checkout":
            return self._objection_to_checkout(exists)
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

    def _writes_config(self, verb: str) -> bool:
        if self._subcommand == "remote":
            return verb in _REMOTE_WRITES
        if self._subcommand == "branch":
            return self._has("-u --set-upstream-to --unset-upstream")
        if self._subcommand != "config" or verb in ("get", "list"):
            return False
        if any(option.startswith("--get") for option in self._options):
            return False
        return verb in _CONFIG_VERBS or self._has(_CONFIG_WRITES) or len(self._operands) > 1

    def _changes_branch(self) -> bool:
        if self._subcommand == "branch":
            return self._has("-f -d -D -m -M -C --force --delete --move")
        if self._subcommand == "symbolic-ref":
            return self._has("-d --delete") or len(self._operands) > 1
        if self._subcommand == "rebase":  # `git rebase UPSTREAM BRANCH` first checks out BRANCH
            branch = self._operands if self._has("--root") else self._operands[1:]
            return branch not in ([], ["HEAD"])
        if self._subcommand == "checkout":
            return self._has("-b -B -d -t --orphan --detach --track")
        return self._subcommand == "switch"

    def _moves_refs(self) -> bool:
        if self._subcommand == "tag":
            return self._has("-d -f --delete --force")
        if self._subcommand == "rebase":
            return self._has("--update-refs")
        if self._subcommand not in ("fetch", "pull"):
            return False
        overwrites_tags = self._has("-t --tags") and self._has("-f --force")
        if overwrites_tags or self._values("-P --prune-tags"):
            return True
        targets = (refspec.partition(":")[2] for refspec in self._operands[1:])
        return any(target and not target.startswith("refs/remotes/") for target in targets)

    def _erases_history(self, verb: str) -> bool:
        if self._subcommand == "reflog":
            return verb in ("expire", "delete", "drop")
        if self._subcommand == "notes":
            return verb in ("remove", "prune") or self._has("-f --force")
        if self._subcommand == "replace":
            return bool(verb) and not self._has("-l --list")
        if self._subcommand == "gc":
            return self._options.get("--prune", "") not in ("", "never")
        if self._subcommand == "prune":
            return not self._has("-n --dry-run")
        return self._subcommand in ("filter-branch", "filter-repo", "fast-import")

    def _objection_to_checkout(self, exists: Callable[[str], bool]) -> str | None:
        """Object to `git checkout NAME` unless the name is clearly a file's.

        Git reads the name as a branch if it can, and the guard does not know the branches.
        """
        if self._paths or len(self._operands) != 1 or self._has("-p --patch --ours --theirs"):
            return None
        target = self._operands[0]
        if target == "HEAD" or "*" in target:
            return None
        if not exists(target):
            return _NO_BRANCH_CHANGE
        is_invalid_ref = any(part[:1] in ("", ".") for part in target.split("/"))
        is_plainly_a_file = "." in posixpath.basename(target) and not exists(f"{target}/")
        if is_invalid_ref or is_plainly_a_file or UNKNOWN in target:
            return None
        return _AMBIGUOUS_CHECKOUT.format(target)

    def _skips_hooks(self) -> bool:
        if self._subcommand not in _RUNS_HOOKS:
            return False
        sets_hooks_path = any(
            option.startswith("-c core.hookspath") for option in self._global_options
        )
        has_short_option = self._subcommand in ("commit", "am") and self._has("-n")
        return sets_hooks_path or has_short_option or self._has("--no-verify")
