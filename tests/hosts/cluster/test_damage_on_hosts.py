"""A host judges a damaged slot by the same rules as the coordinator, and keeps the work."""

from tests.support.host import host as host

COMMIT = "git -c user.name=w -c user.email=w@example.invalid"


def test_a_stopped_rebase_fails_and_its_commits_stay_on_a_ref_of_the_host(repo, host):
    script = f"""
        for n in 1 2; do echo $n >$n.txt; git add $n.txt; {COMMIT} commit -qm $n; done
        {COMMIT} rebase --exec false HEAD~2"""

    host.run(1, script)

    message = host.poll(1).end.failure.message
    assert "stopped in the middle of a rebase" in message
    (ref,) = (word for word in message.split() if word.startswith("refs/"))
    assert repo.git("-C", str(repo.base / "host/repositories/r"), "show", f"{ref}:2.txt") == "2"
