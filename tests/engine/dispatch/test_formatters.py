"""Formatters that run on the whole repository leave agentkit's files alone."""

import json

import pytest

from agentkit.core.layout import ENVELOPES
from tests.support.node import node_tools as node_tools
from tests.support.scripts import WRITE

PLAN = ("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1")


def package(**content):
    return {"package.json": json.dumps(content, indent=2) + "\n"}


def assert_clean_and_exact(repo):
    assert repo.git("status", "--porcelain") == ""
    repo.agentkit("verify", "--strict")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("options", "files"),
    [
        ("", {}),
        ("--config my.yml", {"my.yml": "semi: false\n", ".prettierignore": "dist"}),
        pytest.param("--no-config", {}, marks=pytest.mark.exhaustive),
        pytest.param("--ignore-path .gitignore", {}, marks=pytest.mark.exhaustive),
    ],
)
def test_prettier_stays_green_as_a_check_and_in_a_clone(repo, node_tools, options, files):
    check = f"prettier {options} --check ."
    repo.commit(package(scripts={"lint": check}) | files).plan(*PLAN).worker(WRITE)
    repo.settings(gates={"scope": "enforce"})

    repo.agentkit("run", "--all", "--check", check)

    repo.sh(f"prettier {options} --write .; git clone -q . ../clone; cd ../clone; {check}")
    assert_clean_and_exact(repo)


def test_prettier_stays_green_without_a_package_json(repo, node_tools):
    repo.commit({".prettierignore": "docs/made.json\n", "docs/made.json": '{"a":1}'})
    repo.plan(*PLAN).worker(WRITE).agentkit("init", "--skill")

    repo.agentkit("run", "T1")
    assert repo.run("prettier", "--check", ".").code == 0


@pytest.mark.exhaustive
def test_task_that_brings_in_prettier_passes_its_check(repo, node_tools):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — check: sh lint.sh")
    repo.worker(f"{WRITE}; [ $T = T1 ] || echo {{}} >package.json")
    repo.commit({"lint.sh": "prettier --check ."}).agentkit("run", "T1")
    assert not repo.has(f"{ENVELOPES}/.prettierrc")

    assert repo.agentkit("run", "T2").states == {"T2": "landed"}
    assert repo.has(f"{ENVELOPES}/.prettierrc")


@pytest.mark.exhaustive
def test_settings_outlast_a_revert_and_a_squash_but_not_an_edit(repo):
    repo.commit(package(devDependencies={"@biomejs/biome": "^2.1.0"})).plan(*PLAN).worker(WRITE)
    repo.settings(run={"checks": []}).agentkit("hooks", "install", "--git")
    repo.agentkit("run", "--all")

    repo.agentkit("revert", "T1")

    assert repo.has(f"{ENVELOPES}/.prettierrc")
    assert repo.has(f"{ENVELOPES}/biome.json")
    assert_clean_and_exact(repo)
    repo.sh("git checkout -q HEAD~2; git reset -q --soft HEAD~; git commit -qC ORIG_HEAD")
    assert_clean_and_exact(repo)
    repo.write(f"{ENVELOPES}/.prettierrc", "plugins: [./evil.js]\n")
    assert repo.run("git", "commit", "-a", "--amend", "--no-edit").code == 1
    repo.git("commit", "-a", "--amend", "--no-edit", "--no-verify")
    repo.agentkit("verify", exits=1)


@pytest.mark.exhaustive
def test_biome_1_gets_advice_instead_of_a_file_that_it_would_reject(repo):
    repo.commit(package(devDependencies={"@biomejs/biome": "1.9.4"}) | {"biome.json": "{}"})
    repo.env["npm_config_offline"] = "true"  # or the detected setup would retry for a minute
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "T1")

    assert not repo.has(f"{ENVELOPES}/biome.json")
    assert "files.ignore" in repo.plain("init").out


def test_worker_that_does_nothing_does_not_land_on_the_ignore_line(repo):
    repo.commit(package(scripts={"lint": "prettier --no-config -c ."}))
    repo.plan("- [ ] T1 One").worker(":")

    assert repo.agentkit("run", "T1", exits=1).states == {"T1": "failed"}
