"""Rules for git-ignored paths: which are build output or private, and which a task asks for."""

import posixpath
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from msgspec import Struct

from agentkit.core.paths import PathSet

_BULKY_FOLDER = re.compile(
    r"node_modules|bower_components|jspm_packages|site-packages|__pycache__|__pypackages__|Pods"
    r"|\.?venv|\.(tox|nox|next|nuxt|gradle|terraform|yarn|pnpm-store|cache|\w+_cache)"
)
_OUTPUT_FOLDER = re.compile(
    r"dist|htmlcov|DerivedData|Debug|Release|_build|_site|storybook-static|test-results"
    r"|playwright-report|dist-newstyle|elm-stuff|zig-(cache|out)|cmake-build-.*|.*\.egg-info|\..*"
)
_OUTPUT_FOLDER_OUTSIDE_SOURCE = re.compile(
    r"build|out|target|obj|coverage|vendor|deps|cache|tmp|temp|logs?"
)
"""These names are also common for packages of source code, such as `src/build/`."""
_SOURCE_ROOTS = frozenset(("src", "app", "pkg", "internal", "cmd"))
_OUTPUT_MARKERS = frozenset(("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt", ".git"))
_PRIVATE_FILE = re.compile(
    r"\.env([.-].*|rc)?|.*\.env|\.dev\.vars.*|\.(npmrc|pypirc|netrc|pgpass|htpasswd)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|.*\.(pem|key|p12|pfx|jks|keystore|tfvars|tfstate)"
    r"|\.?(secrets?|credentials)(\.(json|ya?ml|toml|ini|txt))?",
    re.IGNORECASE,
)
_SAMPLE_ENDINGS = (".example", ".sample", ".template")
_OUTPUT_FILE = re.compile(
    r".*\.(log|out|tmp|temp|bak|orig|rej|sw[a-p]|pid|cache|map|tsbuildinfo|py[cod]|class|[jw]ar"
    r"|[oad]|obj|so|dylib|dll|exe|pdb|beam|whl|egg|zip|t?gz|db|sqlite3?|lcov|prof|min\.(js|css))"
    r"|.*~|.*\.local(\..*)?|\.(DS_Store|coverage.*|.*cache)|Thumbs\.db|(coverage|junit)\.xml"
)
_ASSET = re.compile(r".*\.(png|jpe?g|gif|webp|avif|ico|woff2?|[ot]tf)", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?]")
_ONE_KIND_OF_FILE = re.compile(r"[^*?]*\*[^*?/]*\.[^*?/]+")


def is_bulky_folder(path: str) -> bool:
    """Whether a folder is named like installed packages or a tool's cache."""
    return bool(_BULKY_FOLDER.fullmatch(posixpath.basename(path)))


def is_output_folder(path: str) -> bool:
    """Whether an ignored folder is named like build output, a cache or installed packages."""
    *parents, name = path.split("/")
    if is_bulky_folder(name) or _OUTPUT_FOLDER.fullmatch(name):
        return True
    return bool(_OUTPUT_FOLDER_OUTSIDE_SOURCE.fullmatch(name)) and _SOURCE_ROOTS.isdisjoint(parents)


def has_output_marker(names: Collection[str]) -> bool:
    """Whether a folder with these entries is a virtual environment, a cache or a repository."""
    return not _OUTPUT_MARKERS.isdisjoint(names)


def is_private(path: str) -> bool:
    """Whether a file is named like one that holds credentials, such as `.env`."""
    name = posixpath.basename(path)
    return bool(_PRIVATE_FILE.fullmatch(name)) and not name.endswith(_SAMPLE_ENDINGS)


def is_output_file(path: str) -> bool:
    """Whether a file is named like compiled code, a log or a machine's own settings."""
    return bool(_OUTPUT_FILE.fullmatch(posixpath.basename(path)))


def is_asset(path: str) -> bool:
    """Whether a file is named like an image or a font: binary, but part of the source."""
    return bool(_ASSET.fullmatch(posixpath.basename(path)))


def folders_of(path: str) -> list[str]:
    """The folders that hold a path, outermost first."""
    return [str(parent) for parent in reversed(PurePosixPath(path).parents)][1:]


class Declared(Struct, frozen=True, omit_defaults=True):
    """What a task says about its files. This decides which ignored files are part of its work."""

    files: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()

    def names_file(self, path: str) -> bool:
        """Whether `files` has this very path, or a glob such as `lib/*.ts` that matches it."""
        for pattern in self.files:
            is_precise = not _WILDCARD.search(pattern) or _ONE_KIND_OF_FILE.fullmatch(pattern)
            is_same_depth = len(_parts(pattern)) == len(_parts(path))
            if is_precise and is_same_depth and path in PathSet([pattern]):
                return True
        return False

    def names_folder(self, folder: str) -> bool:
        """Whether `files` spells out this folder, so that it is searched whatever its name."""
        return any(_leads_through(pattern, folder) for pattern in self.files)

    def is_in_output(self, path: str) -> bool:
        """Whether a file is in a folder of build output, and `files` does not ask for it there."""
        patterns = [pattern for pattern in self.files if path in PathSet([pattern])]
        return any(
            not any(_leads_through(pattern, folder) for pattern in patterns)
            for folder in filter(is_output_folder, folders_of(path))
        )

    def folders_named_for(self, path: str) -> set[str]:
        """The folders above a file that are spelled out by a pattern which covers the file.

        If one of them is ignored, the task asks for the file in spite of that. `web/lib/` spells
        out `web/lib`, but `web/` and `web/**` do not.
        """
        named = set()
        for pattern in (*self.files, *self.mentions):
            if path in PathSet([pattern]):
                named |= {folder for folder in folders_of(path) if _leads_through(pattern, folder)}
        return named


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".")]


def _leads_through(pattern: str, folder: str) -> bool:
    """Whether the pattern has the folder's own name at the place that matches the folder."""
    parts, name = _parts(pattern), posixpath.basename(folder)
    for length, part in enumerate(parts, start=1):
        if not _WILDCARD.search(part) and name in PathSet([part]):
            prefix = PathSet(["/".join(parts[:length])])
            if folder in prefix:
                return True
    return False
