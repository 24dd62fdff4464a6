"""The clouds that serve models. Their credentials open far more, so they pass only when in use."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from agentkit.providers.own_files import gcloud_folder, user_home


class Cloud(NamedTuple):
    name: str
    credential_patterns: tuple[str, ...]
    folder: Callable[[Mapping[str, str]], Path]
    """Returns the folder with the user's login."""
    renewed: tuple[str, ...] = ()
    """The folders in it where tokens are renewed."""


BEDROCK = Cloud(
    "Amazon Bedrock",
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_*TOKEN*", "AWS_*CREDENTIALS*"),
    lambda env: user_home(env) / ".aws",
    ("sso/cache", "cli/cache", "login/cache"),
)
VERTEX = Cloud(
    "Vertex AI", ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_API_KEY"), gcloud_folder
)
FOUNDRY = Cloud(
    "Microsoft Foundry",
    ("AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_*", "AZURE_FEDERATED_TOKEN_FILE"),
    lambda env: Path(env.get("AZURE_CONFIG_DIR") or user_home(env) / ".azure"),
)

BY_VENDOR = {"amazon-bedrock": BEDROCK, "google-vertex": VERTEX, "google-vertex-anthropic": VERTEX}
"""By the names that Codex, Pi and OpenCode use."""
