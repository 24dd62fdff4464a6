"""A task's inbox of messages."""

from concurrent.futures import ThreadPoolExecutor

from agentkit.ledger.inbox import Inbox


def test_inbox_numbers_racing_senders_and_keeps_to_itself(tmp_path):
    inbox = Inbox(tmp_path / "inbox")
    assert inbox.messages() == []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(inbox.put, "abcdefghijkl"))
    inbox.mark_delivered(set(range(1, 13)) - {2, 11})

    assert [message.number for message in inbox.messages()] == list(range(1, 13))
    assert [message.number for message in inbox.queued()] == [2, 11]
    assert not any(path.stat().st_mode & 0o077 for path in (inbox.flag, *tmp_path.rglob("*")))
    inbox.mark_delivered([11, 2])
    assert not inbox.flag.exists()
