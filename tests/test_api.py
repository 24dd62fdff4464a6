"""The public Python interface."""

from agentkit import api


def test_python_callers_take_the_same_way(repo):
    project = api.Project(repo.plan("- [ ] T1 One").worker("touch x").path, repo.env)

    assert api.wait(project, api.start(project, api.RunRequest(all=True)).run).ok
    assert all(getattr(api, name) for name in api.__all__)
