"""A host's secret stays on the host, wherever a command puts it."""

from contextlib import closing

import msgspec
import pytest

from agentkit.git import trees
from agentkit.git.repository import Repository
from tests.support.host import SECRETS, Host
from tests.support.host import host as host

SECRET = SECRETS[0]
GIT = "git -c user.name=w -c user.email=w@example.invalid"


def sent(repo, host):
    """Return the last news, the snapshot's paths, and all that the coordinator would receive."""
    news = host.poll(1)
    cache = Repository.find(repo.base / "host/repositories/r", repo.env)
    commit = news.snapshot.commit if news.snapshot else host.base
    objects = cache.git("rev-list", "--objects", "--no-object-names", commit, f"^{host.base}").text
    contents = trees.read_blobs(cache, objects.split())
    return (
        news,
        set(trees.entries(cache, commit)),
        b"".join([msgspec.msgpack.encode(news), *contents]),
    )


def test_a_secret_in_a_name_or_a_link_is_withheld_and_the_other_work_is_sent(repo, host):
    script = f"""set -e
        echo work >work.txt; touch {SECRET}.txt .agentkit/out/{SECRET}.log
        mkdir -p deep/{SECRET}; echo x >deep/{SECRET}/file; ln -s /{SECRET} link
        {GIT} switch -qc {SECRET}; git add work.txt; {GIT} commit -qm {SECRET}"""

    host.run(1, script)

    news, paths, everything = sent(repo, host)
    assert (news.end.code, paths) == (0, {"README.md", "work.txt"})
    assert SECRET.encode() not in everything


@pytest.mark.parametrize("name", [SECRET, f"$(printf '\\377'){SECRET}"])
def test_a_message_about_a_path_is_masked(repo, host, name):
    host.run(1, f"mkdir -p {name}/.GIT; touch {name}/.GIT/file")

    news, _, everything = sent(repo, host)
    assert "[masked]" in news.end.failure.message
    assert SECRET.encode() not in everything


def test_a_name_that_came_from_the_coordinator_is_no_secret(repo):
    host = Host(repo.commit({f"{SECRET}/old.txt": "old\n"}))
    with closing(host.service):
        host.run(1, f"cd {SECRET}; echo more >>old.txt; touch new.txt {SECRETS[1]}")
        news, paths, _ = sent(repo, host)

    assert news.end.failure is None
    assert paths == {"README.md", f"{SECRET}/old.txt", f"{SECRET}/new.txt"}
