"""Archive what this version of agentkit leaves on disk. Every later version must open it.

    tests/isolate python -m tests.support.stored NAME

writes `tests/stored/NAME.tar.gz`. Add one when a format changes, and never replace one.
With `rivals` as a second argument, it writes `tests/stored/rivals/NAME.tar.gz`: under version 1,
several runs there each have their own entry for one task.
"""

import io
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.agents import PROVIDERS_BIN
from tests.support.hooked import HOOKED
from tests.support.repo import PROJECT, Repo

FOLDER = PROJECT / "tests/stored"
_KEPT_IN_HOME = (".claude/settings.json", ".codex/*.json", ".codex/*.toml", ".config/agentkit/*")
_HOOK_FOLDERS = (".grok/hooks/*", ".pi/agent/extensions/*", ".copilot/hooks/*")
_PLAN = """\
- [ ] T1 [P] Land
- [ ] T2 [P] Be held
- [ ] T3 [P] Ask
- [ ] T4 [P] Fail
"""
_WORKER = """\
brief=$(cat)
echo "$AGENTKIT_TASK" >>"$AGENTKIT_TASK.txt"
case $AGENTKIT_TASK:$brief in
T3:*"The user answers"* | T4:*"Try again"*) ;;
T3:*) echo '{"decision": "ask", "summary": "Unsure.", "questions": ["Which?"]}' ;;
T4:*) exit 1 ;;
esac
"""
_SETTINGS = """\
[run]
provider = "script"
attempts = 1
checks = ["test -e README.md"]

[gates]
forbidden = ["migrations/"]

[providers.script]
command = ["sh", "worker.sh"]
"""


def _places(base):
    """Return the paths that differ between machines, by their placeholder in an archive."""
    return {b"@PYTHON@": sys.executable.encode(), b"@BASE@": str(base).encode()}


def unpack(archive, base):
    """Extract an archive into `base`, and return its repository."""
    with tarfile.open(archive) as tar:
        for member in tar:
            content = tar.extractfile(member).read()
            for word, place in _places(base).items():
                content = content.replace(word, place)
            file = base / member.name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(member.mode)
    (base / "repo/.git/refs").mkdir(exist_ok=True)  # an archive has no empty folders
    return Repo(base)


def _use(repo):
    repo.env["PATH"] += f":{PROVIDERS_BIN}"
    repo.commit({"PLAN.md": _PLAN, "worker.sh": _WORKER, ".agentkit.toml": _SETTINGS})
    repo.sh("agentkit config set --user run.jobs 2; agentkit hooks install --git")
    for provider in HOOKED:
        repo.sh(f"agentkit hooks install --provider {provider}")
    repo.agentkit("run", "T1", "--idempotency-key", "first")
    repo.agentkit("run", "T2", "T3", "T4", "--no-land", exits=1)
    repo.agentkit("send", "T3", "Mind the gap.")


def _use_with_rivals(repo):
    worker = 'cat >/dev/null; echo "$AGENTKIT_DISPATCH" >>"$AGENTKIT_TASK.txt"\n'
    repo.commit({"PLAN.md": "- [ ] T1 [P] One\n", "worker.sh": worker, ".agentkit.toml": _SETTINGS})
    repo.agentkit("run", "--all", "--no-land")
    repo.commit({"PLAN.md": "- [ ] T1 [P] One\n- [ ] T2 [P] Two\n- [ ] T3 [P] Three\n"})
    repo.agentkit("run", "T2", "T3", "--no-land")
    repo.agentkit("send", "T1", "Once more.")  # the first run now does T2 and T3 as well
    repo.agentkit("wait", "T1")
    repo.agentkit("land", "T3")


def _strip(repo):
    """Delete what is not a stored format: slots, logs and sample hooks."""
    git = repo.path / ".git"
    for folder in (".agentkit/dispatch-worktrees", ".git/worktrees", ".git/agentkit/slots"):
        shutil.rmtree(repo.path / folder)
    repo.agentkit("gc", "--older-than", "0s")
    repo.git("gc", "-q")
    for sample in git.glob("hooks/*.sample"):
        sample.unlink()
    with closing(sqlite3.connect(git / "agentkit/ledger.db")) as ledger:
        ledger.execute("VACUUM")


def _pack(repo, archive):
    home = (file for glob in (*_KEPT_IN_HOME, *_HOOK_FOLDERS) for file in repo.home.glob(glob))
    with tarfile.open(archive, "x:gz") as tar:
        for file in sorted(filter(Path.is_file, (*repo.path.rglob("*"), *home))):
            content = file.read_bytes()
            for word, place in _places(repo.base).items():
                assert b"\0" not in content or place not in content, f"{file} names this machine"
                content = content.replace(place, word)
            member = tarfile.TarInfo(str(file.relative_to(repo.base)))
            member.size, member.mode = len(content), file.stat().st_mode & 0o777
            tar.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        made = Repo(Path(folder).resolve()).init()
        made.user_file.unlink()  # it grants a path on this machine, which the ledger would keep
        with_rivals = sys.argv[2:] == ["rivals"]
        (_use_with_rivals if with_rivals else _use)(made)
        _strip(made)
        destination = FOLDER / "rivals" if with_rivals else FOLDER
        destination.mkdir(exist_ok=True)
        _pack(made, destination / f"{sys.argv[1]}.tar.gz")
