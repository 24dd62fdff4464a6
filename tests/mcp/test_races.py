"""Races through the MCP tools."""

from tests.support.races import LONGER, RIGHT, providers


def test_run_races_and_land_takes_an_entrant(repo, mcp):
    providers(repo.plan("- [ ] T1 Answer"), alpha=RIGHT, beta=LONGER)
    mcp("run", tasks=["T1"], race=["alpha", "beta"], land=False)

    assert mcp("wait").tasks[0]["race"]["winner"] == 1
    assert mcp("land", task="T1", entrant=2).tasks[0]["race"]["winner"] == 2
    assert repo.read("answer.txt") == "right\nand more\n"


def test_dispatch_has_one_worker_whatever_race_on_retry_names(repo, mcp):
    mcp.worker(RIGHT)
    repo.settings(run={"race_on_retry": ["not-set-up", "nor-this"]})

    assert mcp("dispatch", mode="custom", extra_instructions="Answer").ok
