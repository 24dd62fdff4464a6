"""How OpenCode's turn ends after it has logged failed model requests."""

import msgspec
import pytest

from agentkit.providers import BUILT_IN
from agentkit.providers.acp.wire import Event
from agentkit.providers.base import Usage

OVERFLOW = "prompt is too long: 300000 tokens > 200000 maximum"
STRANGE = "something odd happened"


def logged(error):
    return Event("stderr", f'message="stream error" model=m small=false error.error="{error}"')


@pytest.mark.parametrize(
    ("errors", "kind"),
    [
        ([STRANGE], "unknown"),
        ([STRANGE, STRANGE], "network"),
        ([OVERFLOW, STRANGE], "out-of-context"),
        ([OVERFLOW, STRANGE, STRANGE], "out-of-context"),
    ],
)
def test_only_a_retried_error_counts_as_an_outage(errors, kind):
    transcript = BUILT_IN["opencode"].transcript(Usage())

    for event in [*map(logged, errors), Event("error", errors[-1])]:
        transcript.feed(msgspec.json.encode(event).decode())

    assert transcript.finish(1).failure.kind == kind
