"""Which names a tmux session may have."""

import pytest

from agentkit.core.errors import UsageError
from agentkit.hosts.window.address import require_session_name


@pytest.mark.parametrize("name", ["", "a b", "a\tb", "a:b", "a.b", "a\x1bb", "$1", "a\\b"])
def test_a_session_name_that_tmux_would_change_is_refused(name):
    with pytest.raises(UsageError, match="not a valid tmux session name"):
        require_session_name(name)
