from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from agentkit.core.errors import UsageError
from agentkit.hosts.cluster.server.home import occupy


def test_a_folder_has_one_host_until_any_thread_releases_it(tmp_path):
    with ExitStack() as first, ExitStack() as second:
        host_id = occupy(tmp_path, first)
        with pytest.raises(UsageError, match="another worker is using"):
            occupy(tmp_path, second)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(first.close).result()

        assert occupy(tmp_path, second) == host_id
