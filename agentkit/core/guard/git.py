"""The git commands that would reach past a worker's worktree: refs and config are shared."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence

from agentkit.core.guard.command import UNKNOWN

_LANDS = "Leave your changes in the worktree: agentkit checks them and lands them."
_STASH = (
    "git stash is not allowed: the stash is shared with the user and other workers. To set "
    "changes aside, use `git diff > .agentkit/out/saved.patch`; to see an old file, `git show`."
)
_WORKTREE = "git worktree is not allowed, but for `list`. Work in the worktree that you were given."
_CONFIG = (
    "Writing git's config is not allowed: it is shared with the user. "
    "Give a setting for one command instead: `git -c name=value ...`."
)
_BRANCH = (
    "Changing branches is not allowed: stay where you are. "
    "To restore files, use `git restore FILE` or `git checkout REV -- FILE`."
)
_AMBIGUOUS = (
    "`git checkout {0}` would change branches if one had that name, and that is not allowed. "
    "To restore the files, use `git checkout -- {0}`."
)
_MOVES = "That would move a local branch or tag, and those are shared with the user. " + _LANDS
_ERASES = "That would erase or rewrite history that is shared with the user. " + _LANDS
_VERIFY = "Skipping git's hooks is not allowed. Fix what the hook reports, or leave it uncommitted."

_VALUED_BEFORE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_FETCH_VALUED = "-j -o --jobs --depth --deepen --filter --shallow-since --upload-pack"
_VALUED = {
    "commit": "-m -F -C -c -t --message --file --author --date --trailer --fixup --squash",
    "merge": "-m -F -s -X --message --file",
    "config": "-f -t --file --blob --type --default --comment --value --url",
    "checkout": "-b -B --orphan --conflict --pathspec-from-file",
    "branch": "--sort --format --contains --merged --no-merged --points-at",
    "symbolic-ref": "-m",
    "rebase": "-x -s -X -C --onto --exec --strategy --strategy-option --whitespace --empty",
    "fetch": _FETCH_VALUED,
    "pull": f"{_FETCH_VALUED} -s -X --strategy --strategy-option",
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
_VERIFYING = ("commit", "merge", "rebase", "am", "pull", "cherry-pick", "revert")
_CONFIG_WRITES = (
    "-e --edit --add --unset --unset-all --replace-all --rename-section --remove-section"
)
_CONFIG_VERBS = ("set", "unset", "edit", "rename-section", "remove-section")
_CHECKOUT_WRITES = (
    "add am bisect checkout checkout-index cherry-pick clean commit merge mv pull read-tree "
    "rebase reset restore revert rm sparse-checkout stage update-index"
)
_REMOTE_WRITES = ("add", "remove", "rm", "rename", "set-url", "set-branches")
_READERS = (
    "annotate archive blame bundle cat-file check-attr check-ignore check-ref-format cherry clone "
    "count-objects describe diff diff-files diff-index diff-tree fetch for-each-ref format-patch "
    "fsck grep hash-object help init log ls-files ls-remote ls-tree merge-base merge-tree name-rev "
    "range-diff rev-list rev-parse shortlog show show-branch show-ref status var verify-commit "
    "verify-tag version whatchanged "
    "branch config reflog remote stash symbolic-ref tag worktree"
)
"""They change no checkout. `outputs` and `objection` cover the forms of them that write."""
_READING_VERBS = {
    "bisect": ("log",),
    "lfs": ("env", "ls-files", "status"),
    "notes": ("", "list", "show"),
    "sparse-checkout": ("list",),
    "submodule": ("", "status", "summary"),
}
_PLACE_OPTIONS = {"--git-dir": "GIT_DIR", "--work-tree": "GIT_WORK_TREE"}
_PLACE_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")


class GitCall:
    def __init__(self, arguments: Sequence[str], cwd: str, variables: Mapping[str, str]) -> None:
        self.folder = cwd
        self._places = {name: variables[name] for name in _PLACE_VARIABLES if variables.get(name)}
        self._overrides: list[str] = []
        self._name = ""
        words = iter(arguments)
        for word in words:
            if not word.startswith("-") or word == "--help":
                self._name = word
                break
            option, _, value = word.partition("=")
            if word in _VALUED_BEFORE:
                value = next(words, "")
            if option == "-C":
                self.folder = posixpath.join(self.folder, value)
            elif option in _PLACE_OPTIONS:
                self._places[_PLACE_OPTIONS[option]] = value
            else:
                self._overrides.append(f"{option} {value}".casefold())
        self._options: dict[str, str] = {}
        self._operands: list[str] = []
        self._paths: list[str] = []
        valued = _VALUED.get(self._name, "").split()
        for word in words:
            if word == "--":
                self._paths = list(words)
            elif not word.startswith("-") or word == "-":
                self._operands.append(word)
            else:
                self._take_option(word, valued, words)

    def places(self) -> list[str]:
        """The folder that it runs in, and the git dir, work tree and index that it is given."""
        named = [posixpath.join(self.folder, path) for path in self._places.values()]
        if "GIT_DIR" in self._places and "GIT_WORK_TREE" in self._places:
            return named
        return [self.folder, *named]

    def is_local(self) -> bool:
        """Whether it touches only the repository in its places."""
        return not (self._name == "push" or self._has("--global --system"))

    def only_reads(self) -> bool:
        """Whether it is known to leave a checkout's files, index and HEAD alone."""
        if self._name in ("", "--help", *_READERS.split()) or self._has("-h --help --dry-run"):
            return True
        if self._name == "apply":
            return self._has("--check --stat --numstat --summary") and not self._has("--apply")
        if self._name in ("add", "clean", "mv", "rm"):
            return self._has("-n")
        return next(iter(self._operands), "") in _READING_VERBS.get(self._name, ())

    def outputs(self) -> list[str]:
        """The files and folders that it is told to create."""
        names = self._values("--output")
        if self._name == "archive":
            names += self._values("-o")
        elif self._name == "format-patch" and not self._has("--stdout"):
            names = names or self._values("-o --output-directory") or ["."]
        elif self._name == "clone":
            names = (self._operands[1:2] or ["."]) + self._values("--separate-git-dir")
        elif self._name == "init":
            names = self._operands[:1] or ["."]
        elif self._name == "bundle" and self._operands[:1] == ["create"]:
            names = self._operands[1:2]
        return [posixpath.join(self.folder, name) for name in names if name not in ("", "-")]

    def changes_checkout(self) -> bool:
        """Whether it writes the index or HEAD, or can wipe uncommitted work."""
        if self._name == "apply":
            return self._has("-3 --3way --index --cached -N --intent-to-add")
        return self._name in _CHECKOUT_WRITES.split() and not self._has("-h --help --dry-run")

    def objection(self, exists: Callable[[str], bool]) -> str | None:
        name, verb = self._name, next(iter(self._operands), "")
        if self._has("-h --help"):
            return None
        if name in ("push", "update-ref"):
            return f"git {name} is not allowed. {_LANDS}"
        if name == "stash" and verb not in ("list", "show"):
            return _STASH
        if name == "worktree" and verb not in ("list", ""):
            return _WORKTREE
        if self._writes_config(verb):
            return _CONFIG
        if self._changes_branch():
            return _BRANCH
        if self._moves_refs():
            return _MOVES
        if self._erases_history(verb):
            return _ERASES
        if name == "checkout":
            return self._against_lone_name(exists)
        return _VERIFY if self._skips_hooks() else None

    def _take_option(self, word: str, valued: Sequence[str], rest: Iterator[str]) -> None:
        """Note an option or a bundle of them. A value may be the next word in `rest`."""
        if word.startswith("--"):
            name, _, value = word.partition("=")
            self._options[name] = next(rest, "") if word in (*valued, "--output") else value
            return
        for end, letter in enumerate(word[1:], 2):
            if f"-{letter}" in valued:
                self._options[f"-{letter}"] = word[end:] or next(rest, "")
                break
            self._options[f"-{letter}"] = ""
            if self._name == "commit" and letter in "uS":  # the rest is an optional value
                break

    def _has(self, options: str) -> bool:
        """Git also accepts the start of a long option, such as `--del`."""
        return any(name.startswith(given) for name in options.split() for given in self._options)

    def _values(self, options: str) -> list[str]:
        return [self._options[name] for name in options.split() if name in self._options]

    def _writes_config(self, verb: str) -> bool:
        if self._name == "remote":
            return verb in _REMOTE_WRITES
        if self._name == "branch":
            return self._has("-u --set-upstream-to --unset-upstream")
        if self._name != "config" or verb in ("get", "list"):
            return False
        if any(option.startswith("--get") for option in self._options):
            return False
        return verb in _CONFIG_VERBS or self._has(_CONFIG_WRITES) or len(self._operands) > 1

    def _changes_branch(self) -> bool:
        if self._name == "branch":
            return self._has("-f -d -D -m -M -C --force --delete --move")
        if self._name == "symbolic-ref":
            return self._has("-d --delete") or len(self._operands) > 1
        if self._name == "rebase":  # it first checks out the branch that follows the upstream
            return self._operands[0 if self._has("--root") else 1 :] not in ([], ["HEAD"])
        if self._name == "checkout":
            return self._has("-b -B -d -t --orphan --detach --track")
        return self._name == "switch"

    def _moves_refs(self) -> bool:
        if self._name == "tag":
            return self._has("-d -f --delete --force")
        if self._name not in ("fetch", "pull"):
            return self._name == "rebase" and self._has("--update-refs")
        if self._values("-P --prune-tags") or (self._has("-t --tags") and self._has("-f --force")):
            return True
        targets = (refspec.partition(":")[2] for refspec in self._operands[1:])
        return any(target and not target.startswith("refs/remotes/") for target in targets)

    def _erases_history(self, verb: str) -> bool:
        if self._name == "reflog":
            return verb in ("expire", "delete", "drop")
        if self._name == "notes":
            return verb in ("remove", "prune") or self._has("-f --force")
        if self._name == "replace":
            return bool(verb) and not self._has("-l --list")
        if self._name == "gc":
            return self._options.get("--prune", "") not in ("", "never")
        if self._name == "prune":
            return not self._has("-n --dry-run")
        return self._name in ("filter-branch", "filter-repo", "fast-import")

    def _against_lone_name(self, exists: Callable[[str], bool]) -> str | None:
        """Git takes the name for a branch if it can, and the guard does not know the branches."""
        if self._paths or len(self._operands) != 1 or self._has("-p --patch --ours --theirs"):
            return None
        target = self._operands[0]
        if target == "HEAD" or "*" in target:
            return None
        if not exists(target):
            return _BRANCH
        is_no_ref = any(part[:1] in ("", ".") for part in target.split("/")) or UNKNOWN in target
        is_plainly_a_file = "." in posixpath.basename(target) and not exists(f"{target}/")
        return None if is_no_ref or is_plainly_a_file else _AMBIGUOUS.format(target)

    def _skips_hooks(self) -> bool:
        if self._name not in _VERIFYING:
            return False
        moved = any(option.startswith("-c core.hookspath") for option in self._overrides)
        short = self._name in ("commit", "am") and self._has("-n")
        return moved or short or self._has("--no-verify")
