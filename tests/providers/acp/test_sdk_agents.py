"""Agents built on ACP's own SDK, which use the protocol in ways that the built-in agents do not."""

import sys
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.repo import until

AGENT = str(Path(__file__).with_name("sdk_agent.py"))
RESUMES = """schema.AgentCapabilities(
    load_session={loads},
    session_capabilities=schema.SessionCapabilities(resume=schema.SessionResumeCapabilities()),
)"""
ASK = "await self.report('ask', questions=[{'question': 'Which colour?'}])"


def sdk_worker(repo, source, **run):
    file = repo.base / "mine.py"
    file.write_text(dedent(source))
    mine = {"acp": [sys.executable, AGENT, str(file)]}
    repo.plan("- [ ] T1 Greet")
    return repo.settings(run={"provider": "mine", "attempts": 1, **run}, providers={"mine": mine})


def requests(repo):
    return (repo.noted("sdk") or "").splitlines()


def answer_in_a_new_process(repo):
    repo.agentkit("run", "T1", exits=1)
    until(lambda: not repo.processes())
    repo.agentkit("answer", "T1", "Teal")
    until(lambda: repo.subjects() and not repo.processes())
    return repo.agentkit("status").task("T1")


@pytest.mark.exhaustive
def test_an_agent_that_offers_only_always_options_works_and_stays_guarded(repo):
    source = """
    class Mine(Agent):
        auth_methods = [schema.AuthMethodAgent(id="account", name="Account")]

        async def work(self, prompt):
            always = ("allow_always", "reject_always")
            if self.prompts == 1:
                await self.announce("1", kind="other", raw_input={"target": "../outside.txt"})
                await self.ask("1", *always)
                await self.announce("2", kind="edit", raw_input={"path": "hello.txt"})
                await self.ask("2", *always)
                await self.announce("3", kind="edit", raw_input={"path": "secret.lock"})
                await self.cancelled.wait()
            else:
                (NOTES / "told").write_text(prompt)
                await self.finish()
            await self.bill(0.25 * self.prompts)
            return tokens(1000 * self.prompts)
    """
    sdk_worker(repo, source).settings(gates={"forbidden": ["*.lock"]})

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.state, task.tokens, task.cost) == ("landed", 2000, 0.5)
    assert requests(repo) == ["authenticate account", "new", "no option", "allow_always", "cancel"]
    assert "outside.txt is outside your worktree" in repo.noted("told")
    assert "secret.lock is forbidden" in repo.noted("told")


@pytest.mark.exhaustive
def test_an_agent_that_asks_for_authentication_only_at_the_prompt_gets_it(repo):
    source = """
    class Mine(Agent):
        auth_methods = [schema.AuthMethodAgent(id="key", name="API key")]

        def open(self, how):
            log(how)

        async def work(self, prompt):
            Agent.open(self, "prompt")
            await self.finish()
    """

    assert sdk_worker(repo, source).agentkit("run", "T1").states == {"T1": "landed"}
    assert requests(repo) == ["new", "authenticate key", "prompt"]


BROWSER_OR_KEY = """
class Mine(Agent):
    auth_methods = [
        schema.AuthMethodAgent(id="web", name="Sign in", description="Opens your browser"),
        schema.AuthMethodAgent(id="key", name="API key"),
    ]
"""


@pytest.mark.exhaustive
def test_a_login_that_needs_a_browser_fails_as_auth_and_no_key_is_used_in_its_place(repo):
    result = sdk_worker(repo, BROWSER_OR_KEY).agentkit("run", "T1", exits=1)

    assert result.task("T1").failure == "auth"
    assert "log in with the agent's own command" in result.task("T1").message
    assert requests(repo) == []


@pytest.mark.exhaustive
def test_a_method_that_never_answers_is_given_up(repo):
    source = """
    class Mine(Agent):
        auth_methods = [schema.AuthMethodAgent(id="account", name="Account")]

        async def authenticate(self, **_):
            log("waiting")
            await asyncio.Event().wait()
    """

    assert sdk_worker(repo, source).agentkit("run", "T1", exits=1).task("T1").failure == "auth"
    assert requests(repo) == ["waiting", "waiting"]  # a refused login gets one more turn


@pytest.mark.exhaustive
@pytest.mark.parametrize("loads", [False, True])
def test_a_session_is_resumed_by_a_new_process_and_keeps_its_model(repo, loads):
    source = f"""
class Mine(Agent):
    capabilities = {RESUMES.format(loads=loads)}

    async def new_session(self, **_):
        self.open("new")
        models = dict(id="model", name="Model", type="select", currentValue="small")
        models["options"] = [dict(value="small", name="Small")]
        return dict(sessionId="s1", configOptions=[models])

    async def set_config_option(self, **_):
        return dict(configOptions=[])

    async def work(self, prompt):
        if "Teal" in prompt:
            assert "# Task" not in prompt
            await self.finish()
        else:
            {ASK}
    """

    task = answer_in_a_new_process(sdk_worker(repo, source, warm_idle="1s", model="small"))

    assert (task.state, requests(repo)) == ("landed", ["new", "resume"])


@pytest.mark.exhaustive
def test_a_cost_in_another_currency_is_not_taken_for_dollars(repo):
    source = """
    class Mine(Agent):
        async def work(self, prompt):
            await self.finish()
            await self.bill(300, "JPY")
    """

    assert sdk_worker(repo, source).agentkit("run", "T1").task("T1").cost is None


@pytest.mark.exhaustive
@pytest.mark.parametrize("earlier", [0, 3])
def test_a_resumed_agent_may_count_on_or_from_zero(repo, earlier):
    source = f"""
class Mine(Agent):
    capabilities = {RESUMES.format(loads=False)}
    total = 0

    async def resume_session(self, **_):
        self.total = {earlier}
        return schema.ResumeSessionResponse()

    async def work(self, prompt):
        if "# Task" in prompt:
            self.total += 3
            {ASK}
        elif self.prompts == 1:  # no report, so another turn follows
            self.total += 1
        else:
            self.total += 4
            await self.finish()
        await self.bill(self.total / 10)
        return tokens(self.total * 1000)
    """

    task = answer_in_a_new_process(sdk_worker(repo, source, warm_idle="1s"))

    assert (task.tokens, task.cost) == (8000, pytest.approx(0.8))
