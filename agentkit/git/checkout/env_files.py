"""Find a checkout's ignored `.env` files."""

import re

from agentkit.git.command import Git, terminated

_USUAL_NAME = r"\.env(?:\.[\w-]+)*"
_NAME = r"\.env(?:rc)?(?:[._-][\w-]+)*|.+\.env"
_SAMPLE_ENDINGS = (".example", ".sample", ".template", ".dist", ".defaults", ".schema")
_DEPLOYED = {"production", "prod", "staging", "stage", "live"}
# Patterns on the command line outrank .gitignore. So git lists these files whether they are
# ignored or not, and still does not enter an ignored folder.
_PATTERNS = ("!.env*", "!*.env", ".env*/", "*.env/", "node_modules/", ".venv/", "/.agentkit/")


def ignored_env_files(git: Git) -> tuple[str, ...]:
    """Files such as `.env.local`, `prod.env` and `.envrc`, at any depth outside ignored folders.

    Samples such as `.env.example` are left out.
    """
    git = git.with_globs()
    options = ("-z", "--others", "--exclude-standard", *(f"--exclude={p}" for p in _PATTERNS))
    untracked = git("ls-files", *options, "--", ":(glob)**/*.env*", ok=None).fields
    paths = [
        path
        for path in untracked
        if re.fullmatch(_NAME, path.rpartition("/")[2]) and not path.endswith(_SAMPLE_ENDINGS)
    ]
    if not paths:
        return ()
    asked = terminated([f"./{path}" for path in paths])
    ignored = git("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=None).fields
    return tuple(sorted(path.removeprefix("./") for path in ignored))


def for_development(paths: tuple[str, ...]) -> tuple[str, ...]:
    """Those that a program loads in development. No worker gets `.env.production` unasked."""
    return tuple(path for path in paths if _is_for_development(path.rpartition("/")[2]))


def _is_for_development(name: str) -> bool:
    return bool(re.fullmatch(_USUAL_NAME, name)) and not _DEPLOYED & set(name.lower().split("."))
