"""Find the feature that Spec Kit calls current."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from agentkit.plans.plan_files import CheckoutFiles
from agentkit.plans.trackers.json_object import JsonObject
from agentkit.plans.trackers.json_text import JsonSource

VARIABLE = "SPECIFY_FEATURE_DIRECTORY"
FILE = ".specify/feature.json"


class Feature(NamedTuple):
    folder: str
    """Absolute, or relative to the repository's root."""
    named_by: str


def current_feature(root: Path, env: Mapping[str, str]) -> Feature | None:
    if folder := env.get(VARIABLE, "").strip():
        return Feature(folder, VARIABLE)
    content = CheckoutFiles(root).read(FILE)
    saved = JsonSource(FILE, content).parse() if content else None
    if isinstance(saved, JsonObject) and (folder := saved.text("feature_directory")):
        return Feature(folder.replace("\\", "/"), FILE)
    return None
