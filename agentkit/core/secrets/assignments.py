"""Decide whether to mask a value that is assigned to a secret's name, even if it is not random."""

import re

from agentkit.core.secrets.lookalikes import is_location, is_placeholder, is_public
from agentkit.core.secrets.names import SECRET_TOKENS, Label, is_secret_variable, label_name_in_code
from agentkit.core.secrets.randomness import is_id, is_mixed, is_random


def is_expression(value: str, *, exported: bool) -> bool:
    """Whether an unquoted value is a name or other code. `may_be_secret` explains `exported`."""
    if re.match(r"[-*&!~@]*[A-Za-z_][\w.]*(?:[(\[<]|::|->)|[A-Z]+(?:_[A-Z0-9]+)+$", value):
        return not (exported and is_random(value))
    if re.fullmatch(r"[*&]?[A-Za-z_]\w*(?:\??\.\w+)+", value):
        return not is_random(value) or value.islower()
    if exported:
        return is_secret_variable(value) and value.isidentifier() and not is_mixed(value)
    is_name = re.fullmatch(r"[A-Za-z_]+\d?|0x\w{1,16}|\w*_\w*", value) and not is_random(value)
    if is_name and re.fullmatch(r"[a-z]{6,}\d", value):
        return is_secret_variable(value)
    return bool(is_name) or not (is_mixed(value) or is_random(value))


def may_be_secret(name: str, value: str, *, exported: bool = False) -> bool:
    """Whether a literal value is worth masking when it is given to a secret's name.

    `exported` is the form `NAME=value`, which code seldom has and environments always do.
    """
    if len(value) < 4 or is_placeholder(value) or is_location(value) or is_public(value):
        return False
    label = label_name_in_code(name)
    if not exported:
        is_named_id = label is Label.WEAK and is_id(value)
        if label is Label.HARMLESS or is_named_id:
            return False
    name = name.lower()
    is_password = bool(re.search(r"(?:pass(?:word|wd|phrase)?|pwd|secret)$", name))
    may_be_lexer_token = "token" in name and not any(word in name for word in SECRET_TOKENS)
    if is_random(value):
        return True
    if exported:
        return is_password or not value.isdigit()
    shortest = 12 if may_be_lexer_token else 6
    if is_mixed(value) and len(value) >= shortest:
        return True
    names_itself = re.search(r"(?i)pass|pwd|secret", value)
    return is_password and len(value) >= 6 and not names_itself
