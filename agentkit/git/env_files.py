"""Find a checkout's ignored `.env` files."""

import re

from agentkit.git.command import Git, terminated

_NAME = re.compile(r"\.env(?:\.[\w-]+)*")
_SAMPLE_ENDINGS = (".example", ".sample", ".template", ".dist", ".defaults", ".schema")
_DEPLOYED = {"production", "prod", "staging", "stage", "live"}
# Patterns on the command line outrank .gitignore. So git lists these files whether they are
# ignored or not, and still does not enter an ignored folder.
_PATTERNS = ("!.env", "!.env.*", ".env/", ".env.*/", "node_modules/", ".venv/", "/.agentkit/")


def ignored_env_files(git: Git) -> tuple[str, ...]:
    """Those at any depth outside ignored folders, except samples such as `.env.example`."""
    git = git.with_env(GIT_LITERAL_PATHSPECS="0")
    options = ("-z", "--others", "--exclude-standard", *(f"--exclude={p}" for p in _PATTERNS))
    untracked = git("ls-files", *options, "--", ":(glob)**/.env*", ok=None).fields
    paths = [
        path
        for path in untracked
        if _NAME.fullmatch(path.rpartition("/")[2]) and not path.endswith(_SAMPLE_ENDINGS)
    ]
    if not paths:
        return ()
    asked = terminated([f"./{path}" for path in paths])
    ignored = git("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=None).fields
    return tuple(sorted(path.removeprefix("./") for path in ignored))


def for_development(paths: tuple[str, ...]) -> tuple[str, ...]:
    """Without files such as `.env.production`, whose keys no worker should get unasked."""
    return tuple(p for p in paths if not _DEPLOYED & set(p.rpartition("/")[2].lower().split(".")))
