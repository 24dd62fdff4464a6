"""Find a checkout's ignored `.env` files."""

import re

from agentkit.git.command import Git, nul_terminated

_DOTENV_NAME = r"\.env(?:\.[\w-]+)*"
_ENV_FILE_NAME = r"\.env(?:rc)?(?:[._-][\w-]+)*|.+\.env"
_SAMPLE_ENDINGS = (".example", ".sample", ".template", ".dist", ".defaults", ".schema")
_DEPLOYMENT_WORDS = {"production", "prod", "staging", "stage", "live"}
# Patterns on the command line outrank .gitignore. So git lists these files whether they are
# ignored or not, and still does not enter an ignored folder.
_PATTERNS = ("!.env*", "!*.env", ".env*/", "*.env/", "node_modules/", ".venv/", "/.agentkit/")


def ignored_env_files(git: Git) -> tuple[str, ...]:
    """Return the ignored files such as `.env.local`, `prod.env` and `.envrc`, at any depth.

    Samples such as `.env.example`, and files inside ignored folders, are left out.
    """
    git = git.with_globs()
    options = ("-z", "--others", "--exclude-standard", *(f"--exclude={p}" for p in _PATTERNS))
    untracked = git("ls-files", *options, "--", ":(glob)**/*.env*", ok=None).fields
    paths = [
        path
        for path in untracked
        if re.fullmatch(_ENV_FILE_NAME, path.rpartition("/")[2])
        and not path.endswith(_SAMPLE_ENDINGS)
    ]
    if not paths:
        return ()
    stdin_paths = nul_terminated([f"./{path}" for path in paths])
    ignored = git("check-ignore", "--no-index", "-z", "--stdin", stdin=stdin_paths, ok=None).fields
    return tuple(sorted(path.removeprefix("./") for path in ignored))


def for_development(paths: tuple[str, ...]) -> tuple[str, ...]:
    """Return the files that a program loads in development, unlike `.env.production`."""
    return tuple(path for path in paths if _is_for_development(path.rpartition("/")[2]))


def _is_for_development(name: str) -> bool:
    words = name.lower().split(".")
    return bool(re.fullmatch(_DOTENV_NAME, name)) and _DEPLOYMENT_WORDS.isdisjoint(words)
