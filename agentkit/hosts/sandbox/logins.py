"""The user's keys and logins, which no confined command may read.

A file stays readable if its tool needs the settings in it, or fails when it cannot read it:
`.npmrc`, `pip.conf`, Poetry's `auth.toml`, Maven's `settings.xml` and `gradle.properties`.
`locations.py` explains the patterns.
"""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from agentkit.core.sandbox.policy import contains
from agentkit.hosts.sandbox.locations import Locations, read_text

_FOR_FETCHING = (
    "~/.ssh",
    "~/.netrc",
    "$NETRC",
    "~/.git-credentials",
    "$XDG_CONFIG_HOME/git/credentials",
    # gh and glab are also credential helpers for git.
    "$GH_CONFIG_DIR",
    "$GLAB_CONFIG_DIR | $XDG_CONFIG_HOME/glab-cli",
    "$CARGO_HOME/credentials.toml",
    "$CARGO_HOME/credentials",
    "$UV_CREDENTIALS_DIR | $XDG_DATA_HOME/uv/credentials",
    "$XDG_DATA_HOME/python_keyring",
    "~/.terraform.d/credentials.tfrc.json",
    "$REGISTRY_AUTH_FILE | $XDG_RUNTIME_DIR/containers/auth.json",
    "$XDG_CONFIG_HOME/containers/auth.json",
)
_OTHERS = (
    "$XDG_CONFIG_HOME/agentkit/cluster",
    # Keys and password stores
    "$GNUPGHOME | ~/.gnupg",
    "$PASSWORD_STORE_DIR | ~/.password-store",
    "$XDG_DATA_HOME/gopass/stores",
    "$XDG_DATA_HOME/keyrings",
    "$XDG_DATA_HOME/kwalletd",
    "$XDG_CONFIG_HOME/op",
    "@config/Bitwarden CLI",
    "$SOPS_AGE_KEY_FILE | @config/sops/age",
    "~/.vault-token",
    # Clouds
    "~/.aws",
    "$AWS_SHARED_CREDENTIALS_FILE",
    "$AZURE_CONFIG_DIR | ~/.azure",
    "$CLOUDSDK_CONFIG | ~/.config/gcloud",
    "$GOOGLE_APPLICATION_CREDENTIALS",
    "~/.kube",
    "~/.oci",
    "~/.s3cfg",
    "~/.fly/config.yml",
    "~/.pulumi/credentials.json",
    "@config/doctl",
    "$XDG_CONFIG_HOME/hcloud",
    "$RCLONE_CONFIG | $XDG_CONFIG_HOME/rclone",
    # Forges, and registries that only publishing needs
    "$HUB_CONFIG | $XDG_CONFIG_HOME/hub",
    "@config/tea",
    "~/.pypirc",
    "~/.gem/credentials",
    "$XDG_DATA_HOME/gem/credentials",
)

_DOCKER_LOGIN = re.compile(r'"(?:auth|identitytoken)"\s*:\s*"[^"]')
_DOCKER_SETTING = re.compile(r'"(?:currentContext|proxies|cliPluginsExtraDirs)"')


def for_fetching(env: Mapping[str, str]) -> list[str]:
    """Return the logins that `setup` may read, so that it can fetch private dependencies."""
    docker = _expand(("$DOCKER_CONFIG/config.json",), env)
    return _safe_to_hide([*_expand(_FOR_FETCHING, env), *filter(_is_docker_login, docker)], env)


def others(env: Mapping[str, str]) -> list[str]:
    clusters = filter(os.path.isabs, env.get("KUBECONFIG", "").split(os.pathsep))
    return _safe_to_hide([*_expand(_OTHERS, env), *clusters], env)


def _expand(patterns: tuple[str, ...], env: Mapping[str, str]) -> tuple[str, ...]:
    """Return each pattern's path, and also its default, where an older login may still be."""
    return _expand_once(patterns, tuple(env.items()))


@lru_cache(maxsize=8)
def _expand_once(
    patterns: tuple[str, ...], variables: tuple[tuple[str, str], ...]
) -> tuple[str, ...]:
    env = dict(variables)
    both = (Locations(env), Locations({"HOME": env.get("HOME", "")}))
    paths = (locations.expand(pattern) for pattern in patterns for locations in both)
    return tuple(dict.fromkeys(filter(None, paths)))


def _is_docker_login(file: str) -> bool:
    """Whether the file holds a login, and no setting that Docker needs to work."""
    text = read_text(file)
    return bool(_DOCKER_LOGIN.search(text)) and not _DOCKER_SETTING.search(text)


def _linked_files(folder: str) -> list[str]:
    """Return the files that a folder's symlinks lead to. Dotfile managers install keys that way."""
    try:
        with os.scandir(folder) as entries:
            return [os.path.realpath(e) for e in entries if e.is_symlink() and e.is_file()]
    except OSError:
        return []


def _safe_to_hide(paths: Iterable[str], env: Mapping[str, str]) -> list[str]:
    """Return the real paths of the logins that exist.

    A variable may also name /dev/null or the whole home, and every command needs those.
    """
    home = os.path.realpath(env.get("HOME") or "/")
    real = [os.path.realpath(path) for path in paths if os.access(path, os.F_OK)]
    real += [file for folder in real for file in _linked_files(folder)]
    stored = (path for path in real if os.path.isfile(path) or os.path.isdir(path))
    return [path for path in stored if not contains(path, home)]
