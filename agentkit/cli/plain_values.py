"""Convert ordinary arguments without pydantic, which takes longer to import than typer does.

Typer builds a pydantic validator for every parameter, even for one that was not given. With this
module, it validates only unusual values, such as a mistake that needs a message.
"""

import re
from typing import Any

_NUMBER_PATTERNS = {int: r"[0-9]{1,18}", float: r"[0-9]{1,18}(\.[0-9]+)?"}


def skip_validators(params: list[Any]) -> list[Any]:
    """Give the parameters our converter. A typer that has no `get_runtime_param` ignores it."""
    for param in params:
        param.get_runtime_param = _Converter
    return params


class _Converter:
    """Takes the place of typer's `RuntimeParam`."""

    def coerce(self, value: Any, param: Any, ctx: Any) -> Any:
        wanted = param.type_descriptor
        if wanted.annotation == list[str]:
            return list(value or ())
        if value is None or value is param.default or wanted.annotation is str:
            return value
        for choice in wanted.choices or ():
            if value == choice:
                return choice
        pattern = _NUMBER_PATTERNS.get(wanted.annotation)
        if pattern and re.fullmatch(pattern, value):
            number = wanted.annotation(value)
            if _is_in_range(number, wanted.parameter_info.min, wanted.parameter_info.max):
                return number
        return type(param).get_runtime_param(param).coerce(value, param=param, ctx=ctx)


def _is_in_range(number: float, least: float | None, most: float | None) -> bool:
    return (least is None or number >= least) and (most is None or number <= most)
