"""What secrets look like. RE2 finds candidates in linear time; a rule's judge has the last word."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from agentkit.core.secrets import literals
from agentkit.core.secrets.assignments import is_expression, may_be_secret
from agentkit.core.secrets.literals import AFTER, BEFORE, JUDGED
from agentkit.core.secrets.lookalikes import is_placeholder, is_published, is_sample
from agentkit.core.secrets.names import is_secret_file, is_secret_name
from agentkit.core.secrets.patterns import compiled, compiled_set
from agentkit.core.secrets.randomness import is_hex, is_mixed, is_random

GUESS = "possible-secret"
"""The rule of a finding that is worth masking, but too doubtful to stop a task."""
NAMED = "secret-assignment"
"""The rule of a random literal that the text around it calls a secret."""
_QUOTES = b"\"'`"


class Sighting(NamedTuple):
    rule: str
    start: int
    end: int


Match = re.Match[bytes]
"""RE2's matches have the same interface."""


class Rule(NamedTuple):
    name: str
    pattern: str
    """Its last group is the secret."""
    judge: Callable[[str, Match], Sighting | None]


def _text(data: bytes) -> str:
    return data[:JUDGED].decode("latin-1")


def _token(rule: str, match: Match) -> Sighting | None:
    value = _text(match[1])
    if re.search("x{8}|X{8}|EXAMPLE", value) or is_placeholder(value) or is_published(value):
        rule = GUESS
    return Sighting(rule, *match.span(1))


def _loose_token(rule: str, match: Match) -> Sighting | None:
    """For prefixes that words have too, as in the class `sk-folding-cube-container`."""
    value = _text(match[1])
    if not re.search("[A-Za-z0-9]{20}", value) and not is_random(value):
        return None
    return _token(rule, match)


def _url_password(rule: str, match: Match) -> Sighting | None:
    value = _text(match[1])
    if is_placeholder(value) or re.match(r"\d+[?#,]", value):
        return None
    if "%" in value:
        from urllib.parse import unquote

        value = unquote(value)
    is_typed = is_mixed(value) and len(value) >= 8 and not re.search("(?i)pass", value)
    is_sure = (is_typed or is_random(value)) and not is_sample(value)
    return Sighting(rule if is_sure else GUESS, *match.span(1))


def _random_value(rule: str, match: Match) -> Sighting | None:
    """For a place that holds a password, in a format that gives it no name."""
    value = _text(match[1])
    if not is_random(value) or is_placeholder(value):
        return None
    return Sighting(GUESS if is_sample(value) else rule, *match.span(1))


def _whole_file(rule: str, match: Match) -> Sighting | None:
    is_secret = is_secret_file(_text(match[1])) and is_random(_text(match[2]))
    return Sighting(rule, *match.span(2)) if is_secret else None


def _url_token(rule: str, match: Match) -> Sighting | None:
    """A token in place of the user's name. Sentry puts a public key of 32 hex digits there."""
    if len(match[1]) == 32 and is_hex(_text(match[1])):
        return None
    return _random_value(rule, match)


def _authorization(rule: str, match: Match) -> Sighting | None:
    value = _text(match[2])
    if is_placeholder(value):
        return None
    if is_random(value) and len(value) >= 20 and not is_sample(value):
        return Sighting(rule, *match.span(2))
    likely = match[1] or is_mixed(value) or is_random(value)
    return Sighting(GUESS, *match.span(2)) if likely else None


def _assignment(rule: str, match: Match, *, exported: bool = False) -> Sighting | None:
    name, written, start = _text(match[1]), match[2], match.start(2)
    if not is_secret_name(name):
        return None
    if written[0] in _QUOTES:
        start, written = start + 1, written[1:-1]
    else:
        written = written.rstrip(b",;.)]}")
        if is_expression(_text(written), exported=exported):
            return None
    if not may_be_secret(name, _text(written), exported=exported):
        return None
    return Sighting(rule, start, start + len(written))


_KEY_BEGINS = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_ENDS = r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_LINE = r"[A-Za-z0-9+/=]{40,}"
_KEY_GAP = 200
"""What may stand between a key's lines: quotes, a log's prefix, the key's own headers."""


def _private_key(rule: str, match: Match) -> Sighting | None:
    """A header alone is ordinary code. A key that was cut short is still a key."""
    piece = re.compile(
        rf"(?s)\s{{0,40}}[A-Za-z0-9+/=]{{16,}}|.{{0,{_KEY_GAP}}}?(?:({_KEY_ENDS})|{_KEY_LINE})".encode()
    )
    end, has_body = match.end(), False
    while found := piece.match(match.string, end):
        end = found.end()
        if found[1]:
            break
        has_body = True
    return Sighting(rule, match.start(), end) if has_body else None


def ends_inside_key(data: bytes) -> bool:
    """Whether what follows this text may be more of a private key."""
    begins = data.rfind(b"-----BEGIN ")
    if begins < 0 or b"-----END " in data[begins:]:
        return False
    recent = data[-2 * _KEY_GAP :]
    goes_on = re.search(f"{_KEY_BEGINS}|{_KEY_LINE}".encode(), recent)
    return bool(goes_on and re.match(_KEY_BEGINS.encode(), data[begins:]))


def _shape(
    name: str, pattern: str, judge: Callable[[str, Match], Sighting | None] = _token
) -> Rule:
    """A token that starts a word. `\\b` would miss one after `_` or `%20`."""
    return Rule(name, rf"(?:^|[^A-Za-z0-9]|%[0-9A-F]{{2}})({pattern})", judge)


_A = "[A-Za-z0-9]"
_NAME = r"[\w.-]*(?i:pass|pwd|secret|token|credential|[\w.-]key|_auth|_pat)[\w.-]*"
_GIVEN = r"""["']?\]?[ \t]*(?::[ \t]*&?\w+[ \t]*=|=>|:=|[=:])[ \t]*"""
_QUOTED = r""""[^"\n]{4,}"|'[^'\n]{4,}'|`[^`\n]{4,}`"""
_VALUE = rf"""{_QUOTED}|[^\x00-\x20"'`=>:,;&)\]}}][^\x00-\x20"'`,;&)\]}}<]{{3,}}"""
_EXPORTED_NAME = r"\b[A-Z0-9_]*(?:PASS|PW|SECRET|TOKEN|CRED|KEY|_AUTH|_PAT|_COOKIE)[A-Z0-9_]*"
_EXPORTED_VALUE = rf"""{_QUOTED}|[^\x00-\x20"'`=][^\x00-\x20"'`]{{3,}}"""
_PGPASS_LINE = (
    r"""(?m)(?:^|[\t "'+])[\w.*-]+:(?:\d{4,5}|\*):(?:\*|\w*[g-zG-Z][\w-]*):[\w*@.-]+:([!-~]+)\r?$"""
)

RULES = (
    Rule("private-key", f"({_KEY_BEGINS})", _private_key),
    # A key's first line, which a diff shows without the header when the key is replaced.
    _shape(
        "private-key",
        r"(?:MII[\w+/]{3}IBA(?:AKC|DANBgkqhkiG9w0BAQEFAAS)|b3BlbnNzaC1rZXktdjE)[\w+/=]{20,}",
    ),
    Rule("anthropic-key", r"(sk-ant-[\w-]{16,})", _token),
    _shape("openai-key", r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}"),
    _shape("api-key", r"sk-[\w-]{20,}", _loose_token),
    Rule("github-token", rf"(gh[pousr]_{_A}{{30,}}|github_pat_\w{{30,}})", _token),
    _shape("gitlab-token", r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.\w+\.\w+)?"),
    _shape("aws-key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    _shape("google-key", r"AIza[\w-]{35,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}"),
    _shape("slack-token", r"(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{10,}"),
    Rule("slack-webhook", r"hooks\.slack\.com/(?:services|workflows)/([\w/]{24,})", _token),
    Rule("discord-webhook", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,})", _token),
    _shape("stripe-key", rf"(?:[sr]k_(?:live|test)|whsec)_{_A}{{16,}}"),
    _shape("npm-token", rf"npm_{_A}{{30,}}"),
    _shape("pypi-token", r"pypi-Ag[\w-]{30,}"),
    _shape("huggingface-token", rf"hf_{_A}{{30,}}"),
    _shape("replicate-token", rf"r8_{_A}{{37}}\b"),
    _shape("sendgrid-key", r"SG\.[\w-]{20,}\.[\w-]{20,}"),
    _shape("telegram-token", r"(?:bot)?\d{8,10}:AA[\w-]{30,}"),
    _shape("age-key", r"AGE-SECRET-KEY-1[A-Z0-9]{30,}"),
    _shape(
        "service-token",
        r"(?:gsk_|xai-|pplx-|do[opr]_v1_|shp(?:at|ca|ss)_|lin_api_|ntn_|sbp_|dckr_pat_|hv[sb]\."
        r"|rubygems_|tskey-|glsa_|sntry[su]_|ATATT3|PMAK-)[\w-]{24,}",
        _loose_token,
    ),
    _shape("jwt", r"eyJ[\w-]{8,}\.ey[\w-]{8,}(?:\.[\w-]*)?"),
    Rule("url-password", r"""://[^\x00-\x20:/@"'\[]*:([^\x00-\x20/"'<>`]+)@""", _url_password),
    Rule("url-password", r"https://([\w-]{16,})(?::[\w-]*)?@", _url_token),
    Rule("url-password", r"""\w:([^\x00-\x20"'`]+)@(?:tcp|unix)\(""", _random_value),
    Rule("url-password", r"""jdbc:oracle:\w+:\w+/([^\x00-\x20"'`]+)@""", _random_value),
    Rule("signed-url", r"[?&]sig=([\w%+/=]{44,})", _token),
    Rule("pgpass", _PGPASS_LINE, _random_value),
    Rule(
        "authorization-header",
        r"""(?i:(authorization["']?\]? *[:=,] *["']?)(?:basic|bearer|token)|\bbearer) +"""
        r"([\w.~+/-]{8,}=*)",
        _authorization,
    ),
    # A diff of a file with one line, such as master.key.
    Rule(GUESS, r"\+\+\+ ([^\n]+)\n@@ [^+]+\+1 @@\n(?:[-\\][^\n]*\n)*\+([!-~]+)", _whole_file),
    Rule(GUESS, rf"({_NAME}){_GIVEN}({_VALUE})", _assignment),
    Rule(GUESS, rf"--([a-z-]*(?:password|secret|token|api-key)) +({_VALUE})", _assignment),
    Rule(GUESS, rf"({_EXPORTED_NAME})=({_EXPORTED_VALUE})", partial(_assignment, exported=True)),
)


def findings_by_context(data: bytes) -> Iterator[Sighting]:
    """The general rule: a random literal that the text around it calls a secret."""
    last: Sighting | None = None
    for start, end, value in literals.near_a_name(data):
        from agentkit.core.secrets.context import (
            Verdict,
            judge,  # most commits never need it
        )

        before = data[max(start - BEFORE, 0) : start].decode("latin-1")
        verdict = judge(before, value, data[end : end + AFTER].decode("latin-1"))
        if verdict is Verdict.ORDINARY and last and _is_next_in_list(data, last, start, end):
            verdict = Verdict.DOUBTFUL
        if verdict is not Verdict.ORDINARY:
            is_sure = verdict is Verdict.SECRET and not is_sample(value)
            last = Sighting(NAMED if is_sure else GUESS, start, end)
            yield last


def _is_next_in_list(data: bytes, last: Sighting, start: int, end: int) -> bool:
    """Whether a value is like the secret before it, in a list whose name is now out of reach."""
    if start - last.end > BEFORE or end - start != last.end - last.start:
        return False
    between = data[last.end : start]
    return between.count(b"\n") <= 1 and not re.search(rb"[=:]|\w \w", between)


def findings(data: bytes) -> Iterator[Sighting]:
    """One pass tells which rules match anywhere; only those are compiled and searched for."""
    for index in sorted(_all_rules().Match(data) or ()):
        rule = RULES[index]
        pattern, position = compiled(rule.pattern.encode()), 0
        while match := pattern.search(data, position):
            if found := rule.judge(rule.name, match):
                yield found
                position = found.end
            else:
                # A rejected value may hold the next name. Quotes do not nest, so reading a
                # quoted or a short one again stays linear.
                start, end = match.span(pattern.groups)
                again = end - start <= JUDGED or data[start] in _QUOTES
                position = max(start, position + 1) if again else end


@cache
def _all_rules() -> Any:
    return compiled_set(rule.pattern.encode() for rule in RULES)
