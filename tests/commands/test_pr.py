"""`pr create` and `pr comment`, against a bare remote and a stand-in for gh."""

import json
import re
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agentkit import api
from agentkit.commands.pr_text import Description, LandedWork, TaskCommit
from agentkit.commands.verify import Rating
from agentkit.core import markup
from agentkit.core.secrets.masker import Masker
from agentkit.envelopes.committed import CommittedResult, EnvelopePair
from agentkit.envelopes.model import Usage
from tests.support import gh, github_api
from tests.support.repo import KEY, Repo, needs

MARKER = "<!-- agentkit:summary -->"
MARKUP = "@octocat fixes #1 ` `` ``` <img src=x> [a](http://x.invalid) | **b** <!-- $x$ \\"


class Hub:
    def __init__(self, repo):
        self.repo, self.remote = repo, repo.at(repo.base / "remote.git")
        self.file = repo.notes / "hub.json"
        self.file.write_text('{"calls": [], "requests": []}')
        self.program = repo.base / "bin/gh"
        self.program.parent.mkdir()
        self.script(f'exec "{sys.executable}" -IS "{gh.__file__}" "$@"')
        repo.env["PATH"] = f"{self.program.parent}:{repo.env['PATH']}"
        repo.env["HUB_REMOTE"] = str(self.remote.path)

    def script(self, text):
        self.program.write_text(f"#!/bin/sh\n{text}\n")
        self.program.chmod(0o755)

    def __getitem__(self, key):
        return json.loads(self.file.read_text())[key]

    def edit(self, change):
        state = json.loads(self.file.read_text())
        change(state["requests"])
        self.file.write_text(json.dumps(state))

    def branches(self):
        return self.remote.git("branch", "--format=%(refname:short)").split()


@pytest.fixture(scope="module")
def landed(tmp_path_factory):
    """T1 and T2 have landed on `feature`, and T3 has failed."""
    repo = Repo(tmp_path_factory.mktemp("landed").resolve()).init()
    repo.plan(
        "- [ ] T1 Add the cart — files: T1.txt; check: true",
        f"- [ ] T2 Greet {MARKUP} — files: T2.txt; depends-on: T1",
        "- [ ] T3 Do nothing",
    )
    summary = f"{MARKUP}\n\n# Head\n/approve {KEY} later-a-secret"
    (repo.notes / "report").write_text(json.dumps({"decision": "done", "summary": summary}))
    repo.worker(
        """[ $T = T3 ] || echo $T > $T.txt
        [ $T != T2 ] || { touch '@team `x` <b>.md'; cp $NOTES/report $AGENTKIT_REPORT; }"""
    )
    repo.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git")
    repo.git("fetch", "-q")
    run = repo.agentkit("run", "--all", "--onto", "feature", "--attempts", "1", exits=1)
    assert run.states == {"T1": "landed", "T2": "landed", "T3": "failed"}
    return repo


@pytest.fixture
def hub(landed, tmp_path):
    landed.sh(f'cp -a . "{tmp_path}/repo"; cp -a ../remote.git "{tmp_path}"')
    return Hub(Repo(tmp_path.resolve()))


def refusal(hub, call=api.create_pull_request, **offer):
    with pytest.raises(api.AgentkitError) as caught:
        call(hub.repo.project(), api.Offer(**offer))
    assert caught.value.hint or caught.value.code == "invalid-branch"
    return caught.value


def outside_code(markdown):
    """All that GitHub would look through for mentions, links and tags."""
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown)
    parts = [part for block in blocks for part in block.children or [block]]
    return " ".join(part.content for part in parts if part.type != "code_inline")


def test_create_pushes_the_target_and_describes_its_tasks(hub):
    repo = hub.repo
    repo.env["DEPLOY_TOKEN"] = "later-a-secret"

    created = repo.agentkit("pr", "create", "--draft").json

    (request,) = hub["requests"]
    assert (created["action"], created["url"]) == ("created", request["url"])
    assert created["warnings"] == ["not landed, so not in the pull request: T3 (failed)"]
    assert hub.remote.git("rev-parse", "feature") == repo.git("rev-parse", "feature")
    assert hub.branches() == ["feature", "main"]
    assert (request["title"], request["baseRefName"]) == ("2 tasks: T1, T2", "main")
    assert request["isDraft"]
    body = request["body"]
    assert "| 1 | 1 | 1 | not reported |" in body
    assert "`T1` `Add the cart`\n  - 1 check passed, 1 file changed" in body
    assert "**Changed undeclared files:** `` @\u2060team `x` <b>.md ``" in body
    assert not re.search(f"{KEY}|later-a-secret|@\\w|^/", body, re.MULTILINE)
    assert not re.search(r"[@#<\[$`]|octocat|Head", outside_code(body))


def test_a_dry_run_prints_the_same_markdown_and_needs_no_remote(hub):
    shown = hub.repo.plain("pr", "create", "--dry-run").out
    assert (hub["calls"], hub.branches()) == ([], ["main"])

    hub.repo.agentkit("pr", "create")
    hub.repo.git("remote", "remove", "origin")

    assert hub["requests"][0]["body"] == shown
    assert hub.repo.plain("pr", "comment", "--dry-run").out == f"{MARKER}\n{shown}"


@pytest.mark.exhaustive
def test_a_second_create_pushes_and_comment_updates_only_its_own(hub):
    repo = hub.repo
    repo.agentkit("pr", "create")
    strangers = {"body": f"{MARKER} mine", "url": "u", "viewerDidAuthor": False}
    quoting = {"body": f"> {MARKER}\nThanks", "url": "u", "viewerDidAuthor": True}
    hub.edit(lambda requests: requests[0]["comments"].append(strangers))
    assert repo.agentkit("pr", "comment").json["action"] == "created"
    hub.edit(lambda requests: requests[0]["comments"].append(quoting))
    repo.agentkit("revert", "T2")

    unpushed = repo.agentkit("pr", "comment").json
    assert (unpushed["action"], len(unpushed["warnings"])) == ("unchanged", 1)
    assert repo.agentkit("pr", "create").json["action"] == "updated"
    assert repo.plain("pr", "comment").out == f"Updated {gh.SITE}/pull/1#issuecomment-2\n"

    (request,) = hub["requests"]
    first, ours, last = request["comments"]
    assert (first, last) == (strangers, quoting)
    assert ours["body"].startswith(f"{MARKER}\n## 1 task landed")
    assert "2 other commits" in ours["body"]


@pytest.mark.exhaustive
def test_a_body_file_stays_markdown_and_is_masked(hub):
    hub.repo.agentkit("pr", "create")
    post = ("pr", "comment", "--body-file", "-")

    hub.repo.agentkit(*post, stdin=f"**Look**, @ada: {KEY}")
    assert hub.repo.agentkit(*post, stdin="long " * 14_000, exits=2).error.code == "body-too-large"
    assert hub.repo.agentkit(*post, stdin=" \n", exits=2).error.code == "empty-body"

    (comment,) = hub["requests"][0]["comments"]
    assert comment["body"].startswith(f"{MARKER}\n**Look**, @ada: ")
    assert KEY not in comment["body"]


@pytest.mark.exhaustive
def test_a_fresh_clone_comments_and_shows_what_was_altered(hub):
    hub.repo.sh("git switch -q feature; echo x > T2.txt; git commit -qa --amend --no-edit")
    hub.repo.agentkit("pr", "create")
    hub.repo.sh("git clone -q --no-local --single-branch ../remote.git ../ci")
    clone = hub.repo.at(hub.repo.base / "ci")
    clone.git("switch", "-q", "--detach")

    assert (
        "Altered since landing: 1 task" in clone.agentkit("pr", "comment", "--pr", "1").json["body"]
    )


@pytest.mark.exhaustive
@needs("git-lfs")
def test_the_push_uploads_lfs_files(hub):
    hub.repo.sh(
        """git remote set-url origin "file://$HUB_REMOTE"; git switch -q feature
        git lfs install; git lfs track a.bin; seq 9 > a.bin; git add -A; git commit -qm large"""
    )

    hub.repo.agentkit("pr", "create")
    assert len(list(hub.remote.path.glob("lfs/objects/*/*/*"))) == 1


def test_a_worker_may_not_publish(hub):
    project = hub.repo.project()
    hub.repo.env["AGENTKIT_DISPATCH"] = project.ledger.dispatches()[0].id

    for call in (api.create_pull_request, api.comment_on_pull_request):
        assert refusal(hub, call).code == "worker-not-allowed"


def test_the_default_branch_is_never_pushed_to(hub):
    hub.repo.git("push", "-q", "origin", "main:release")
    before = hub.remote.git("rev-parse", "main", "release")

    assert refusal(hub, head="main").code == "head-is-base"
    assert refusal(hub, head="main", base="release").code == "head-is-base"
    assert refusal(hub, head="release", base="release").code == "head-is-base"
    assert hub.remote.git("rev-parse", "main", "release") == before


@pytest.mark.parametrize(
    ("key", "upstream", "head"),
    [
        ("url", "https://x.invalid/acme/s", "trunk"),
        ("url", "https://other.invalid/acme/s", "trunk"),
        ("url", "https://x.invalid/acme/s", "alias"),
        ("pushurl", "https://x.invalid/acme/s", "trunk"),
    ],
)
def test_a_forks_default_branch_is_never_pushed_to(hub, key, upstream, head):
    repo, fork = hub.repo, hub.repo.at(hub.repo.base / "fork.git")
    fork.git("clone", "-q", "--bare", str(hub.remote.path), ".")
    fork.sh("git branch -m main trunk; git symbolic-ref refs/heads/alias refs/heads/trunk")
    for name, url, place in (
        (f"origin.{key}", "git@x.invalid:ada/s", fork),
        ("upstream.url", upstream, hub.remote),
    ):
        repo.git("config", f"remote.{name}", url)
        repo.git("config", f"url.{place.path}.insteadOf", url)

    assert refusal(hub, head=head).code == "head-is-base"
    assert fork.git("rev-parse", "trunk") == repo.git("rev-parse", "main")


def test_an_empty_remote_does_not_get_its_main_branch_from_a_request(hub):
    hub.repo.sh(
        f"""git init -q --bare ../empty.git; git remote set-url origin git@x.invalid:ada/s
        git remote add upstream https://x.invalid/acme/s
        git config url.../empty.git.insteadOf git@x.invalid:ada/s
        git config url.{hub.remote.path}.insteadOf https://x.invalid/acme/s"""
    )

    assert refusal(hub, head="main").code == "head-is-base"


def test_an_open_request_is_no_leave_to_push_to_the_default_branch(hub):
    project = hub.repo.project()
    hub.repo.git("push", "-q", "origin", "main:release")
    api.create_pull_request(project, api.Offer(), title="Bump @types/node")
    again = api.create_pull_request(project, api.Offer(base="release"))
    hub.edit(lambda requests: requests[0].update(headRefName="main", baseRefName="release"))

    assert refusal(hub, head="main").code == "head-is-base"
    assert hub.remote.git("rev-parse", "main") == hub.repo.git("rev-parse", "main")
    assert hub["requests"][0]["title"] == "Bump @types/node"
    assert "keeps its title, base" in again.warnings[-1]


def test_a_numbered_request_needs_no_local_branch(hub):
    hub.repo.env["ANTHROPIC_CUSTOM_HEADERS"] = "X-Gate: tulip-orbit-4417-quartz"
    project = hub.repo.project()
    summary = api.create_pull_request(project, api.Offer()).body
    hub.repo.git("branch", "-qD", "feature")

    for text, body in ((None, summary), ("a\rb\r\ntulip-orbit-4417-quartz", "a\nb\n[masked]")):
        posted = api.comment_on_pull_request(project, api.Offer(), number=1, text=text)
        assert posted.body == f"{MARKER}\n{body}"


@pytest.mark.parametrize(
    ("config", "env", "outcome"),
    [
        ({"origin.pushurl": "git@x.invalid:ada/s.git"}, {}, "ada:feature"),
        ({"upstream.url": "https://x.invalid/ACME/s"}, {}, "feature"),
        ({"o.url": "https://x.invalid/big/s.git"}, {"GH_REPO": "x.invalid/Big/s"}, "acme:feature"),
        ({"o.url": "git@x.invalid:big/s", "origin.gh-resolved": "big/s"}, {}, "acme:feature"),
        ({"origin.gh-resolved": "big/s"}, {}, "no-remote"),
        ({"upstream.url": "https://x.invalid/Acme/shop"}, {}, "same-owner-fork"),
        ({"origin.pushurl": "git@x.invalid:acme/s-fork.git"}, {}, "same-owner-fork"),
    ],
)
def test_a_fork_is_told_from_the_repository_that_gh_uses(hub, config, env, outcome):
    for key, value in {"origin.url": "https://x.invalid/acme/s", **config}.items():
        hub.repo.git("config", f"remote.{key}", value)
        if key.endswith("url"):
            hub.repo.git("config", "--add", f"url.{hub.remote.path}.insteadOf", value)

    if "feature" not in outcome:
        assert (refusal(hub).code, hub.branches(), hub["calls"]) == (outcome, ["main"], [])
    else:
        api.create_pull_request(api.Project(hub.repo.path, hub.repo.env | env), api.Offer())
        assert f"--head={outcome}" in hub["calls"][-1]


@pytest.mark.exhaustive
def test_a_forks_request_names_its_owner_and_a_namesake_is_not_ours(hub):
    hub.repo.agentkit("pr", "create")
    hub.edit(lambda requests: requests[0].update(isCrossRepository=True))
    assert refusal(hub, api.comment_on_pull_request).code == "no-pull-request"
    for name, url in (("origin", "git@x.invalid:ada/s"), ("upstream", "https://x.invalid/acme/s")):
        hub.repo.git("config", f"remote.{name}.url", url)
        hub.repo.git("config", "--add", f"url.{hub.remote.path}.insteadOf", url)

    actions = [hub.repo.agentkit("pr", "create").json["action"] for _ in range(2)]

    assert actions == ["created", "unchanged"]
    assert hub["requests"][1]["headRepositoryOwner"] == {"login": "ada"}


DIVERGE = "git commit -q --allow-empty -m x; git push -q origin HEAD:feature"
REFUSE = "printf '#!/bin/sh\\necho no; exit 1' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push"


@pytest.mark.parametrize(
    ("before", "offer", "code"),
    [
        ("git remote remove origin", {}, "no-remote"),
        ("", {"remote": "--upload-pack=x"}, "no-remote"),
        ("git remote set-url origin ../gone", {}, "remote-failed"),
        ("", {"base": "gone"}, "no-base"),
        ("", {"head": "a:b"}, "invalid-branch"),
        ("git branch -qD feature", {}, "target-missing"),
        ("git push -q origin feature:main", {}, "nothing-to-offer"),
        (DIVERGE, {}, "push-rejected"),
        (REFUSE, {}, "push-failed"),
    ],
)
def test_a_refusal_leaves_the_remote_as_it_was(hub, before, offer, code):
    hub.repo.sh(before)
    refs = hub.remote.git("show-ref")

    assert refusal(hub, **offer).code == code
    assert (hub.remote.git("show-ref"), hub["requests"]) == (refs, [])


@pytest.mark.parametrize(
    ("script", "code"),
    [("exit 4", "gh-login"), ("exit 1", "gh-failed"), ("", "gh-failed"), (None, "no-gh")],
)
def test_trouble_with_gh_is_found_before_the_push(hub, script, code):
    if script is None:
        hub.program.unlink()
        hub.program.with_name("git").symlink_to(shutil.which("git"))
        hub.repo.env["PATH"] = str(hub.program.parent)
    else:
        hub.script(script)

    assert (refusal(hub).code, hub.branches()) == (code, ["main"])


@needs("gh")
@pytest.mark.parametrize(
    ("reply", "code", "advice"),
    [
        (github_api.BAD_TOKEN, "gh-login", "set GH_TOKEN to a valid token"),
        (github_api.limited(200, reset_in=7230), "gh-rate-limit", "wait 2h,"),
        (github_api.limited(403, reset_in=7230), "gh-rate-limit", "wait 2h,"),
        (github_api.too_fast(403, {"Retry-After": "90"}), "gh-rate-limit", "wait 1m30s,"),
        (github_api.too_fast(429, {}), "gh-rate-limit", "wait at least a minute,"),
        (github_api.OUTAGE, "gh-failed", "try again"),
    ],
)
def test_real_gh_is_refused_by_github_before_the_push(hub, reply, code, advice):
    hub.program.unlink()
    hub.repo.env |= {"GH_TOKEN": KEY, "GH_REPO": "acme/shop"}
    hub.repo.git("remote", "set-url", "origin", "https://github.com/acme/shop")
    hub.repo.git("config", f"url.{hub.remote.path}.insteadOf", "https://github.com/acme/shop")

    with github_api.answering(hub.repo, reply):
        error = refusal(hub)

    assert (error.code, hub.branches()) == (code, ["main"])
    assert advice in error.hint
    assert not re.search("Request|Authorization|query", error.message)


@needs("gh")
def test_real_gh_documents_every_option_and_field_that_is_used(hub):
    project, offer = hub.repo.project(), api.Offer()
    api.create_pull_request(project, offer, draft=True)
    for text in ("one", "two"):
        api.comment_on_pull_request(project, offer, number=1, text=text)
    used = {}
    for call in hub["calls"]:
        used.setdefault(tuple(call[: 1 if call[0] == "api" else 2]), set()).update(call)

    assert len(used) == 5
    for command, args in used.items():
        manual = hub.repo.run(shutil.which("gh"), *command, "--help").out
        fields = set(re.findall(r"\w+", manual.partition("JSON FIELDS")[2]))
        for option, sign, value in (arg.partition("=") for arg in args if arg.startswith("--")):
            takes = r" \S" if sign else "  "
            assert re.search(rf"^ +(-\w, )?{option}{takes}", manual, re.MULTILINE), option
            assert option != "--json" or not fields or set(value.split(",")) <= fields


@given(
    st.lists(st.sampled_from([*MARKUP.split(), " ", "\n\n", "\r", "\x1b[", "\ud800"])), st.data()
)
def test_no_text_ends_its_code_span(parts, data):
    span = markup.code_span("".join(parts), data.draw(st.integers(2, 80)))

    assert outside_code(f"- {span} {span}\n").strip() == ""
    assert not re.search(r"@\w|\n", span.encode().decode())


@pytest.mark.parametrize("count", [30, 2000])
def test_a_long_body_drops_summaries_and_then_tasks_but_not_the_doubtful(count):
    def task(number):
        undeclared = ("stray.txt",) if number == count - 1 else ()
        said = {"summary": "語" * 666, "undeclared": undeclared, "usage": Usage(100, "measured")}
        result = CommittedResult(schema="", dispatch_id="", task=f"T{number}", **said)
        return TaskCommit("0" * 40, EnvelopePair("", None, result, [], []), result, Rating.EXACT)

    body = Description(LandedWork([task(n) for n in range(count)], 0), Masker()).body()

    assert len(f"{MARKER}\n{body}".encode()) < 65_536
    assert f"{count:,} tasks landed" in body
    assert f"| {100 * count:,} |" in body
    assert "stray.txt" in body
    missing = count - body.count("\n- ")
    assert f"the summaries{f' and {missing:,} tasks' if count > 30 else ''}." in body
