"""The rules that detect secrets.

For each of `RULES`, RE2 finds the candidates in linear time, and the rule's judge accepts or
rejects each one. `detect_by_context` finds the secrets that have no known format.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from agentkit.core.secrets import literals
from agentkit.core.secrets.assignments import is_expression, may_be_secret
from agentkit.core.secrets.literals import BYTES_AFTER, BYTES_BEFORE, JUDGED_BYTES
from agentkit.core.secrets.lookalikes import is_placeholder, is_published, is_sample
from agentkit.core.secrets.names import is_secret_file, is_secret_variable
from agentkit.core.secrets.patterns import compiled, compiled_set
from agentkit.core.secrets.randomness import is_hex, is_mixed, is_random

GUESS_RULE = "possible-secret"
"""The rule name for a value that is worth masking, but too doubtful to stop a task."""
NAMED_RULE = "secret-assignment"
"""The rule name for a random literal that the text around it calls a secret."""
_QUOTES = b"\"'`"


class Detection(NamedTuple):
    """Where a secret is, and the name of the rule that found it."""

    rule: str
    start: int
    end: int


Match = re.Match[bytes]
"""RE2's matches have the same interface."""


class Rule(NamedTuple):
    name: str
    pattern: str
    """An RE2 pattern whose last group is the secret."""
    judge: Callable[[str, Match], Detection | None]
    """Takes the rule's name and a match. Returns None if the match is not a secret."""


def _judged_text(data: bytes) -> str:
    return data[:JUDGED_BYTES].decode("latin-1")


def _judge_token(rule: str, match: Match) -> Detection | None:
    """Accept a vendor's token. An example or a placeholder is only a guess."""
    value = _judged_text(match[1])
    if re.search("x{8}|X{8}|EXAMPLE", value) or is_placeholder(value) or is_published(value):
        rule = GUESS_RULE
    return Detection(rule, *match.span(1))


def _judge_loose_token(rule: str, match: Match) -> Detection | None:
    """Accept a token only if it is not words, as the class `sk-folding-cube-container` is."""
    value = _judged_text(match[1])
    if not re.search("[A-Za-z0-9]{20}", value) and not is_random(value):
        return None
    return _judge_token(rule, match)


def _judge_url_password(rule: str, match: Match) -> Detection | None:
    value = _judged_text(match[1])
    if is_placeholder(value) or re.match(r"\d+[?#,]", value):
        return None
    if "%" in value:
        from urllib.parse import unquote  # the commit hook seldom needs it

        value = unquote(value)
    is_typed = is_mixed(value) and len(value) >= 8 and not re.search("(?i)pass", value)
    is_sure = (is_typed or is_random(value)) and not is_sample(value)
    return Detection(rule if is_sure else GUESS_RULE, *match.span(1))


def _judge_random_value(rule: str, match: Match) -> Detection | None:
    """Accept a random value, in a format that has a place for a password but no name for it."""
    value = _judged_text(match[1])
    if not is_random(value) or is_placeholder(value):
        return None
    return Detection(GUESS_RULE if is_sample(value) else rule, *match.span(1))


def _judge_whole_file(rule: str, match: Match) -> Detection | None:
    """Accept the only line of a file that is named for a secret, if the line is random."""
    if is_secret_file(_judged_text(match[1])) and is_random(_judged_text(match[2])):
        return Detection(rule, *match.span(2))
    return None


def _judge_url_token(rule: str, match: Match) -> Detection | None:
    """Accept a token in place of a URL's user, except Sentry's public key of 32 hex digits."""
    if len(match[1]) == 32 and is_hex(_judged_text(match[1])):
        return None
    return _judge_random_value(rule, match)


def _judge_authorization(rule: str, match: Match) -> Detection | None:
    value = _judged_text(match[2])
    if is_placeholder(value):
        return None
    if is_random(value) and len(value) >= 20 and not is_sample(value):
        return Detection(rule, *match.span(2))
    names_the_header = bool(match[1])
    if names_the_header or is_mixed(value) or is_random(value):
        return Detection(GUESS_RULE, *match.span(2))
    return None


def _judge_assignment(rule: str, match: Match, *, exported: bool = False) -> Detection | None:
    """Accept a literal value that is assigned to a secret's name."""
    name, written, start = _judged_text(match[1]), match[2], match.start(2)
    if not is_secret_variable(name):
        return None
    if written[0] in _QUOTES:
        start, written = start + 1, written[1:-1]
    else:
        written = written.rstrip(b",;.)]}")
        if is_expression(_judged_text(written), exported=exported):
            return None
    if not may_be_secret(name, _judged_text(written), exported=exported):
        return None
    return Detection(rule, start, start + len(written))


_KEY_BEGINS = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_ENDS = r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_LINE = r"[A-Za-z0-9+/=]{40,}"
_KEY_GAP = 200
"""The most bytes between a key's lines: quotes, a log's prefix, or the key's own headers."""


def _judge_private_key(rule: str, match: Match) -> Detection | None:
    """Accept a key's header and body, even if truncated. A header alone is ordinary code."""
    piece = re.compile(
        rf"(?s)\s{{0,40}}[A-Za-z0-9+/=]{{16,}}|.{{0,{_KEY_GAP}}}?(?:({_KEY_ENDS})|{_KEY_LINE})".encode()
    )
    end, has_body = match.end(), False
    while found := piece.match(match.string, end):
        end = found.end()
        if found[1]:
            break
        has_body = True
    if has_body:
        return Detection(rule, match.start(), end)
    return None


def ends_inside_key(data: bytes) -> bool:
    """Whether what follows this text may be more of a private key."""
    begins = data.rfind(b"-----BEGIN ")
    if begins < 0 or b"-----END " in data[begins:]:
        return False
    recent = data[-2 * _KEY_GAP :]
    continues = re.search(f"{_KEY_BEGINS}|{_KEY_LINE}".encode(), recent)
    return bool(continues and re.match(_KEY_BEGINS.encode(), data[begins:]))


def _token_rule(
    name: str, pattern: str, judge: Callable[[str, Match], Detection | None] = _judge_token
) -> Rule:
    """Return a rule for a token that starts a word. `\\b` would miss one after `_` or `%20`."""
    return Rule(name, rf"(?:^|[^A-Za-z0-9]|%[0-9A-F]{{2}})({pattern})", judge)


_ALNUM = "[A-Za-z0-9]"
_NAME = r"[\w.-]*(?i:pass|pwd|secret|token|credential|[\w.-]key|_auth|_pat)[\w.-]*"
_ASSIGNS = r"""["']?\]?[ \t]*(?::[ \t]*&?\w+[ \t]*=|=>|:=|[=:])[ \t]*"""
_QUOTED = r""""[^"\n]{4,}"|'[^'\n]{4,}'|`[^`\n]{4,}`"""
_VALUE = rf"""{_QUOTED}|[^\x00-\x20"'`=>:,;&)\]}}][^\x00-\x20"'`,;&)\]}}<]{{3,}}"""
_EXPORTED_NAME = r"\b[A-Z0-9_]*(?:PASS|PW|SECRET|TOKEN|CRED|KEY|_AUTH|_PAT|_COOKIE)[A-Z0-9_]*"
_EXPORTED_VALUE = rf"""{_QUOTED}|[^\x00-\x20"'`=][^\x00-\x20"'`]{{3,}}"""
_PGPASS_LINE = (
    r"""(?m)(?:^|[\t "'+])[\w.*-]+:(?:\d{4,5}|\*):(?:\*|\w*[g-zG-Z][\w-]*):[\w*@.-]+:([!-~]+)\r?$"""
)

RULES = (
    Rule("private-key", f"({_KEY_BEGINS})", _judge_private_key),
    # A key's first line, which a diff shows without the header when the key is replaced.
    _token_rule(
        "private-key",
        r"(?:MII[\w+/]{3}IBA(?:AKC|DANBgkqhkiG9w0BAQEFAAS)|b3BlbnNzaC1rZXktdjE)[\w+/=]{20,}",
    ),
    Rule("anthropic-key", r"(sk-ant-[\w-]{16,})", _judge_token),
    _token_rule("openai-key", r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}"),
    _token_rule("api-key", r"sk-[\w-]{20,}", _judge_loose_token),
    Rule("github-token", rf"(gh[pousr]_{_ALNUM}{{30,}}|github_pat_\w{{30,}})", _judge_token),
    _token_rule("gitlab-token", r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.\w+\.\w+)?"),
    _token_rule("aws-key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    _token_rule("google-key", r"AIza[\w-]{35,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}"),
    _token_rule("slack-token", r"(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{10,}"),
    Rule("slack-webhook", r"hooks\.slack\.com/(?:services|workflows)/([\w/]{24,})", _judge_token),
    Rule("discord-webhook", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,})", _judge_token),
    _token_rule("stripe-key", rf"(?:[sr]k_(?:live|test)|whsec)_{_ALNUM}{{16,}}"),
    _token_rule("npm-token", rf"npm_{_ALNUM}{{30,}}"),
    _token_rule("pypi-token", r"pypi-Ag[\w-]{30,}"),
    _token_rule("huggingface-token", rf"hf_{_ALNUM}{{30,}}"),
    _token_rule("replicate-token", rf"r8_{_ALNUM}{{37}}\b"),
    _token_rule("sendgrid-key", r"SG\.[\w-]{20,}\.[\w-]{20,}"),
    _token_rule("telegram-token", r"(?:bot)?\d{8,10}:AA[\w-]{30,}"),
    _token_rule("age-key", r"AGE-SECRET-KEY-1[A-Z0-9]{30,}"),
    _token_rule(
        "service-token",
        r"(?:gsk_|xai-|pplx-|do[opr]_v1_|shp(?:at|ca|ss)_|lin_api_|ntn_|sbp_|dckr_pat_|hv[sb]\."
        r"|rubygems_|tskey-|glsa_|sntry[su]_|ATATT3|PMAK-)[\w-]{24,}",
        _judge_loose_token,
    ),
    _token_rule("jwt", r"eyJ[\w-]{8,}\.ey[\w-]{8,}(?:\.[\w-]*)?"),
    Rule(
        "url-password", r"""://[^\x00-\x20:/@"'\[]*:([^\x00-\x20/"'<>`]+)@""", _judge_url_password
    ),
    Rule("url-password", r"https://([\w-]{16,})(?::[\w-]*)?@", _judge_url_token),
    Rule("url-password", r"""\w:([^\x00-\x20"'`]+)@(?:tcp|unix)\(""", _judge_random_value),
    Rule("url-password", r"""jdbc:oracle:\w+:\w+/([^\x00-\x20"'`]+)@""", _judge_random_value),
    Rule("signed-url", r"[?&]sig=([\w%+/=]{44,})", _judge_token),
    Rule("pgpass", _PGPASS_LINE, _judge_random_value),
    Rule(
        "authorization-header",
        r"""(?i:(authorization["']?\]? *[:=,] *["']?)(?:basic|bearer|token)|\bbearer) +"""
        r"([\w.~+/-]{8,}=*)",
        _judge_authorization,
    ),
    # A diff of a file with one line, such as master.key.
    Rule(
        GUESS_RULE,
        r"\+\+\+ ([^\n]+)\n@@ [^+]+\+1 @@\n(?:[-\\][^\n]*\n)*\+([!-~]+)",
        _judge_whole_file,
    ),
    Rule(GUESS_RULE, rf"({_NAME}){_ASSIGNS}({_VALUE})", _judge_assignment),
    Rule(
        GUESS_RULE, rf"--([a-z-]*(?:password|secret|token|api-key)) +({_VALUE})", _judge_assignment
    ),
    Rule(
        GUESS_RULE,
        rf"({_EXPORTED_NAME})=({_EXPORTED_VALUE})",
        partial(_judge_assignment, exported=True),
    ),
)


def detect_by_context(data: bytes) -> Iterator[Detection]:
    """Yield the random literals that the text around them calls a secret."""
    last: Detection | None = None
    for start, end, value in literals.literals_near_a_name(data):
        # Imported late, since most commits have no random literal near a name.
        from agentkit.core.secrets.context import Verdict, judge_literal

        before = data[max(start - BYTES_BEFORE, 0) : start].decode("latin-1")
        verdict = judge_literal(before, value, data[end : end + BYTES_AFTER].decode("latin-1"))
        if verdict is Verdict.ORDINARY and last and _is_next_in_list(data, last, start, end):
            verdict = Verdict.DOUBTFUL
        if verdict is not Verdict.ORDINARY:
            is_sure = verdict is Verdict.SECRET and not is_sample(value)
            last = Detection(NAMED_RULE if is_sure else GUESS_RULE, start, end)
            yield last


def _is_next_in_list(data: bytes, last: Detection, start: int, end: int) -> bool:
    """Whether a value is like the secret before it, in a list whose name is now out of reach."""
    if start - last.end > BYTES_BEFORE or end - start != last.end - last.start:
        return False
    between = data[last.end : start]
    return between.count(b"\n") <= 1 and not re.search(rb"[=:]|\w \w", between)


def detect_by_pattern(data: bytes) -> Iterator[Detection]:
    """Yield what `RULES` detect.

    One pass tells which rules match anywhere. Only those are compiled and searched for.
    """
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
                reread = end - start <= JUDGED_BYTES or data[start] in _QUOTES
                position = max(start, position + 1) if reread else end


@cache
def _all_rules() -> Any:
    return compiled_set(rule.pattern.encode() for rule in RULES)
