"""Write an envelope and its sidecars to a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from agentkit.core.errors import AgentkitError
from agentkit.core.secrets.masker import Masker
from agentkit.envelopes.bound import FOLDER, render
from agentkit.envelopes.model import Kind
from agentkit.files import private_folder, write_atomically


def write(
    kind: Kind, document: Mapping[str, Any] | Struct, directory: Path, masker: Masker
) -> list[Path]:
    """Write the document's files under `directory`, and return their paths.

    The sidecars are written first, so that a reader never finds a pointer to a missing file.
    """
    folder = directory / FOLDER
    files = {folder / name: data for name, data in render(kind, document, masker).items()}
    try:
        private_folder(folder)
        for path, data in files.items():
            write_atomically(path, data)
    except OSError as error:
        raise AgentkitError(
            "cannot-write",
            f"cannot write the {kind} to {folder}: {error.strerror}",
            "name a folder that you can write to",
        ) from error
    return list(files)
