"""A pattern that is compiled at its first use."""

import pkgutil
import re
from importlib import import_module

import pytest

from agentkit import core, plans, providers
from agentkit.core.lazy_regex import LazyRegex, lazy_regex


def test_it_is_compiled_only_when_used():
    broken = lazy_regex("(")

    assert broken.pattern == "("
    assert lazy_regex("a+", re.IGNORECASE).findall("aA b") == ["aA"]
    with pytest.raises(re.error):
        broken.search("")


def regexes_in(values):
    for value in values:
        if isinstance(value, LazyRegex):
            yield value
        elif isinstance(value, tuple):
            yield from regexes_in(value)


@pytest.mark.parametrize("package", [core, plans, providers])
def test_every_pattern_compiles(package):
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    values = [value for found in modules for value in vars(import_module(found.name)).values()]

    assert [regex.groups for regex in regexes_in(values)]
