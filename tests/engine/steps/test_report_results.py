"""A report's artifacts and its story's reason are kept, masked, and shown."""

import json

from tests.support.fake_secrets import TOKEN


def test_artifacts_and_the_storys_reason_are_shown(repo):
    report = {
        "decision": "done",
        "summary": "Done.",
        "artifacts": ["logs/test.log", {"kind": "pr", "ref": 7}, f"https://x.invalid/?key={TOKEN}"],
        "story_status": "done",
        "story_complete": True,
        "story_complete_reason": "All three cases pass.",
    }
    repo.plan("- [ ] T1 One").worker(f"touch one; report '{json.dumps(report)}'")

    task = repo.agentkit("run", "T1").task("T1")

    masked = "https://x.invalid/?key=[masked]"
    assert task.artifacts == ["logs/test.log", '{"kind": "pr", "ref": 7}', masked]
    assert task.story_complete_reason == "All three cases pass."
    shown = repo.plain("show", "T1").out
    assert "artifact logs/test.log" in shown
    assert "story    All three cases pass." in shown
