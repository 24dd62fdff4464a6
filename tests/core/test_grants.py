"""Reading the JSON of `--spawn-grant`."""

import pytest

from agentkit.core.errors import UsageError
from agentkit.core.grants import read_grant


@pytest.mark.parametrize(
    "text",
    [
        '{"depth":2,"children":1,"tokens":1}',
        '{"depth":1,"children":5,"tokens":1}',
        '{"depth":1,"children":1,"tokens":1,"more":1}',
        '{"depth":true,"children":1,"tokens":1}',
        '{"depth":1,"children":1}',
        "[",
    ],
)
def test_a_bad_grant_is_refused(text):
    with pytest.raises(UsageError, match="--spawn-grant"):
        read_grant(text)
