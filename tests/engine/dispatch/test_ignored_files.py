"""Git-ignored files: declared ones land, other source is kept, and `.worktreeinclude` is copied."""

import os

import pytest

from agentkit.core.ignored import DeclaredFiles
from agentkit.git.repository import Repository
from agentkit.git.slots import ignored_files
from tests.support.cluster import cluster as cluster
from tests.support.repo import KEY

slow = pytest.mark.exhaustive
RULES = "lib/\nnode_modules/\ndist/\nbuild/\n__pycache__/\n.env\n*.log\n*.gen.ts\nonly/*\n"
WRITE_API = "mkdir -p web/lib; echo api > web/lib/api.ts"
API, DEEP, LOGO = "web/lib/api.ts", "web/lib/deep/util.py", "web/lib/logo.png"
PLAN, TYPES, ONLY = "src/build/plan.py", "web/types.gen.ts", "only/a.c"
SOURCE = {API, DEEP, LOGO, PLAN, TYPES, ONLY}
OUTPUT = (
    *("web/node_modules/x/lib/a.ts", "web/lib/node_modules/y.js", "web/dist/app.js", "build/a.c"),
    *("web/dist/other.js", "web/lib/__pycache__/a.pyc", "web/.env", "web/lib/.env", "web/a.log"),
    *("web/lib/api.js", "web/lib/api.js.map"),
    *("lib/env/pyvenv.cfg", "lib/env/a.py"),
)
PASSWORD = "tangerine-Walrus-41"


def kept_ref(run):
    return [text for text in run.json["warnings"] if "saved on" in text][-1].split()[-1]


def test_what_each_kind_of_declaration_lands_and_what_is_kept(repo):
    repo.commit({".gitignore": RULES, "web/index.ts": ""})
    for name in (*SOURCE, *OUTPUT):
        repo.write(name, "text\n")
    repo.write(LOGO, "\0PNG")
    git = Repository.find(repo.path, repo.env).git
    entries = ignored_files.list_ignored(git)
    cases = {
        DeclaredFiles(): set(),
        DeclaredFiles((API,)): {API},
        DeclaredFiles((f"./{API}", TYPES)): {API, TYPES},
        DeclaredFiles(("web/",)): set(),
        DeclaredFiles(("web/**",)): set(),
        DeclaredFiles(("**/*.ts",)): set(),
        DeclaredFiles(("web/lib/",)): {API, DEEP, LOGO},
        DeclaredFiles(("web/lib",)): {API, DEEP, LOGO},
        DeclaredFiles(("*/lib/**",)): {API, DEEP, LOGO},
        DeclaredFiles(("web/lib/*.ts",)): {API},
        DeclaredFiles(("web/lib/**/*.{ts,py}",)): {API, DEEP},
        DeclaredFiles(("only/",)): {ONLY},
        DeclaredFiles(("web/dist/app.js",)): {"web/dist/app.js"},
        DeclaredFiles(("web/.env", "web/lib/.env")): set(),
        DeclaredFiles(mentions=(API, TYPES, LOGO, "web/.env")): {API},
        DeclaredFiles(mentions=("src/build/", "web/lib/", "web/")): set(),
    }

    for declared, lands in cases.items():
        found = ignored_files.classify(git, entries, declared, lambda path: False)
        assert (set(found.landing), set(found.source)) == (lands, SOURCE - lands), declared
        assert found.private == ("web/.env", "web/lib/.env")


def sort_files(repo, names, declared):
    for name in names:
        repo.write(name, "text\n")
    git = Repository.find(repo.path, repo.env).git
    return ignored_files.classify(
        git, ignored_files.list_ignored(git), declared, lambda path: False
    )


@pytest.mark.parametrize("files", [("js/lib/**",), ("js/lib/",), ("js/",), ()])
def test_ordinary_names_in_an_ignored_folder_are_not_dropped(repo, files):
    repo.commit({".gitignore": "lib/\n"})
    names = "index.js index.d.ts vendor/x.min.js cache/__init__.py build/steps.py logs/handler.py"
    source = {f"js/lib/{name}" for name in (*names.split(), "storage.local.ts", ".config/a.json")}
    doubtful = {"js/lib/dist/a.js", "js/lib/expected.out"}

    found = sort_files(repo, source | doubtful, DeclaredFiles(files))

    expected = (source, doubtful) if files and "lib" in files[0] else (set(), source)
    assert (set(found.landing), set(found.source)) == expected


def test_a_folder_such_as_build_is_output_only_at_the_top_of_a_project(repo):
    repo.commit({".gitignore": "build/\ncache/\n.turbo\n", "web/package.json": "{}"})
    source = ("cache/lru.py", "tools/build/steps.py")
    repo.write("env/.gitignore", "*").write("env/pyvenv.cfg", "")
    output = ("build/a.py", "web/build/a.js", "web/.turbo/a", "env/bin/a.py")

    assert sort_files(repo, source + output, DeclaredFiles()).source == source


def test_a_folder_that_is_too_large_to_keep_is_named(repo):
    repo.commit({".gitignore": "gen/\n"})

    found = sort_files(repo, [f"gen/{number}.py" for number in range(501)], DeclaredFiles())

    assert (len(found.source), found.too_large) == (500, ("gen/",))


def test_a_mention_lands_only_the_cited_program_source(repo):
    repo.commit({".gitignore": "lib/\nprivate/\ndata/\ndist/\n", "src/index.ts": ""})
    kept = ("data/users.csv", "dist/a.js", "lib/index.js", "private/a.csv", "private/a.py")
    mentions = (API, "data/users.csv", "dist/a.js", "lib/index.js", "lib/", "private/")

    found = sort_files(repo, (API, *kept), DeclaredFiles(mentions=mentions))

    assert (found.landing, found.source) == ((API,), kept)
    assert API in next(found.warnings())


def test_moves_and_code_beside_tracked_code_land_and_are_named(repo):
    lines = "".join(f"line {number}\n" for number in range(20))
    repo.write("web/lib/client.ts", lines).write("web/lib/a.json", "[1]\n").write("a.csv", "1,2\n")
    repo.write("py/lib/old.py", "old\n").write(".gitignore", "lib/\nbuild/\n")
    repo.write("build/a.sh", "make\n").sh(
        "git add -f build web py a.csv .gitignore; git commit -qm lib"
    )
    repo.plan("- [ ] T1 One").worker("""
        mkdir web/lib/net lib; mv a.csv lib; mv build/a.sh build/b.sh
        cd web/lib; mv a.json b.json
        mv client.ts net/http.ts; echo more >> net/http.ts
        cd ../../py/lib; echo new > new.py; echo data > dump.json""")

    run = repo.agentkit("run", "T1")

    landed = ["build/b.sh", "py/lib/new.py", "web/lib/b.json", "web/lib/net/http.ts"]
    tracked = repo.git("ls-files", "build", "web", "py", "*.csv").split()
    assert tracked == sorted([*landed, "py/lib/old.py"])
    assert ", ".join(landed) in run.json["warnings"][0]
    assert "lib/a.csv, py/lib/dump.json" in run.json["warnings"][1]


def test_edited_and_moved_copies_stay_off_refs_and_are_saved(repo):
    repo.commit({".gitignore": "/*/.env\nconf/\n", "api/a.js": "", "web/a.js": ""})
    repo.write("api/.env", f"DB_PASSWORD={PASSWORD}\n").write("web/.env", "A=1\n")
    repo.write("conf/edited", "1\n").write("conf/touched", "1\n").write("conf/same", "1\n")
    repo.plan("- [ ] T1 One").settings(worktree={"copy": ["*/.env", "conf"]}).worker("""
        mkdir apps; git mv api web apps; git add -A; echo B=2 >> apps/web/.env
        echo 2 > conf/edited; echo 3 > conf/new; touch conf/touched; echo 1 > same""")

    run = repo.agentkit("run", "T1")

    (warning,) = run.json["warnings"]
    assert "changes to apps/api/.env, apps/web/.env, conf/edited, conf/new do not land" in warning
    assert repo.git("ls-files", "apps", "conf", "same") == "apps/api/a.js\napps/web/a.js\nsame"
    saved = [repo.read(f"{warning.split()[-1]}/{n}") for n in ("apps/web/.env", "conf/edited")]
    assert (saved, repo.read("conf/edited"), repo.own_refs()) == (["A=1\nB=2\n", "2\n"], "1\n", [])


def test_build_output_is_not_walked(repo, monkeypatch):
    repo.commit({".gitignore": RULES}).write("node_modules/a/b/c.js", "")
    git, opened, scandir = Repository.find(repo.path, repo.env).git, [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: opened.append(path) or scandir(path))

    ignored_files.classify(
        git, ignored_files.list_ignored(git), DeclaredFiles(("**",)), lambda path: False
    )

    assert opened == [str(repo.path / "node_modules")]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude", "../home/.config/git/ignore"])
def test_a_declared_file_survives_a_retry_and_a_hold_and_lands(repo, rules):
    repo.write(rules, "lib/\n").plan(f"- [ ] T1 One — files: {API}")
    repo.sh("git add -A; git commit -q --allow-empty -m rules")
    repo.worker(f"[ $AGENTKIT_ATTEMPT = 1 ] && {{ {WRITE_API}; exit; }}; git reset -q; touch ok")
    repo.write("web/lib/mine.ts", "mine")

    held = repo.agentkit("run", "T1", "--no-land", "--check", f"cat {API} ok")

    assert (held.task("T1").state, held.task("T1").attempts) == ("held", 2)
    repo.agentkit("land", "T1")
    assert (repo.file_at("main", API), repo.read(API)) == ("api", "api\n")
    assert repo.git("ls-files", "web") == API


def test_other_source_is_named_and_kept_until_it_is_committed(repo):
    repo.commit({".gitignore": RULES}).plan("- [ ] T1 One — files: web/")
    repo.worker(f"{WRITE_API}; mkdir web/dist; touch web/a web/dist/a.js web/.env")

    run = repo.agentkit("run", "T1")
    repo.agentkit("gc", "--older-than", "0s")

    assert (repo.git("ls-files", "web"), API in run.json["warnings"][0]) == ("web/a", True)
    assert repo.git("ls-tree", "-r", "--name-only", kept_ref(run), "web") == API
    repo.sh(f"git checkout -q {kept_ref(run)} -- {API}; git commit -qm api")
    repo.agentkit("gc")
    assert repo.own_refs() == []


def test_a_retry_has_the_kept_files_and_is_told_how_to_land_them(repo):
    repo.commit({".gitignore": RULES}).plan("- [ ] T1 One")
    repo.worker(f"touch a; [ $AGENTKIT_ATTEMPT = 1 ] && {{ {WRITE_API}; }} || git add -f {API}")

    repo.agentkit("run", "T1", "--check", f"cat {API}")
    assert repo.file_at("main", API) == "api"
    assert f"from your earlier work: {API}" in repo.noted("brief-T1-2")


@slow
def test_secrets_and_supplied_files_reach_no_branch(repo):
    repo.commit({".gitignore": RULES}).write("lib/copied.ts", "mine")
    repo.plan("- [ ] T1 One — files: lib/, .env", f"- [ ] T2 Two — files: {API}")
    repo.worker(f"""case $T in
        T1) mkdir -p lib/kept web/lib; touch lib/a.ts lib/kept/b.ts .env; echo {KEY} > web/lib/c ;;
        T2) mkdir -p web/lib; echo {KEY} > {API} ;;
        esac""").settings(worktree={"copy": ["lib/copied.ts"], "keep": ["lib/kept"]})

    run = repo.agentkit("run", "--all", "--attempts=1", exits=1)

    assert (run.task("T1").state, run.task("T2").failure) == ("landed", "secret")
    assert repo.git("ls-files", "lib", ".env") == "lib/a.ts"
    assert "T1: changes to .env do not land" in "".join(run.json["warnings"])
    assert KEY not in repo.git("log", "--branches", "-p")


@slow
def test_direct_mode_counts_a_declared_file(repo):
    repo.commit({".gitignore": RULES}).plan(f"- [ ] T1 One — files: {API}").worker(WRITE_API)

    task = repo.agentkit("run", "T1", "--mode", "direct").task("T1")

    assert (task.state, task.message) == ("done", "the worker changed 1 file in your checkout")


@slow
def test_a_host_lands_declared_files_keeps_others_and_gets_included_ones(repo, cluster):
    cluster.start("a", send_copies=True)
    repo.commit({".gitignore": RULES, ".worktreeinclude": ".env\n"}).write("web/.env", "A=1\n")
    repo.plan(f"- [ ] T1 One — files: {API}").worker(f"""case $AGENTKIT_ATTEMPT in
        1) {WRITE_API}; echo more > web/lib/more.txt ;;
        2) cat web/lib/more.txt web/.env > seen; echo B=2 >> web/.env ;;
        esac""")

    run = cluster.run("T1", "--check", f"cat {API} seen")

    assert (repo.git("ls-files", "web"), repo.read("seen")) == (API, "more\nA=1\n")
    assert repo.file_at(kept_ref(run), "web/lib/more.txt") == "more"
    assert "changes to web/.env do not land" in "".join(run.json["warnings"])


def test_included_files_are_copied_and_masked_and_never_land(repo):
    repo.commit({".gitignore": "local.ini\n", ".worktreeinclude": "local.ini\n"})
    repo.write("api/local.ini", f"password = {PASSWORD}\n")
    repo.plan("- [ ] T1 One — files: api/local.ini", "- [ ] T2 Two").worker("""
        cat api/local.ini; touch $T; git add -f api
        [ $T = T1 ] || cut -d' ' -f3 api/local.ini > copy""")

    run = repo.agentkit("run", "--all", "--attempts=1", "--check", "test -s api/local.ini", exits=1)

    assert (run.task("T1").state, run.task("T2").failure) == ("landed", "secret")
    assert "password = [masked]" in repo.plain("logs", "T1").out
    assert "api/local.ini" not in repo.git("log", "--all", "--name-only", "--format=")
