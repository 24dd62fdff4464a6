"""Ask a worker to say when it lacked the data for a validation, and recognise that it did."""

import re

_MARK = "Missing data:"
INSTRUCTION = (
    "If a validation needs data that is not here, do not invent the data. Finish the rest of the "
    f"task, report `done`, and end your summary with a line that starts `{_MARK}` and says which "
    "data was missing."
)

_DATA = re.compile(r"\b(?:data|datasets?|fixtures?)\b")
_ABSENT = r"(?:missing|absent|unavailable|not (?:available|present|found|here))"
_WAS_ABSENT = re.compile(rf"\b(?:is|are|was|were) {_ABSENT}\b")
_VALIDATION = re.compile(r"\b(?:validat|verif)")
_COULD_NOT = re.compile(r"\b(?:could ?n[o']t|can ?not|can't|unable|skipped|not (?:be )?run)\b")


def says_data_was_missing(summary: str) -> bool:
    """Whether a summary has the line that `INSTRUCTION` asks for, or a sentence that means it."""
    text = summary.casefold().replace("’", "'")
    if re.search(rf"{_MARK.casefold()}(?![\s*`]*(?:none|nothing|n/a)\b)", text):
        return True
    return any(map(_is_about_missing_data, re.split(r"[.!?]\s|\n", text)))


def _is_about_missing_data(sentence: str) -> bool:
    if not _DATA.search(sentence):
        return False
    if _COULD_NOT.search(sentence) and re.search(_ABSENT, sentence):
        return True
    return bool(_VALIDATION.search(sentence) and _WAS_ABSENT.search(sentence))
