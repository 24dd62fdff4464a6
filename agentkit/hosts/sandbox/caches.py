"""The caches of package managers and build tools, which every confined command may write.

The table names no folder that belongs on PATH and no settings, since the user's own sessions run
those. `locations.py` explains its patterns.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache

from agentkit.hosts.sandbox.locations import Locations

PNPM_STORE = "$pnpm_config_store_dir | $npm_config_store_dir | $PNPM_HOME/store"
_CARGO_LOCKS = (".package-cache", ".package-cache-mutate")
"""Without them, parallel tasks would unpack a crate at once."""
_UVX_FILES = (".lock", ".gitignore")
"""`uvx` opens them in the folder of the user's installed tools, which stays read-only."""
_GRADLE_FOLDERS = (
    "caches",
    "wrapper",
    "daemon",
    "native",
    "jdks",
    "workers",
    "notifications",
    ".tmp",
)

_BY_PROGRAMS: dict[str, tuple[str, ...]] = {
    # A tool that a project installs for itself is listed under its runtime.
    "python3 python uv": (
        "$PIP_CACHE_DIR | @cache/pip",
        "$UV_CACHE_DIR | $XDG_CACHE_HOME/uv",
        "$VIRTUALENV_OVERRIDE_APP_DATA | @cache/virtualenv",
    ),
    "python3 python uv pre-commit": ("$PRE_COMMIT_HOME | $XDG_CACHE_HOME/pre-commit",),
    "prek": ("$PREK_HOME | $XDG_CACHE_HOME/prek",),
    "uv": (
        "$UV_PYTHON_INSTALL_DIR | $XDG_DATA_HOME/uv/python",
        "$UV_PYTHON_CACHE_DIR",
        *(f"$UV_TOOL_DIR/{name}" for name in _UVX_FILES),
    ),
    "poetry": (
        "$POETRY_CACHE_DIR | @cache/pypoetry",
        "$POETRY_VIRTUALENVS_PATH",
    ),
    "pipenv": (
        "$PIPENV_CACHE_DIR | @cache/pipenv",
        "$WORKON_HOME | $XDG_DATA_HOME/virtualenvs",
    ),
    "hatch": (
        "$HATCH_CACHE_DIR | @cache/hatch",
        "$HATCH_DATA_DIR/env | @data/hatch/env",
    ),
    "pdm": (
        "$PDM_CACHE_DIR | @cache/pdm",
        "$PDM_LOG_DIR | @state/pdm",
    ),
    "node": (
        "$npm_config_cache | ~/.npm",
        "$npm_config_devdir | @cache/node-gyp",
        "$COREPACK_HOME | $XDG_CACHE_HOME/node/corepack",
        "$PUPPETEER_CACHE_DIR | ~/.cache/puppeteer",
        "$CYPRESS_CACHE_FOLDER | @cache/Cypress",
    ),
    "node python3 python uv": ("$PLAYWRIGHT_BROWSERS_PATH | @cache/ms-playwright",),
    "pnpm": (
        PNPM_STORE,
        "$PNPM_HOME/.tools",
        "$npm_config_cache_dir | @cache/pnpm",
        "$npm_config_state_dir | $XDG_STATE_HOME/pnpm",
    ),
    "yarn": (
        "$YARN_CACHE_FOLDER | @cache/yarn",
        "$YARN_GLOBAL_FOLDER | ~/.yarn/berry",
    ),
    "bun": ("$BUN_INSTALL_CACHE_DIR | $BUN_INSTALL/install/cache",),
    "deno": ("$DENO_DIR | @cache/deno",),
    "cargo": (
        "$CARGO_HOME/registry",
        "$CARGO_HOME/git",
        *(f"$CARGO_HOME/{name}" for name in _CARGO_LOCKS),
        "$CARGO_TARGET_DIR",
    ),
    "rustup": (
        "$RUSTUP_HOME/toolchains",
        "$RUSTUP_HOME/downloads",
        "$RUSTUP_HOME/update-hashes",
        "$RUSTUP_HOME/tmp",
    ),
    "go": (
        "$GOCACHE | @cache/go-build",
        "$GOMODCACHE | $GOPATH/pkg/mod",
        "$GOPATH/pkg/sumdb",
        "$GOLANGCI_LINT_CACHE | @cache/golangci-lint",
        "$STATICCHECK_CACHE | @cache/staticcheck",
    ),
    "java": (
        "~/.m2/repository",
        "~/.m2/wrapper",
        *(f"$GRADLE_USER_HOME/{name}" for name in _GRADLE_FOLDERS),
    ),
    "ccache": ("$CCACHE_DIR | @cache/ccache", "$XDG_RUNTIME_DIR/ccache-tmp"),
    "sccache": ("$SCCACHE_DIR | @cache/sccache",),
    "zig": ("$ZIG_GLOBAL_CACHE_DIR | $XDG_CACHE_HOME/zig",),
    "dotnet": (
        "$NUGET_PACKAGES | ~/.nuget/packages",
        "$XDG_DATA_HOME/NuGet",
        "$NUGET_HTTP_CACHE_PATH",
    ),
    "bundle": ("$BUNDLE_USER_CACHE | $BUNDLE_USER_HOME/cache",),
    "composer": ("$COMPOSER_CACHE_DIR | @cache/composer",),
    "docker": ("$BUILDX_CONFIG | $DOCKER_CONFIG/buildx",),
    "fc-cache": ("$XDG_CACHE_HOME/fontconfig",),
}
"""The caches that are created if one of these programs is on PATH."""

_IF_PRESENT = (
    "@data/virtualenv",
    "@cache/pip-tools",
    "$POETRY_DATA_DIR/python",
    "@data/pdm/venvs",
    "$XDG_CACHE_HOME/matplotlib",
    "$HF_HUB_CACHE | $HF_HOME/hub",
    "$HF_HOME/datasets",
    "$HF_HOME/xet",
    "$TORCH_HOME | $XDG_CACHE_HOME/torch",
    "$MYPY_CACHE_DIR",
    "$RUFF_CACHE_DIR",
    "$PYTHONPYCACHEPREFIX",
    "@cache/typescript",
    "@cache/electron",
    "$XDG_CACHE_HOME/prisma",
    "$SE_CACHE_PATH | ~/.cache/selenium",
    "$COURSIER_CACHE | @cache/coursier",
    "~/.ivy2/cache",
    "~/.ccache",
    "$TF_PLUGIN_CACHE_DIR",
    "$XDG_CACHE_HOME/mesa_shader_cache",
)
"""The caches that no program on PATH points to, and the ones of older versions."""


def find(env: Mapping[str, str]) -> list[str]:
    """Return the real paths of the caches that exist, and of those that an installed tool needs."""
    locations = Locations(env)
    folders = [folder for folder in env.get("PATH", "").split(os.pathsep) if os.path.isabs(folder)]

    @cache
    def is_installed(program: str) -> bool:
        return any(os.access(f"{folder}/{program}", os.X_OK) for folder in folders)

    found = []
    for programs, patterns in (*_BY_PROGRAMS.items(), ("", _IF_PRESENT)):
        for path in filter(None, map(locations.expand, patterns)):
            if os.access(path, os.F_OK) or any(map(is_installed, programs.split())):
                found.append(os.path.realpath(path))
    return found


def prepare(caches: Iterable[str]) -> list[str]:
    """Create the missing caches, since a rule needs its path. Return the ones that now exist."""
    return [path for path in caches if os.access(path, os.F_OK) or _create(path)]


def _create(path: str) -> bool:
    with suppress(OSError):  # then the tool could not have created it either
        if os.path.basename(path) in (*_CARGO_LOCKS, *_UVX_FILES):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            open(path, "a").close()
        else:
            os.makedirs(path, exist_ok=True)
    return os.path.exists(path)
