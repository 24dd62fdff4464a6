"""How a worker says that it lacked the data for a validation, and how that is recognised."""

import re

_MARK = "Missing data:"
INSTRUCTION = (
    "If a validation needs data that is not here, make none up. Finish the rest, report done, "
    f"and end your summary with a line that starts `{_MARK}` and says what you lacked."
)

_DATA = re.compile(r"\b(?:data|datasets?|fixtures?)\b")
_ABSENT = r"(?:missing|absent|unavailable|not (?:available|present|found|here))"
_WAS_ABSENT = re.compile(rf"\b(?:is|are|was|were) {_ABSENT}\b")
_VALIDATION = re.compile(r"\b(?:validat|verif)")
_COULD_NOT = re.compile(r"\b(?:could ?n[o']t|can ?not|can't|unable|skipped|not (?:be )?run)\b")


def says_data_was_missing(summary: str) -> bool:
    """In the line that its brief asks for, or in a sentence of its own to that effect."""
    text = summary.casefold().replace("’", "'")
    if re.search(rf"{_MARK.casefold()}(?![\s*`]*(?:none|nothing|n/a)\b)", text):
        return True
    return any(
        (_COULD_NOT.search(sentence) and re.search(_ABSENT, sentence))
        or (_VALIDATION.search(sentence) and _WAS_ABSENT.search(sentence))
        for sentence in re.split(r"[.!?]\s|\n", text)
        if _DATA.search(sentence)
    )
