"""The result's `testsChanged` and `ciChanged` keys, and what a pull request makes of them."""

import json

import jsonschema
from markdown_it import MarkdownIt

from agentkit.commands.pr_text import Description, LandedWork, TaskCommit
from agentkit.commands.verify import Rating
from agentkit.core.secrets.masker import Masker
from agentkit.envelopes import model
from agentkit.envelopes.bound import render
from agentkit.envelopes.committed import read_envelopes
from agentkit.envelopes.read import envelope_problems

ID = "d-0123456789ab"
NAME = f"{ID}.result.json"
MARKUP = "@octocat fixes #1 ` `` <img src=x> [a](http://x.invalid) **b**\n# Head"


def marked_result(paths, reason):
    review = model.Review(provider="claude", verdict="approve", summary=reason)
    extension = model.Extension(
        review=review,
        failures=(model.PastFailure(1, "gate", reason),) * 5,
        tests_changed=model.ChangedTests(
            edits=tuple(model.EditedPath(path, "changed") for path in paths),
            total=len(paths),
            check="check-1",
            accepted_by="reviewer",
            review=review,
        ),
        ci_changed=model.ChangedWorkflows(paths=tuple(paths), total=len(paths)),
    )
    document = model.Result(dispatch_id=ID, task="T1", agentkit=extension)
    return render("result", document, Masker())[NAME]


def pull_request(result):
    pair = read_envelopes(ID, {"result": result})
    task = TaskCommit("0" * 40, pair, pair.result, Rating.EXACT)
    return Description(LandedWork([task], 0), Masker()).body()


def test_an_unmarked_result_has_neither_key():
    result = render("result", model.Result(dispatch_id=ID, task="T1"), Masker())[NAME]

    assert not {"testsChanged", "ciChanged"} & json.loads(result)["agentkit"].keys()
    assert "changed what" not in pull_request(result).lower()


def test_long_lists_keep_their_first_paths_and_their_total():
    paths = [f"tests/ü/test_{number}.py" for number in range(1000)]
    result = marked_result(paths, "because " * 1000)

    assert envelope_problems(NAME, result, Masker()) == []
    jsonschema.validate(json.loads(result), model.schemas()["result"])
    changed = json.loads(result)["agentkit"]["testsChanged"]
    kept = [edit["path"] for edit in changed["edits"]]
    assert kept
    assert kept == paths[: len(kept)]
    assert (changed["total"], changed["review"]["summary"][:7]) == (1000, "because")
    assert f"and {1000 - len(kept)} more" in pull_request(result)


def test_a_path_too_long_for_the_envelope_is_still_counted():
    result = marked_result(["a/" * 2040], "")

    assert envelope_problems(NAME, result, Masker()) == []
    assert "**Changed what the tests expect:** 1 file" in pull_request(result)


def test_paths_and_reasons_stay_text_in_a_pull_request():
    body = pull_request(marked_result([MARKUP], MARKUP))

    tokens = [child for token in MarkdownIt().parse(body) for child in token.children or ()]
    assert [token.type for token in tokens if "octocat" in token.content] == ["code_inline"] * 3
    assert "a check fails; approved by a reviewer" in body
