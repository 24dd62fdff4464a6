"""The corpus of real plans. It is kept beside the project's folder, and may be absent."""

import json

from tests.support.repo import PROJECT

CORPUS = PROJECT.parent / "shared" / "corpus"
ENTRIES = json.loads((CORPUS / "index.json").read_text()) if CORPUS.is_dir() else []
MORE_CORPUS = CORPUS.with_name("more-corpus")
MORE_ENTRIES = json.loads((MORE_CORPUS / "index.json").read_text()) if MORE_CORPUS.is_dir() else []
