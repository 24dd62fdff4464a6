"""A slot's private git dir, which the git commands of workers, checks and hooks use.

It is a whole repository that borrows the user's objects, and has copies of their refs and config.
Whatever is done to it changes nothing of the user's. It lies inside the slot's real git dir, so
that the user's `includeIf "gitdir:..."` settings apply to it too.

Agentkit reads its files directly, and never runs git with its config or hooks.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentkit.files import make_folders_writable, remove_tree, write_atomically
from agentkit.git import crypt_keys, lfs
from agentkit.git.command import quote
from agentkit.git.links import PRIVATE_DIR
from agentkit.git.repository import Repository
from agentkit.git.slots import git_dirs, private_config, private_hooks, slot_damage
from agentkit.git.slots.frozen import FrozenRepository, list_refs

_COPIED_FILES = ("info/exclude", "info/attributes", "info/grafts", "shallow")
_GIVEN_REFS = "agentkit-refs"
"""A file in the real git dir with the refs that agentkit wrote, in the format of `packed-refs`."""
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")
_MAX_SYMREF_DEPTH = 5


class PrivateGitDir:
    """The private git dir inside `real`. It may be missing, and any part of it may be damaged."""

    def __init__(self, repo: Repository, real: Path) -> None:
        self._repo = repo
        self._real = real
        self.path = real / PRIVATE_DIR
        self.modules = real / "modules"
        """The git dirs of the slot's submodules. They outlast a reset, to save cloning them."""

    def build(self, commit: str) -> None:
        """Fill the empty folder, with HEAD detached at `commit` and a copy of the real index."""
        repo = self._repo
        for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
            (self.path / folder).mkdir(parents=True)
        self._borrow_objects(repo.common / "objects")
        self._write_refs(list_refs(repo))
        sources = dict.fromkeys(_COPIED_FILES, repo.common)
        sources |= {"index": self._real, "info/sparse-checkout": self._real}
        for name, source in sources.items():
            if (source / name).is_file():
                shutil.copy2(source / name, self.path / name)  # git needs the index's mtime
        crypt_keys.link(repo.crypt.keys, self.path)
        self.modules.mkdir(exist_ok=True)
        (self.path / "modules").symlink_to("../modules")
        hook_settings = private_hooks.install(repo, self.path)
        private_config.write(repo, self._real, self.path / "config", hook_settings)
        self.detach(commit)

    def limit_to(self, frozen: FrozenRepository, work: str | None) -> None:
        """Take away the objects and refs that are newer than `frozen`, except those of `work`."""
        if work:
            pack = ("pack-objects", "-q", "--revs", "--stdout")
            objects = self._repo.git(*pack, stdin=f"{work}\n^{work}^\n".encode()).out
            name = self.path / "objects/pack" / f"pack-{work}.pack"
            self._repo.git("index-pack", "--stdin", str(name), stdin=objects)
        self._borrow_objects(frozen.objects)
        self._write_refs(frozen.refs())

    def _borrow_objects(self, objects: Path) -> None:
        """Name `objects` as an alternate. git-lfs understands only plain absolute paths.

        It also finds the user's LFS files that way, in `../lfs` beside each alternate.
        """
        alternates = [str(objects)]
        storage = lfs.storage(self._repo)
        if storage != objects.parent / "lfs":
            source = self.path / "lfs-source"
            remove_tree(source)
            (source / "objects").mkdir(parents=True)
            (source / "lfs").symlink_to(storage)
            alternates.append(str(source / "objects"))
        lines = [quote(path) if "\n" in path else path for path in alternates]
        (self.path / "objects/info/alternates").write_bytes(os.fsencode("\n".join([*lines, ""])))

    def _write_refs(self, listing: bytes) -> None:
        packed = [b"# pack-refs with: sorted \n"]
        for line in listing.splitlines():
            entry, _, target = line.rpartition(b" ")
            if target:
                self._write(os.fsdecode(entry.partition(b" ")[2]), f"ref: {os.fsdecode(target)}")
            else:
                packed.append(entry + b"\n")
        for file in (self.path / "packed-refs", self._real / _GIVEN_REFS):
            file.write_bytes(b"".join(packed))

    def empty(self) -> None:
        """Delete the contents. The folder stays: a running agent's sandbox is tied to its inode."""
        if self.path.is_symlink() or not self.path.is_dir():
            remove_tree(self.path)
            return
        if not os.access(self.path, os.R_OK | os.W_OK | os.X_OK):
            make_folders_writable(self.path)
        for entry in self.path.iterdir():
            remove_tree(entry)

    def delete(self) -> None:
        remove_tree(self.path)
        (self._real / _GIVEN_REFS).unlink(missing_ok=True)
        with suppress(OSError):
            self.modules.rmdir()  # `git worktree remove` refuses even an empty one

    def is_whole(self) -> bool:
        """Whether it has the files without which git would not accept it as a repository."""
        files = ("config", "objects/info/alternates")
        has_files = all(os.path.isfile(self.path / name) for name in files)
        has_refs = os.path.isdir(self.path / "refs")
        return has_files and has_refs and slot_damage.is_valid_head(self.path / "HEAD")

    def has_valid_config(self) -> bool:
        return not self._repo.git("config", "-l", "--file", str(self.path / "config"), ok=None).code

    def reader(self) -> Repository:
        """Return the user's repository as it would be with the objects of this git dir added."""
        objects = self.path / "objects"
        return self._repo.with_objects(objects) if os.path.isdir(objects) else self._repo

    def detach(self, commit: str) -> None:
        self._write("HEAD", commit)

    @contextmanager
    def on_branch(self, branch: str, commit: str) -> Iterator[None]:
        """Put HEAD on a branch at `commit`, and detach it there afterwards. No file changes."""
        self._write(f"refs/heads/{branch}", commit)
        self._write("HEAD", f"ref: refs/heads/{branch}")
        try:
            yield
        finally:
            self.detach(commit)

    def add_ref(self, ref: str, commit: str) -> None:
        """Copy a ref that the user's repository gained after this git dir was built."""
        with (self._real / _GIVEN_REFS).open("ab") as given:
            given.write(os.fsencode(f"{commit} {ref}\n"))
        self._write(ref, commit)

    def _write(self, ref: str, value: str) -> None:
        file = self.path / ref
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, os.fsencode(f"{value}\n"), 0o644)

    def resolve(self, ref: str) -> str | None:
        """Return the object id that HEAD or a full ref name has, or None."""
        for _ in range(_MAX_SYMREF_DEPTH):
            value = self._read(ref).strip() or _parse_refs(self._read("packed-refs")).get(ref, "")
            if not value.startswith("ref: "):
                return value if _OBJECT_ID.fullmatch(value) else None
            ref = value.removeprefix("ref: ")
        return None

    def changed_refs(self) -> dict[str, str]:
        """Return the object id of each ref that was created or moved here, except symbolic ones."""
        packed, given = self._read("packed-refs"), self._read(f"../{_GIVEN_REFS}")
        refs = {} if packed == given else _parse_refs(packed)
        for folder, _, names in os.walk(self.path / "refs"):
            for name in names:
                ref = os.path.relpath(f"{folder}/{name}", self.path)
                value = self._read(ref).strip()
                if _OBJECT_ID.fullmatch(value):
                    refs[ref] = value
        if not refs:
            return {}
        before = _parse_refs(given)
        return {ref: value for ref, value in refs.items() if value != before.get(ref)}

    def given_ids(self) -> set[str]:
        """Return the object ids of the refs that were copied from the user's repository."""
        return set(_parse_refs(self._read(f"../{_GIVEN_REFS}")).values())

    def reflog(self, ref: str) -> list[tuple[str, str, str]]:
        """Return the old id, new id and message of each change to a ref, oldest first."""
        entry = rf"(?m)^({_OBJECT_ID.pattern}) ({_OBJECT_ID.pattern}) [^\t\n]*\t?(.*)"
        return re.findall(entry, self._read(f"logs/{ref}"))

    def added_excludes(self) -> list[str]:
        """Return the lines that were added here to `info/exclude`."""
        given = os.fsdecode(git_dirs.read_bytes(self._repo.common / "info/exclude")).splitlines()
        return [line for line in self._read("info/exclude").splitlines() if line not in given]

    def added_worktrees(self) -> list[Path]:
        """Return the git dirs of the worktrees that were added to this repository."""
        return sorted((self.path / "worktrees").glob("*"))

    def _read(self, name: str) -> str:
        try:
            return os.fsdecode(git_dirs.read_bytes(self.path / name))
        except PermissionError:
            make_folders_writable(self.path)
            (self.path / name).chmod(0o644)
            return os.fsdecode(git_dirs.read_bytes(self.path / name))


def _parse_refs(packed: str) -> dict[str, str]:
    """Return the object id of each ref in the text of a `packed-refs` file."""
    return {ref: id_ for id_, ref in re.findall(r"(?m)^([0-9a-f]{40,64}) (.+)", packed)}
