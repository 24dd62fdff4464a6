"""Read the user's stash."""

from agentkit.git.repository import Repository


def entries(repo: Repository) -> tuple[str, ...]:
    """Return the commit of each stash entry, newest first."""
    if not repo.objects.resolve("refs/stash"):
        return ()
    reply = repo.git("rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
    return tuple(reply.text.split())
