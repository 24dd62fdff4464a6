"""Cleaning up after a host that was killed: its agents are ended, and their edits are saved."""

from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from agentkit.core.secrets.masker import Masker
from agentkit.core.settings import WorktreeSettings
from agentkit.files import remove_tree, write_atomically
from agentkit.git import trees
from agentkit.git.repository import Repository
from agentkit.hosts import resident, shell
from agentkit.hosts.cluster.messages import Order, Work
from agentkit.hosts.cluster.server.snapshots import HostSnapshots
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.slots.slot import Slot


def note_turn(slot: Slot, order: Order) -> None:
    """Record that the slot is about to get edits from this order's worker."""
    assert isinstance(order.command, Work)
    command = replace(order.command, prompt=b"", ignored=())
    brief = replace(order, command=command, copies=(), out=(), letters=(), variables={})
    write_atomically(_turn_file(slot), msgspec.msgpack.encode(brief))


def forget_turn(slot: Slot) -> None:
    """Record that the slot has no edits that a snapshot lacks."""
    _turn_file(slot).unlink(missing_ok=True)


def recover(repo: Repository, secrets: Collection[str]) -> None:
    """End what an earlier process left running in a cache, and save its files. Safe to repeat.

    A command is found through the records in its own folder, so no other process is touched.
    """
    remove_tree(repo.state / "incoming")
    for folder in repo.state.glob("dispatches/*/*/"):
        shell.stop_leftovers(folder)
        resident.stop_and_clean_up(folder)
    for slot in Pool(repo, WorktreeSettings()).slots():
        if slot.record.holder:
            _finish_turn(slot, secrets)
            slot.salvage()


def _finish_turn(slot: Slot, secrets: Collection[str]) -> None:
    """Take the last snapshot of the turn that was running in the slot, if there was one."""
    try:
        order = msgspec.msgpack.decode(_turn_file(slot).read_bytes(), type=Order)
    except (FileNotFoundError, msgspec.DecodeError):
        return
    if slot.exists() and slot.record.holder == order.ticket.dispatch:
        slot.settings = replace(order.settings, root=None)
        start = trees.tree_of(slot.repo, order.work or order.base)
        HostSnapshots(slot, order, Masker(secrets, order.allow), start).take_last()
    forget_turn(slot)


def _turn_file(slot: Slot) -> Path:
    return slot.repo.state / f"turn-in-slot-{slot.name}"
