"""Tell generated text, such as a key or a password, from names, words and patterns."""

import re
from functools import cache, lru_cache
from itertools import pairwise

SHORTEST_RANDOM = 12
"""Shorter text cannot be told from an abbreviation."""

PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
"""A word or a number within a name: `parseHTTP2` has three."""

# Each letter, then the letters that often follow it. These are 98.5% of the pairs in the words of
# Python's standard library, but under half of those in random text.
_USUAL_NEIGHBOURS = (
    "abcdfgiklmnprstuvwxy baceijlorsuy cacehiklorstuy dadeilorsuy eabcdefgilmnopqrstvwxy "
    "faefilorstuy gaeghilnorsu haeiortu iabcdefgklmnoprstvxz jeou kaeinsw ladefilopstuy "
    "mabeimopsu nacdefgiklnopstuvy oabcdefgiklmnoprstuvw padeiloprstuy qu racdefgiklmnoprstuvwy "
    "sacefhiklmnopstuwy tacdefhiloprstuwy uabcdefgilmnprst vaeio waehinors xaceipt yinopst ze"
)
_ABBREVIATIONS = (
    r"aes|aws|cbc|cfg|ctx|dsa|ecdh|ecdsa|gcm|hkdf|hmac|https?|json|jw[eksat]|kms|mgf|oaep|oauth"
    r"|pbkdf|pkcs|pwd|rsa|sdk|secp|sql|ssh|ssl|tls|utf|xml"
)
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_HEX = rf"(?:0x)?(?:[0-9a-f]+|[0-9A-F]+)|{UUID}"
_SHORT_PART = r"(?:[A-Z]{1,7}|[A-Z]?[a-z]{1,7})\d*[A-Za-z]?|\d+[A-Za-z]{0,3}"
_AFTER_A_WORD = r"\d+|A[st]|B[ey]|Db|I[dfnst]|O[fnr]|To|Up"
_ODD_SYMBOL = r"[^\w./:,-]"


def is_hex(value: str) -> bool:
    """Whether the value is written as hashes and ids are: in hexadecimal, or as a UUID."""
    return bool(re.fullmatch(_HEX, value))


def is_id(value: str) -> bool:
    """Whether the value is written as most ids are: with a UUID, or as a commit's hash."""
    return bool(re.search(UUID, value)) or (len(value) == 40 and is_hex(value))


def is_object_id(value: str) -> bool:
    """Whether the value is like `req_011CZkZjLP1c`. Some keys are, too."""
    return bool(re.fullmatch("[a-z]{2,8}_[A-Za-z0-9]+", value))


def is_mixed(value: str) -> bool:
    """Whether the value has both letters and digits, and no space."""
    has_both = re.search("[0-9]", value) and re.search("[A-Za-z]", value)
    return bool(has_both) and " " not in value


def is_random(value: str) -> bool:
    """Whether a value looks generated: it has few words, and many unusual character pairs."""
    if len(value) < SHORTEST_RANDOM or " " in value or not value.isascii():
        return False
    if is_hex(value):
        is_number = value.startswith("0x") and len(value) <= 18
        return is_mixed(value.removeprefix("0x")) and not is_number
    runs = re.findall("[A-Za-z0-9]+", value)
    if sum(map(len, runs)) * 3 < len(value) or share_of_words(value) > 0.6:
        return False
    symbols = re.findall(_ODD_SYMBOL, value)
    has_many_symbols = len(set(symbols)) >= 4
    has_one_case = value.islower() or value.isupper()
    if has_one_case and len(runs) > 1 and not is_mixed(value) and not has_many_symbols:
        return False
    if not symbols:  # AES-256-GCM-SIV has no word, but each of its parts is ordinary
        runs = [run for run in runs if not re.fullmatch(_SHORT_PART, run)]
    surprises = sum(map(_count_surprises, runs))
    if surprises < 2 and not has_many_symbols:
        return False
    return surprises + len(symbols) >= max(4, len(value) / 5)


def share_of_words(value: str) -> float:
    """Return the share of the value's letters and digits that is in words, from 0 to 1."""
    runs = re.findall("[A-Za-z0-9]+", value)
    return sum(map(_size_of_words, runs)) / max(sum(map(len, runs)), 1)


def is_readable(name: str) -> bool:
    """Whether the name is mostly plain words, with too many letters for that to be chance."""
    words = [piece for piece in PIECE.findall(name) if _is_plain_word(piece)]
    size = sum(map(len, words))
    return size >= 5 and size * 3 >= len(name) * 2


def is_patterned(value: str) -> bool:
    """Whether the value counts or repeats, as `abc123`, `a1b2c3` and `deadbeefdeadbeef` do."""
    codes = [ord(character) for character in value.lower() if character != "-"]
    neighbours = [second - first for first, second in pairwise(codes)]
    alternates = [third - first for first, third in zip(codes, codes[2:], strict=False)]
    counting = neighbours.count(0) + neighbours.count(1) + alternates.count(1)
    triples = {value[at : at + 3] for at in range(len(value) - 2)}
    return counting >= 0.6 * len(codes) or len(triples) < 0.6 * (len(value) - 2)


def _size_of_words(text: str) -> int:
    """Count the characters that are in words. A number or an `Of` counts if it follows a word."""
    size, follows_word = 0, False
    for piece in PIECE.findall(text):
        is_word = _is_word(piece)
        if is_word or (follows_word and re.fullmatch(_AFTER_A_WORD, piece)):
            size += len(piece)
        follows_word = is_word
    return size


def _count_surprises(run: str) -> int:
    """Count the unusual pairs of letters, and the changes of case or to a digit, outside words."""
    pieces = PIECE.findall(run)
    others = [piece for piece in pieces if not _is_word(piece)]
    changes = min(len(others), len(pieces) - 1)
    return changes + sum(_count_unusual_pairs(piece) for piece in others if piece.isalpha())


@lru_cache(maxsize=4096)
def _is_word(piece: str) -> bool:
    """Whether the piece can be pronounced, or is a usual abbreviation."""
    if len(piece) < 3 or piece.isdigit():
        return False
    allowed = 0 if piece.isupper() else min((len(piece) + 1) // 5, 2)
    is_usual = _count_unusual_pairs(piece) <= allowed and re.search("(?i)[aeiouy]", piece)
    return bool(is_usual or re.fullmatch(_ABBREVIATIONS, piece.lower()))


def _is_plain_word(piece: str) -> bool:
    return _is_word(piece) and _count_unusual_pairs(piece) <= len(piece) // 7


def _count_unusual_pairs(letters: str) -> int:
    return sum(pair not in _usual_pairs() for pair in pairwise(letters.lower()))


@cache
def _usual_pairs() -> set[tuple[str, str]]:
    return {(row[0], second) for row in _USUAL_NEIGHBOURS.split() for second in row[1:]}
