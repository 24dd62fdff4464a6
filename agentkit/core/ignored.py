"""Rules for git-ignored paths: which are build output or private, and which a task asks for."""

import posixpath
import re
from collections.abc import Collection
from itertools import combinations
from pathlib import PurePosixPath

from msgspec import Struct

from agentkit.core.lazy_regex import lazy_regex
from agentkit.core.paths import PathSet, split_path

_BULKY_FOLDER = lazy_regex(
    r"node_modules|bower_components|jspm_packages|site-packages|__pycache__|__pypackages__|Pods"
    r"|\.?venv|\.(tox|nox|next|nuxt|gradle|terraform|yarn|pnpm-store|cache|\w+_cache)"
)
_OUTPUT_FOLDER = lazy_regex(
    r"dist|htmlcov|DerivedData|_build|_site|storybook-static|test-results|playwright-report"
    r"|dist-newstyle|elm-stuff|zig-(cache|out)|cmake-build-.*|.*\.egg-info"
)
_OUTPUT_FOLDER_OF_A_PROJECT = lazy_regex(
    r"build|out|target|obj|coverage|vendor|deps|Debug|Release"
    r"|\.(?!(github|storybook|devcontainer|vscode)$).*"
)
"""Away from a project's top folder, these names are also common for source: `src/build/`."""
_MANIFEST = lazy_regex(
    r"(package|composer)\.json|pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|pom\.xml|Gemfile"
    r"|build\.(gradle(\.kts)?|sbt)|CMakeLists\.txt|mix\.exs|pubspec\.yaml|.*\.(cs|fs|vcx)proj"
)
_OUTPUT_MARKERS = frozenset(("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt", ".git"))
_PRIVATE_FILE = lazy_regex(
    r"\.env([.-].*|rc)?|.*\.env|\.dev\.vars.*|\.(npmrc|pypirc|netrc|pgpass|htpasswd)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|.*\.(pem|key|p12|pfx|jks|keystore|tfvars|tfstate)"
    r"|\.?(secrets?|credentials)(\.(json|ya?ml|toml|ini|txt))?",
    re.IGNORECASE,
)
_SAMPLE_ENDINGS = (".example", ".sample", ".template")
_CACHE_FILE = lazy_regex(
    r".*\.(py[co]|sw[n-p]|tsbuildinfo|([cm]?js|css|ts)\.map)|.*~"
    r"|\.(DS_Store|coverage(\..*)?|.*cache)|Thumbs\.db"
)
_OUTPUT_FILE = lazy_regex(
    r".*\.(log|out|tmp|temp|bak|orig|rej|pid|cache|pyd|class|[jw]ar|[oa]|so|dylib|dll|exe|pdb"
    r"|beam|whl|egg|lcov|prof)|(coverage|junit)\.xml"
)
_CODE = lazy_regex(
    r".*(?<!\.min)\.([cm]?[jt]s|[jt]sx|vue|svelte|astro|css|s[ac]ss|less|pyi?|rb|rake|erb|php|go|rs"
    r"|java|kts?|scala|groovy|clj[sc]?|[cf]s|swift|mm?|[ch](pp|xx)?|cc|hh|dart|exs?|h?eex|[eh]rl"
    r"|hs|mli?|elm|lua|p[lm]|[rR]|jl|zig|nim|sol|(ba|z)?sh|ps1|proto|graphql)"
)
_COMPILED_FROM = {
    ".js": (".ts", ".tsx", ".jsx", ".coffee"),
    ".mjs": (".mts", ".ts"),
    ".cjs": (".cts", ".ts"),
    ".d.ts": (".ts", ".tsx"),
    ".css": (".scss", ".sass", ".less"),
}
_ASSET = lazy_regex(r".*\.(png|jpe?g|gif|webp|avif|ico|woff2?|[ot]tf)", re.IGNORECASE)
_WILDCARD = lazy_regex(r"[*?]")
_ONE_KIND_OF_FILE = lazy_regex(r"[^*?]*\*[^*?/]*\.[^*?/]+")


def is_bulky_folder(path: str) -> bool:
    """Whether a folder is named like installed packages or a tool's cache."""
    return bool(_BULKY_FOLDER.fullmatch(posixpath.basename(path)))


def is_output_folder(path: str) -> bool:
    """Whether a folder has a name that only build output has, such as `dist`."""
    return bool(_OUTPUT_FOLDER.fullmatch(posixpath.basename(path)))


def is_output_folder_of_project(path: str, neighbours: Collection[str]) -> bool:
    """Whether a folder such as `build` is at the top of the repository, or beside a manifest."""
    parent, name = posixpath.split(path)
    is_at_top = not parent or any(map(_MANIFEST.fullmatch, neighbours))
    return is_at_top and bool(_OUTPUT_FOLDER_OF_A_PROJECT.fullmatch(name))


def has_output_marker(names: Collection[str]) -> bool:
    """Whether a folder with these entries is a virtual environment, a cache or a repository."""
    return not _OUTPUT_MARKERS.isdisjoint(names)


def is_private(path: str) -> bool:
    """Whether a file is named like one that holds credentials, such as `.env`."""
    name = posixpath.basename(path)
    return bool(_PRIVATE_FILE.fullmatch(name)) and not name.endswith(_SAMPLE_ENDINGS)


def is_cache_file(path: str) -> bool:
    """Whether a file is named like a cache, a source map or an editor's backup."""
    return bool(_CACHE_FILE.fullmatch(posixpath.basename(path)))


def is_output_file(path: str) -> bool:
    """Whether a file is named like compiled code, a log or a temporary file."""
    return bool(_OUTPUT_FILE.fullmatch(posixpath.basename(path)))


def is_code(path: str) -> bool:
    """Whether a file has the extension of a programming language, and not that of data."""
    return bool(_CODE.fullmatch(posixpath.basename(path)))


def sources_beside(path: str) -> list[str]:
    """Return the files in its folder that a file may be compiled from: `a.ts` for `a.js`."""
    for ending, sources in _COMPILED_FROM.items():
        if path.endswith(ending):
            return [path.removesuffix(ending) + source for source in sources]
    return []


def sources_in_src(path: str) -> list[str]:
    """Return the files under `src` that a file may be built from: `src/a.ts` for `lib/a.js`."""
    parts, sources = path.split("/"), []
    for start, end in combinations(range(len(parts)), 2):
        candidate = "/".join([*parts[:start], "src", *parts[end:]])
        if "src" not in parts[start:end] and sources_beside(candidate):
            sources += [candidate, *sources_beside(candidate)]
    return sources


def is_asset(path: str) -> bool:
    """Whether a file is named like an image or a font: binary, but part of the source."""
    return bool(_ASSET.fullmatch(posixpath.basename(path)))


def folders_of(path: str) -> list[str]:
    """Return the folders that hold a path, outermost first."""
    return [str(parent) for parent in reversed(PurePosixPath(path).parents)][1:]


class DeclaredFiles(Struct, frozen=True, omit_defaults=True):
    """What a task says about its files. This decides which ignored files are part of its work."""

    files: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()

    def names_file(self, path: str) -> bool:
        """Whether `files` has exactly this path, or a glob such as `lib/*.ts` that matches it."""
        for pattern in self.files:
            is_precise = not _WILDCARD.search(pattern) or _ONE_KIND_OF_FILE.fullmatch(pattern)
            is_same_depth = len(split_path(pattern)) == len(split_path(path))
            if is_precise and is_same_depth and path in PathSet([pattern]):
                return True
        return False

    def names_folder(self, folder: str) -> bool:
        """Whether `files` spells out this folder, so that it is searched whatever its name."""
        return any(_spells_out_folder(pattern, folder) for pattern in self.files)

    def mentions_path(self, path: str) -> bool:
        """Whether the task's text mentions exactly this file or folder."""
        return any(split_path(mention) == split_path(path) for mention in self.mentions)

    def folders_named_for(self, path: str) -> set[str]:
        """Return the file's folders that are spelled out by a pattern of `files` that covers it.

        If one of those folders is ignored, the task still asks for the file. `web/lib/` spells out
        `web/lib`, but `web/` and `web/**` do not.
        """
        named = set()
        for pattern in self.files:
            if path in PathSet([pattern]):
                named |= {
                    folder for folder in folders_of(path) if _spells_out_folder(pattern, folder)
                }
        return named


def _spells_out_folder(pattern: str, folder: str) -> bool:
    """Whether the pattern has the folder's own name at the place that matches the folder."""
    parts, name = split_path(pattern), posixpath.basename(folder)
    for length, part in enumerate(parts, start=1):
        if not _WILDCARD.search(part) and name in PathSet([part]):
            prefix = PathSet(["/".join(parts[:length])])
            if folder in prefix:
                return True
    return False
