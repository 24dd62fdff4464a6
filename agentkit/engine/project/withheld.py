"""Tell whether a command may have failed for lack of a secret variable that agentkit withheld."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from agentkit.core.states import Failure
from agentkit.core.units import listed
from agentkit.hosts.sandbox.diagnosis import Denial
from agentkit.providers.environment import scrub_environment
from agentkit.providers.options import names_matching

_PROJECT_FILES = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pnpm-workspace.yaml"),
    *("requirements*.txt", "pyproject.toml", "uv.toml", "Pipfile", "environment.yml"),
    *("Gemfile", "*.gradle", "*.gradle.kts", "pom.xml", "[Nn]u[Gg]et.[Cc]onfig"),
)
_HOME_FILES = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".condarc", ".gitconfig"),
    *(".m2/settings.xml", ".gradle/init.gradle", ".nuget/NuGet/NuGet.Config"),
)
"""With `_PROJECT_FILES`, the files in which a package manager's settings can name a variable."""
_READ_BY_TOOLS = (
    *("npm_config_*", "NPM_CONFIG_*", "YARN_*", "BUN_CONFIG_*", "COREPACK_*", "DENO_AUTH_*"),
    *("PIP_*", "UV_*", "POETRY_*", "PDM_*", "CARGO_REGISTR*", "BUNDLE_*", "COMPOSER_AUTH"),
    *("ORG_GRADLE_PROJECT_*", "HEX_*", "TF_TOKEN_*"),
)
"""The variables that package managers read without any file that names them."""
_REFUSAL = re.compile(
    r"(?i)\bE40[134]\b|\b40[13]\b.{0,20}(?:forbidden|client error)"
    r"|(?:http|status|error)\D{0,12}40[13]\b"
    r"|unauthori[sz]ed|authenticat(?:e|ion)\b|ENEEDAUTH|ERR_PNPM_FETCH_40|no token found"
    r"|No matching distribution|not found in the package registry|could not read Username"
)
"""A registry's refusal. Many say that a private package does not exist."""


class Withheld(Denial):
    """A likely cause only, so the failure keeps its class and its further attempts."""

    def explain(self, failure: Failure) -> Failure:
        if failure.hint == self.fix:  # it was explained when it was first recorded
            return failure
        return replace(failure, message=f"{failure.message}; {self.what}", hint=self.fix)


def find_withheld(
    text: str,
    checkout: Path,
    env: Mapping[str, str],
    given: Mapping[str, str],
    *,
    is_setup: bool = False,
) -> Withheld | None:
    """Return the withheld variables that a failed command probably needed, if there are any.

    `text` is the command and its output. `env` is the user's environment, and `given` its own.
    """
    passable = scrub_environment(env, None, ["*"])
    withheld = {name for name in passable.keys() - given.keys() if env[name]}
    needed = withheld & _words(text)
    if withheld and not needed and (is_setup or _REFUSAL.search(text)):
        needed = names_matching(withheld, _READ_BY_TOOLS)
        for content in _package_settings(checkout, env):
            needed |= withheld & _words(content)
    if not needed:
        return None
    names = sorted(needed)
    commands = " && ".join(f"agentkit config set --user env.pass {name} --add" for name in names)
    return Withheld(
        f"agentkit withheld {listed(names)}, which env.pass does not list",
        f"if that is the cause, run `{commands}`",
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _package_settings(checkout: Path, env: Mapping[str, str]) -> Iterator[str]:
    """Yield the text of package managers' settings: the user's, and those of the top two levels."""
    files = [Path(env.get("HOME", "/"), name) for name in _HOME_FILES]
    for pattern in _PROJECT_FILES:
        files += [*checkout.glob(pattern), *checkout.glob(f"*/{pattern}")]
    for file in filter(os.path.isfile, files):
        with suppress(OSError):
            yield file.read_text(errors="replace")
