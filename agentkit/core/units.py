"""Parse and format durations, counts, money, lists and sizes."""

import re

from agentkit.core.errors import UsageError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d{1,9}(?:\.\d{1,9})?)\s*([smhd])\s*"
NO_TIME_LIMIT = 365 * 86400.0


def parse_duration(text: str, name: str = "duration") -> float:
    """Return the seconds in `90s`, `20m`, `2h`, `7d` or `1h30m`. `name` is for the error."""
    written = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", written):
        raise UsageError(
            "invalid-duration", f"{name}: {text!r} is not a duration", "write it as 90s, 20m or 2h"
        )
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, written))


def format_duration(total: float) -> str:
    """Format seconds as `45s`, `1m30s` or `2h05m`."""
    minutes, rest = divmod(round(total), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m" if minutes else f"{hours}h"
    if minutes:
        return f"{minutes}m{rest:02}s" if rest else f"{minutes}m"
    return f"{rest}s"


def counted(number: int, noun: str) -> str:
    """Format a count as `1 task` or `1,200 tasks`."""
    if number == 1:
        return f"{number} {noun}"
    return f"{number:,} {noun}s"


def format_dollars(amount: float) -> str:
    """Format US dollars as `$12.50`, or as `$0.0018` for less than a cent."""
    if 0 < amount < 0.01:
        return f"${amount:.6f}".rstrip("0")
    return f"${amount:,.2f}"


def listed(names: list[str] | tuple[str, ...], most: int = 5) -> str:
    """Format names as `a, b, c`, or as `a, b and 3 more` if there are more than `most`."""
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def format_size(count: float) -> str:
    """Format a number of bytes as `12 KB` or `1.5 GB`."""
    for unit in ("bytes", "KB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:,.1f} GB"
