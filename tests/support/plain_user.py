"""Running commands with file permissions in force, also where the tests run as root."""

import os

import pytest

from tests.support.repo import Repo


class PlainUser(Repo):
    """A `Repo` whose commands run in a user namespace: same files, but no privileges."""

    fork_server = None  # a fork would keep the privileges

    def run(self, *argv, stdin=""):
        prefix = ("unshare", "--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else ()
        return super().run(*prefix, *argv, stdin=stdin)


def as_plain_user(repo):
    """Return `repo` as a `PlainUser`, or skip the test if that is not possible."""
    plain = PlainUser(repo.base, repo.path)
    plain.env, plain.config = repo.env, repo.config
    if os.geteuid() == 0 and plain.run("true").code:
        pytest.skip("cannot give up root's privileges")
    return plain
