from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from agentkit.core.errors import UsageError
from agentkit.hosts.cluster.server.home import lock_folder


def test_a_folder_has_one_host_until_any_thread_releases_it(tmp_path):
    with ExitStack() as first, ExitStack() as second:
        host_id = lock_folder(tmp_path, first)
        with pytest.raises(UsageError, match="another `agentkit cluster worker` is using"):
            lock_folder(tmp_path, second)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(first.close).result()

        assert lock_folder(tmp_path, second) == host_id
