"""Read the time when a rate limit ends from a provider's error message."""

import re
import time
from datetime import datetime, timedelta, tzinfo

_RETRY_WORDS = r"(?i)\b(?:try again|retry|resets?|regain access)"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = (
    r"(\d{1,6}(?:\.\d{1,9})?) ?"
    r"(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)(?![a-z])"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = (
    rf"{_RETRY_WORDS} (?:at |on )?"
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? "
    r"(?:(?P<year>\d{4}),? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)?"
    r"(?: ?\(?(?P<zone>UTC|[a-z]+/[\w/+-]+))?"
)


def reset_time(text: str, now: float | None = None) -> float | None:
    """Return when the limit ends, in seconds since the epoch.

    Return None if the text names no time, or only a time that has just passed.
    """
    if now is None:
        now = time.time()
    if epoch := re.search(r'(?:\||"resets_at": ?)(\d{10})(?:\d{3})?\b', text):
        return float(epoch[1])
    if wait := re.search(
        rf"{_RETRY_WORDS}[ -](?:in|after):? ~?((?:{_DURATION},? ?(?:and )?)+)", text
    ):
        durations = re.findall(_DURATION, wait[1].lower())
        return now + sum(float(n) * _UNITS.get(unit, _UNITS[unit[0]]) for n, unit in durations)
    if header := re.search(r"(?i)\bretry[ -]after:? (\d{1,6})(?![\d:-])", text):
        return now + int(header[1])
    try:
        if stamp := re.search(
            rf"{_RETRY_WORDS} (?:at |after )?(\d{{4}}-[\d-]+T[\d:.Z+-]*[\dZ])", text
        ):
            return datetime.fromisoformat(stamp[1]).timestamp()
        date = re.search(rf"{_RETRY_WORDS} on (\d{{4}}-\d\d-\d\d) at (\d\d:\d\d) UTC", text)
        if date:
            return datetime.fromisoformat(f"{date[1]}T{date[2]}Z").timestamp()
        clock = re.search(_CLOCK, text)
        return _next_time(clock, now) if clock else None
    except (ValueError, KeyError, OverflowError, OSError):  # no such date, or no such zone
        return None


def _next_time(clock: re.Match[str], now: float) -> float | None:
    """Return the next moment that matches a time of day, with or without a date."""
    present = datetime.fromtimestamp(now, _zone(clock["zone"]))
    hour = int(clock["hour"])
    if clock["half"]:
        hour %= 12
        if clock["half"].lower() == "pm":
            hour += 12
    moment = present.replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    # Providers round down, so a time that has just passed means "any moment", not "tomorrow".
    recently = present - timedelta(minutes=15)
    if clock["month"]:
        month = _MONTHS.index(clock["month"].lower()) + 1
        year = present.year
        if clock["year"]:
            year = int(clock["year"])
        elif present.month - month > 6:  # such as "Jan 2" in December
            year += 1
        moment = moment.replace(year=year, month=month, day=int(clock["day"]))
    elif moment < recently:
        moment += timedelta(days=1)
    elif moment - timedelta(days=1) >= recently:
        return None
    return moment.timestamp() if moment > present else None


def _zone(name: str | None) -> tzinfo | None:
    from zoneinfo import ZoneInfo  # for start-up time

    return ZoneInfo(name) if name else None
