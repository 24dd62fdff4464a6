"""Rules for the names under `keep`: which are caches or build output, and which hold packages."""

from collections.abc import Collection

from agentkit.core.lazy_regex import lazy_regex

_CACHE = lazy_regex(
    r"__pycache__|.*\.py[co]|\.(\w+[-_.]?)?cache|\.(vite|vitest)(-\w+)?|\.te?mp"
    r"|\.(astro|hypothesis|mf|nitro|nx|nyc_output|turbo|DS_Store)"
)
"""Nearly all start with a dot: `lru-cache` and `tmp` are packages."""
_INSTALLER_NOTES = lazy_regex(
    r"\.(git|lock|package-lock\.json|modules\.yaml|pnpm-workspace-state.*\.json)"
    r"|install-state\.gz|uv_cache\.json|RECORD|SOURCES\.txt"
)
"""An install that changes no package may still rewrite these."""
_BUILD_FOLDER = lazy_regex(
    r"target|[._]?build|builddir|dist|out|obj|[Dd]ebug|[Rr]elease|coverage|htmlcov|_site"
    r"|(cmake-)?build[-_].+|bazel-.+|DerivedData|dist-newstyle|elm-stuff|zig-out|storybook-static"
    r"|\.(gradle|kotlin|cxx|bloop|next|nuxt|output|svelte-kit|angular|docusaurus|expo|swc"
    r"|stack-work|dart_tool)"
)
_CACHE_FOLDER = lazy_regex(r"(.*[-_.]|s?c|go)?caches?")
_PACKAGE_FOLDER = lazy_regex(
    r"node_modules|bower_components|jspm_packages|(site|dist)-packages|__pypackages__"
    r"|\.?v?env|vendor|deps|Pods|\.yarn|\.bundle"
)
_ENVIRONMENT_MARKER = lazy_regex(r"pyvenv\.cfg|conda-meta|.*\.dist-info")
_BUILD_MARKERS = frozenset(("CACHEDIR.TAG", "CMakeCache.txt", "build.ninja"))
_MANIFEST = lazy_regex(
    r"(package|composer|deno)\.json|pyproject\.toml|setup\.(py|cfg)|Pipfile|Gemfile|Podfile"
    r"|go\.(mod|sum)|mix\.exs|environment\.ya?ml|pnpm-workspace\.yaml|npm-shrinkwrap\.json"
    r"|.*(requirements|constraints).*\.(txt|in)|.*\.lockb?|.*-lock\.(json|yaml)"
)


def is_written_by_tools(name: str) -> bool:
    """Whether a file or folder among installed packages changes when tools merely run."""
    return bool(_CACHE.fullmatch(name) or _INSTALLER_NOTES.fullmatch(name))


def is_cache(path: str) -> bool:
    """Whether a kept path is named like a cache. `.yarn/cache` and `vendor/cache` hold packages."""
    *folders, name = path.split("/")
    if _CACHE.fullmatch(name):
        return True
    return bool(_CACHE_FOLDER.fullmatch(name)) and not any(map(is_package_folder, folders))


def is_build_folder(path: str, names: Collection[str]) -> bool:
    """Whether a kept folder with these entries holds what a build makes from the source."""
    parts = path.split("/")
    if any(map(is_package_folder, parts)):
        return False
    return bool(_BUILD_FOLDER.fullmatch(parts[-1])) or not _BUILD_MARKERS.isdisjoint(names)


def is_package_folder(name: str) -> bool:
    """Whether a folder has a name under which package managers install."""
    return bool(_PACKAGE_FOLDER.fullmatch(name))


def holds_python_packages(names: Collection[str]) -> bool:
    """Whether a folder with these entries is a virtual environment, or pip installed into it."""
    return any(map(_ENVIRONMENT_MARKER.fullmatch, names))


def is_manifest(path: str) -> bool:
    """Whether a file is named like a list of dependencies or its lock file."""
    *folders, name = path.split("/")
    return bool(_MANIFEST.fullmatch(name)) or folders[-1:] == ["requirements"]
