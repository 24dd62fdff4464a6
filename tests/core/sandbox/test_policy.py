import random
import re

import pytest

from agentkit.core.sandbox import policy, seatbelt
from agentkit.core.sandbox.policy import contains

NAMES = ("a", "ab", "b", 'c") (allow default', "d\n")


def random_path(rng):
    return "/" + "/".join(rng.choices(NAMES, k=rng.randint(1, 3)))


def random_inputs(seed):
    rng = random.Random(seed)
    lists = ("needed", "shared", "granted", "protected", "logins", "hide")
    inputs = {name: [random_path(rng) for _ in range(rng.randint(0, 4))] for name in lists}
    return inputs | {"home": random_path(rng)}, [random_path(rng) for _ in range(30)]


def test_a_shared_folder_that_holds_the_repository_is_left_out():
    built = policy.build(needed=["/tmp/r/slot"], shared=["/tmp", "/var/tmp"], protected=["/tmp/r"])

    assert built == policy.Policy(("/tmp/r/slot", "/var/tmp"))


def test_a_name_that_only_starts_alike_is_outside():
    assert not policy.build(needed=["/slots/1"]).may_write("/slots/10/file")


def test_no_input_opens_what_must_stay_shut():
    for seed in range(500):
        inputs, paths = random_inputs(seed)
        built = policy.build(**inputs)
        asked_for = [*inputs["needed"], *inputs["granted"]]

        assert all(built.may_write(path) for path in inputs["needed"]), seed
        assert not any(built.may_read(p) for p in inputs["hide"] if p not in inputs["needed"]), seed
        assert not any(built.may_read(p) for p in inputs["logins"] if p not in asked_for), seed
        assert not any(built.may_write(p) for p in inputs["protected"] if p not in asked_for), seed
        assert not built.may_write(inputs["home"]) or policy.is_inside_any(
            inputs["home"], asked_for
        )
        assert all(built.may_read(path) for path in paths if built.may_write(path)), seed


def seatbelt_allows(argv, operation, path):
    """Evaluate a profile as Seatbelt is documented to: the last rule that matches decides."""
    parameters = dict(word.split("=", 1) for word in argv[4 : argv.index("--") : 2])
    allowed = None
    for line in argv[2].splitlines()[1:]:
        verb, operations, condition = re.fullmatch(r"\((allow|deny) ([^()]+)(.*)\)", line).groups()
        name = re.fullmatch(r'\(subpath \(param "(\w+)"\)\)', condition)
        applies = contains(parameters[name[1]], path) if name else not condition
        if applies and {"default", operation} & set(operations.split()):
            allowed = verb == "allow"
    return allowed


def test_the_seatbelt_profile_decides_as_the_policy_does():
    for seed in range(200):
        inputs, paths = random_inputs(seed)
        built = policy.build(**inputs)
        argv = seatbelt.command(built, ["true"])

        for path in paths:
            assert seatbelt_allows(argv, "file-write*", path) == built.may_write(path), seed
            assert seatbelt_allows(argv, "file-read-data", path) == built.may_read(path), seed


@pytest.mark.parametrize("name", NAMES)
def test_a_path_never_becomes_part_of_the_profile(name):
    plain, odd = (seatbelt.command(policy.Policy((f"/{n}",)), ["-x", "y"]) for n in ("plain", name))

    assert odd[:3] == plain[:3]
    assert odd[3:] == ["-D", f"PATH_0=/{name}", "--", "-x", "y"]
