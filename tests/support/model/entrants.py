"""What must be true of a race's entrants. These are the invariants with the number 6."""

from collections import defaultdict

from tests.support.model.invariants import Violation


def check_no_rivals_files(world, files, where):
    """A tree may have the work of several races, but of only one entrant of each."""
    numbers = defaultdict(set)
    for entrant in filter(None, map(world.workers.author_of, files)):
        numbers[entrant.race].add(entrant.number)
    for race, found in numbers.items():
        if len(found) > 1:
            raise Violation(6, f"{where} has two entrants' work", f"{sorted(found)} of {race}")


def check_turn_is_needed(world, gate):
    """An entrant that has passed its turn gets another only to read a message."""
    earlier = [turn for turn in world.workers.turns_of(gate.entrant) if turn.number < gate.number]
    last = earlier[-1] if earlier else None
    has_passed = last and last.outcome == "pass" and not last.may_be_cut_short
    if has_passed and last.messages == gate.messages:
        raise Violation(6, "a finished entrant ran again", gate.name)


def check_winner_lands(world, versions, key, landing):
    entrant = world.workers.entrants.get(landing.dispatch)
    if entrant is None:
        return
    if all(entrant in orders.tasks[key].cancelled_entrants for orders in versions):
        raise Violation(6, "a cancelled entrant landed", f"{entrant.number} of {key}")
    chosen = [orders.tasks[key].chosen_entrant for orders in versions]
    if all(each and each.race == entrant.race and each != entrant for each in chosen):
        raise Violation(6, "another entrant landed than the user chose", key)
    if lost := _files_of(world, landing.dispatch) - world.history.files_at(landing.commit):
        raise Violation(6, "the winner landed without some of its work", f"{key}: {sorted(lost)}")


def _files_of(world, dispatch):
    """The files that a dispatch is sure to land. Held tests, and a last turn for them, may not."""
    turns = [turn for turn in world.workers.turns.values() if turn.dispatch == dispatch]
    if any(turn.outcome == "red" for turn in turns):
        return set()
    return {turn.file for turn in turns}


def check_cancel_stops_entrants(world, given):
    """When `cancel TASK` returns, no entrant of the task is at work or being checked."""
    for gate in world.workers.waiting:
        if gate.entrant and gate.key == given.key:
            raise Violation(6, f"`cancel` left an entrant's {gate.kind} running", gate.name)


def check_can_land_is_true(given):
    """`land --entrant` accepts an entrant if the status just before said so."""
    status = given.entrant_status
    if status and status.can_land and "cannot land entrant" in given.command.output:
        raise Violation(6, "`land` refuses an entrant that can land", given.command.output)
