import pytest

from agentkit.core.errors import UsageError
from agentkit.core.race.lineup import agent_of, parse_lineup


@pytest.mark.parametrize(
    ("written", "entrants"),
    [
        ([], ()),
        (["3"], ("", "", "")),
        ([" claude , codex : gpt-5"], ("claude", "codex:gpt-5")),
        (["claude", "claude"], ("claude", "claude")),
        (["a,b", "c"], ("a", "b", "c")),
    ],
)
def test_a_lineup_has_one_item_for_each_entrant(written, entrants):
    assert parse_lineup(written) == entrants


def test_a_model_may_contain_colons():
    assert agent_of("opencode:ollama/qwen:7b") == ("opencode", "ollama/qwen:7b")


@pytest.mark.parametrize(
    "text",
    ["0", "6", "-1", "2.5", "9" * 5000, "", ",", "a,", "a,b,c,d,e,f", ":gpt", "a:", "2,a", "a:b c"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(UsageError, match="--race: "):
        parse_lineup([text], "--race")
