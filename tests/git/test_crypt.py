"""git-crypt: workers and checks see plaintext, and no commit or envelope does."""

import hashlib

import pytest

from agentkit.core.settings import WorktreeSettings
from agentkit.git import diffs, sealing
from agentkit.git.repository import Repository
from agentkit.hosts.slots.pool import Pool
from tests.support.repo import KEY, needs

pytestmark = needs("git-crypt")
slow = pytest.mark.exhaustive
PASSWORD = "tangerine-Walrus-41"
NOTES = "walrus one\nwalrus two\nwalrus three\nwalrus four\nwalrus five\n"
RULES = "secret/** filter=git-crypt diff=git-crypt\n*.ops filter=git-crypt-ops diff=git-crypt-ops\n"


@pytest.fixture
def vault(repo):
    repo.sh("git-crypt init; git-crypt init -k ops")
    settings = f"NODE_ENV=development\nDB_PASSWORD={PASSWORD}\n"
    return repo.commit({".gitattributes": RULES, "secret/notes": NOTES, "prod.ops": settings})


def all_commits(repo):
    """Every commit that a ref or a reflog reaches, with its files as they are stored."""
    history = repo.git("log", "--all", "--reflog", "-p", "--text", "--no-textconv")
    return (history + repo.git("for-each-ref")).lower()


def test_edits_land_encrypted_and_merge_and_the_summary_is_withheld(vault):
    vault.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker(f"""
        note $T; await T1; await T2
        case $T in
        T1) sed -i s/one/ONE/ secret/notes; echo "walrus {KEY}" > new.ops ;;
        T2) sed -i s/five/FIVE/ secret/notes; git commit -qam mine ;;
        esac
        report '{{"decision": "done", "summary": "It is about a walrus."}}'""")

    run = vault.agentkit("run", "--all", "--attempts=1", "--check", "grep Walrus prod.ops")

    assert run.states == {"T1": "landed", "T2": "landed"}
    assert vault.read("secret/notes") == NOTES.replace("one", "ONE").replace("five", "FIVE")
    assert (vault.read("new.ops"), vault.git("status", "-s")) == (f"walrus {KEY}\n", "")
    assert "walrus" not in all_commits(vault)
    vault.agentkit("verify", "--strict")


def test_no_way_out_of_the_patterns_stores_plaintext_or_may_land(vault):
    vault.commit({"public": "A line that is long enough to count, and is no secret.\n"})
    vault.sh("cp public secret/public; git add -A; git commit -qm public")
    found = Repository.find(vault.path, vault.env)
    slot, base = Pool(found, WorktreeSettings(root="../slots")).claim("test"), found.commit("HEAD")
    cases = {
        "git mv secret/notes out": ["out"],
        "(cat secret/notes; echo more) > out": ["out"],
        "tail -1 prod.ops | cut -d= -f2 >> README.md": ["README.md"],
        "echo walrus walrus > secret/new; cp secret/new out": ["out"],
        "sed -i /ops/d .gitattributes; echo walrus >> prod.ops": ["prod.ops"],
        "sed -i /ops/d .gitattributes": ["prod.ops"],
        "head -1 prod.ops > example; cp public again": [],
        "git mv secret/notes secret/moved": [],
        "echo 'README.md filter=git-crypt' >> .gitattributes": [],
        "rm -r $(git rev-parse --git-dir)/git-crypt; echo walrus > secret/new": [],
        "rm .git; echo walrus > secret/new": [],
        "git-crypt lock --all --force; echo walrus > secret/new": [],
    }

    for script, exposed in cases.items():
        slot.reset(base)
        vault.at(slot.path).sh(script)
        taken = slot.capture()
        changes = diffs.changes(found, base, taken.tree)
        assert (bool(changes), taken.refused, taken.locked) == (True, (), ()), script
        assert vault.run("git", "grep", "-ai", "walrus", taken.tree).code == 1, script
        assert sealing.exposed_files(found, base, taken.tree, changes) == exposed, script
    assert vault.has(".git/git-crypt/keys/default")


def test_a_copy_fails_the_gate_and_the_retry_can_correct_it(vault):
    vault.plan("- [ ] T1 One").worker("""case $AGENTKIT_ATTEMPT in
        1) (echo code; cat prod.ops) > app ;;
        2) cp app $NOTES/app; sed -i /PASS/d app; line=$(head -1 secret/notes)
           report "{\\"decision\\": \\"done\\", \\"summary\\": \\"Saw $line.\\"}" ;;
        esac""")

    task = vault.agentkit("run", "T1").task("T1")

    assert "a new secret in app:1 (git-crypt)" in vault.noted("brief-T1-2")
    assert PASSWORD in vault.noted("app")
    assert vault.file_at("main", "app") == "code\nNODE_ENV=development"
    assert vault.envelope(task, "result")["summary"] == "Saw [masked]."
    assert "walrus" not in all_commits(vault)


def test_usual_and_public_words_are_not_masked_and_the_hint_is_true(vault):
    vault.commit({"app.ops": "NODE_ENV=production\nSHOP=storefront\nCLIENT=Walrus Corporation\n"})
    vault.plan("- [ ] T1 Open the storefront", "- [ ] T2 Two").worker("""
        touch $T; [ $T = T1 ] || cp app.ops copy
        report '{"decision": "done", "summary": "In production for Walrus Corporation."}'""")

    run = vault.agentkit("run", "--all", "--attempts=1", exits=1)

    assert vault.subjects() == ["T1: Open the storefront"]
    assert vault.envelope(run.task("T1"), "result")["summary"] == "In production for [masked]."
    assert (sealing.HINT in run.out, "allow-secret" in run.out) == (True, False)


def test_an_encrypted_plan_and_its_spec_are_not_quoted(vault):
    plan, spec = "secret/tasks.md", "secret/spec.md"
    vault.commit({plan: "## Walrus\n- [ ] T1 Feed the walrus\n", spec: "Walruses eat clams.\n"})
    hashes = [hashlib.sha256(vault.read(name).encode()).hexdigest() for name in (plan, spec)]
    vault.worker("""touch fed; report '{"decision": "done", "summary": "Fed the walrus."}'""")

    vault.agentkit("run", "T1", "--plan", plan, "--no-land")
    assert "walrus" not in all_commits(vault)
    vault.agentkit("land", "T1")

    assert "Walruses eat clams." in vault.noted("brief-T1-1")
    assert not any(text in all_commits(vault) for text in ("walrus", *hashes))
    assert ("[x]" in vault.read(plan), vault.git("status", "-s")) == (True, "")
    vault.agentkit("verify", "--strict")


@pytest.mark.exhaustive
def test_a_locked_repository_lands_other_work_and_no_plaintext(vault):
    vault.plan("- [ ] T1 One", "- [ ] T2 Two").sh("cp -r .git/git-crypt/keys ..; git-crypt lock -a")
    vault.worker("touch $T; [ $T = T1 ] || echo walrus | tee -a secret/notes > secret/new")

    run = vault.agentkit("run", "--all", "--attempts=1", exits=1)

    assert (run.task("T1").state, run.task("T2").failure) == ("landed", "worktree")
    assert "git-crypt is locked" in run.task("T2").message
    assert vault.read(run.task("T2").message.split()[-1] + "/secret/new") == "walrus\n"
    vault.sh("git-crypt unlock ../keys/*")
    vault.agentkit("run", "T2")
    assert vault.read("secret/notes") == NOTES + "walrus\n"
    assert "walrus" not in all_commits(vault)


@slow
def test_no_ref_keeps_plaintext_that_the_worker_committed_itself(vault):
    vault.plan("- [ ] T1 One")
    vault.worker("git switch -qc mine; cp secret/notes a; git add -A; git commit -qm x")

    assert vault.agentkit("run", "T1", "--attempts=1", exits=1).task("T1").failure == "secret"
    assert "walrus" not in all_commits(vault)


@slow
def test_locking_leaves_no_plaintext_of_an_idle_slot_in_a_commit(vault):
    vault.plan("- [ ] T1 One", "- [ ] T2 Two").worker("touch $T; cp secret/notes $NOTES/$T")
    vault.agentkit("run", "T1")
    vault.sh("git-crypt lock -a; touch .agentkit/dispatch-worktrees/1/secret/notes")

    vault.agentkit("run", "T2")
    assert (vault.notes / "T2").read_bytes().startswith(b"\0GITCRYPT")
    assert "walrus" not in all_commits(vault)


@slow
def test_a_conflict_has_markers_in_the_plaintext_and_cannot_land_with_them(vault):
    vault.plan("- [ ] T1 One").worker("""case $AGENTKIT_ATTEMPT in
        1) sed -i s/two/task/ secret/notes ;;
        3) sed -i '/^[<=>]/d' secret/notes ;;
        esac""")
    vault.agentkit("run", "T1", "--no-land")
    vault.commit({"secret/notes": NOTES.replace("two", "user")})

    assert vault.agentkit("land", "T1", exits=1).task("T1").failure == "conflict"
    vault.agentkit("run", "T1", "--attempts=3")
    assert "conflict markers in secret/notes:2" in vault.noted("brief-T1-3")
    assert vault.read("secret/notes") == NOTES.replace("two", "user\nwalrus task")


@slow
@pytest.mark.parametrize("key", ["true", "mv .git/git-crypt .git/worktrees/linked/"])
def test_a_run_from_a_linked_worktree_finds_the_key(vault, key):
    vault.plan("- [ ] T1 One").sh("git worktree add -q --no-checkout -b side ../linked")
    vault.sh("cp -r .git/git-crypt .git/worktrees/linked/; git -C ../linked reset -q --hard")
    vault.sh(f"rm -r .git/worktrees/linked/git-crypt; {key}")
    linked = vault.at(vault.base / "linked")
    linked.write(".agentkit.toml", vault.worker("echo more >> secret/notes").read(".agentkit.toml"))

    linked.agentkit("run", "T1")
    assert linked.read("secret/notes") == NOTES + "more\n"
    assert "walrus" not in vault.git("show", "side:secret/notes")


def test_a_missing_git_crypt_is_one_error_before_any_worker(vault):
    vault.plan("- [ ] T1 One").worker("touch a")
    vault.git("config", "filter.git-crypt.clean", "no-such-git-crypt clean")

    run = vault.agentkit("run", "T1", exits=2)

    assert (run.error.code, vault.noted("started")) == ("no-git-crypt", None)


@slow
def test_a_patch_that_adds_a_covered_file_lands_encrypted(vault):
    patch = "--- /dev/null\n+++ b/secret/new\n@@ -0,0 +1 @@\n+walrus\n"
    vault.plan("- [ ] T1 One").worker(f"printf '%s' '```diff\n{patch}```'")

    vault.agentkit("run", "T1", "--mode", "patch")
    assert vault.read("secret/new") == "walrus\n"
    assert "walrus" not in all_commits(vault)
