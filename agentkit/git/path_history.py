"""Find when a path was added or deleted, in commits or in the uncommitted changes."""

from collections.abc import Sequence

from agentkit.git.history import DISPATCH_TRAILER
from agentkit.git.repository import Repository


def exists(repo: Repository, commit: str, path: str) -> bool:
    """Whether a commit has this file or folder."""
    return repo.objects.resolve(f"{commit}:{path}") is not None


def is_folder(repo: Repository, commit: str, path: str) -> bool:
    return exists(repo, commit, f"{path}/")


def commit_creating(repo: Repository, tip: str, path: str) -> str | None:
    """Return the commit since which a path has existed. Git reads no history older than that."""
    commits = repo.git("rev-list", "--remove-empty", "--topo-order", tip, "--", path).text.split()
    return commits[-1] if commits else None


def commits_removing(repo: Repository, revisions: str, path: str) -> list[str]:
    """Return the commits in a range that removed a path, oldest first."""
    options = ("--format=%H", "--diff-filter=D", "--no-renames", "--no-show-signature", "-s")
    git = repo.git.configured("log.follow=false")
    commits = git("log", *options, "--reverse", revisions, "--", path, ok=None).text.split()
    return [commit for commit in commits if not exists(repo, commit, path)]


def users_edits(repo: Repository, revisions: str, paths: Sequence[str]) -> list[str]:
    """Return the commits in a range that changed these paths, except landings, oldest first."""
    options = ("--reverse", "--invert-grep", f"--grep=^{DISPATCH_TRAILER}: ")
    return repo.git("rev-list", *options, revisions, "--", *paths, ok=None).text.split()


def staged(repo: Repository, status: str) -> list[str]:
    """Return the paths that the index adds (`A`) or deletes (`D`), compared with HEAD."""
    options = ("--cached", "--name-only", "-z", "--no-renames", f"--diff-filter={status}")
    return repo.git("diff-index", *options, "HEAD", "--").fields


def unstaged(repo: Repository, status: str, ending: str) -> list[str]:
    """Return the checkout's untracked (`A`) or missing (`D`) files whose names have this ending."""
    git = repo.git.with_globs()
    options = ("--deleted",) if status == "D" else ("--others", "--exclude-standard")
    return git("ls-files", "-z", *options, "--", f"*{ending}").fields
