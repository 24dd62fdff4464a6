"""Which edits and commands the guard denies and, above all, which it allows."""

import json
import posixpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.guard.rules import Guard, Machine, translate_patterns
from agentkit.core.paths import gitignore_matcher
from agentkit.ledger.guard_rules import load_guard

TREE = "/tmp/project/.agentkit/dispatch-worktrees/1"
FILES = (f"{TREE}/a.py", f"{TREE}/build", f"{TREE}/.gitignore")
FOLDERS = (TREE, f"{TREE}/docs", f"{TREE}/v1.2")
WORDS = ("git", "sh -c", "[[", "cd", "pushd ", "env -C", "xargs ", "find -exec ", "mv ", "for ")
quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def guard(forbidden=("migrations/", "*.lock", "!ok.lock"), only=(), is_checkout=False):
    """Return a guard for a made-up worktree, with no real file system behind it."""
    machine = Machine(
        resolve=posixpath.normpath,
        exists=lambda path: path in FILES or posixpath.normpath(path) in FOLDERS,
        variables={"HOME": "/home/u", "AGENTKIT_REPORT": f"{TREE}/.agentkit/out/report.json"},
        temporary=["/tmp"],
        precious=[TREE],
    )
    protected = ["PLAN.md", ".agentkit.toml", ".agentkit/"]
    return Guard(machine, TREE, protected, translate_patterns(forbidden), only, is_checkout)


DENIED = r"""
git push
/usr/bin/git -C . -c a.b=c --no-pager push origin main
A=1 env -u B C=2 timeout -s KILL 5 git "pu"sh
true && (cd src; git push) | cat
echo "$(git push)"
echo `git push`
bash -lc 'sh -c "git push"'
eval "git push"
if true; then git push; fi
ls | xargs -n 1 git push
cat <(git push)
git worktree add -b new ../x
git config --global --unset user.name
git config -f ~/.gitconfig a.b c
cd; echo x > .bashrc
cd -P && echo x > .bashrc
cd /tmp/try; cd -; echo x > PLAN.md
cd "$(mktemp -d)" && git push
cd "$(mktemp -d -p .)" && git commit -n
cd "$(mktemp -d try.XXXX)" && git commit -n
cd "$(pwd)" && git commit -n
git commit --no-verify -m x
git commit -anm x
git -c core.hooksPath=/dev/null commit -m x
cd /tmp/other && git push
cd /tmp/other && git config --global a.b c
git -C /tmp/project stash
echo x > ../2/a.py
echo x >>PLAN.md
echo x 2> /etc/x
echo x &> ~/.bashrc
echo x > "$HOME/x"
cd migrations && echo x > 1.sql
f=PLAN.md; echo x >| $f
echo x | tee -a uv.lock
echo x > /tmp/project/README.md
{ echo x; } > .git
"""
ONLY_IN_A_SLOT = r"""
git stash -m list
git worktree add /tmp/x
git update-ref refs/heads/main HEAD
git config user.name X
git config set a.b c
git remote add x y
git switch main
git checkout main
git checkout main --
git checkout -
git checkout -qb new
git checkout build
git checkout v1.2
git rebase main other
git rebase --onto main old other
git rebase --root other
git rebase --update-refs main
git fetch . HEAD:main
git fetch --depth 1 origin +main:refs/heads/main
git pull origin main:other
git branch -D old
git branch -f main HEAD
git branch -m new
git symbolic-ref HEAD refs/heads/main
git tag -d v1
git tag --del v1
git tag -fa v1 -m x
git branch --delete old
git fetch --prune --prune-tags
git fetch --tags --force
git reflog expire --expire=now --all
git gc --prune=now
git filter-branch -- --all
git stash
git stash pop
git branch new
git tag v2
git branch -u origin/main
"""
ALLOWED = r"""
echo "git push"; echo 'a > /etc/x' git stash
grep -rn "git push" . # git push
git commit -m "--no-verify" -m 'git push > /x'
git commit -mn -uno
git log -n 3 --grep push
git merge -n topic
git stash list; git stash show -p; git worktree list
git config user.name; git config --get-regexp a b; git config -l; git config get a.b
git checkout -- gone.py; git checkout main -- a.py; git checkout main a.py
git checkout a.py; git checkout .; git checkout --theirs b.py
git branch; git branch -avv; git branch --sort -committerdate; git remote -v
git symbolic-ref --short HEAD
git push --help
git checkout -- docs; git checkout docs/; git checkout ./docs; git checkout .gitignore
git rebase main; git rebase -x 'make test' --onto main old; git rebase main HEAD
git fetch; git fetch --depth 1 git@host:repo main; git fetch origin main:refs/remotes/origin/main
cd "$(mktemp -d)" && git init && git config user.name x
d=`mktemp -dt try.XXXX`; git -C "$d/a" config user.name x
cd $(mktemp -d /tmp/try.XXXX) && git checkout -b x
cd /tmp/try; cd -; echo x > a.py
make > /dev/null 2>&1 >&2 2>/dev/stderr
make > /tmp/log; make > "$(mktemp)"; make > $UNSET/x
echo {} > "$AGENTKIT_REPORT"
cd /tmp/try && git init && git config user.name X && git checkout -b x && echo > PLAN.md
(cd migrations); echo > a.py
cd "$somewhere" && echo > PLAN.md
[[ a > PLAN.md ]] && (( 1 > /2 )) && echo $(( (1 << 2) > /3 ))
echo \> PLAN.md; cat < PLAN.md > ok.lock
echo $'it\'s; git push'
diff <(ls) <(ls ..) > >(cat)
"""


@pytest.mark.parametrize(
    "script",
    [
        *DENIED.strip().splitlines(),
        "git \\\n  push",
        "cat <<EOF >a.py\nit's text\nEOF\ngit push",
        "cat > PLAN.md <<'EOF'\ntext\nEOF",
        "bash <<EOF\ngit push\nEOF",
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: PLAN.md\nEOF",
    ],
)
def test_denied(script):
    assert guard().objection_to_command(script, TREE)


@pytest.mark.parametrize(
    "script",
    [
        *ALLOWED.strip().splitlines(),
        "cat > a.py <<-'EOF'\n\tgit push\n\techo > /etc/x\n\tEOF\nls",
        "git commit -m \"$(cat <<'EOF'\nDon't (ever)\ngit push\nEOF\n)\"",
        "python - <<EOF\nprint(1 > /2)\nEOF",
    ],
)
def test_no_false_alarm(script):
    assert guard().objection_to_command(script, TREE) is None


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("../10/a.py", "outside your worktree"),
        (f"{TREE}0/a.py", "outside your worktree"),
        ("plan.md", "managed by agentkit"),
        (".agentkit/out/../dispatch-envelopes/x", "managed by agentkit"),
        ("src/migrations/1.sql", "forbidden"),
        ("b.py", "not among this task's files (src/, docs/*.md)"),
    ],
)
def test_a_denied_edit_says_why(path, why):
    assert why in guard(only=["src/", "docs/*.md"]).objection_to_edit(["src/a.py", path], TREE)


@pytest.mark.parametrize("script", ONLY_IN_A_SLOT.strip().splitlines())
def test_refs_stash_and_config_may_change_in_a_slot_but_not_in_the_checkout(script):
    assert guard().objection_to_command(script, TREE) is None
    assert "user's own checkout" in guard(is_checkout=True).objection_to_command(script, TREE)


def test_git_may_look_at_refs_stash_and_config_in_the_checkout():
    script = """git stash list; git worktree list; git config user.name; git config -l; git reflog
    git branch -avv; git branch --list 'a*'; git branch --contains HEAD; git tag -l 'v*'; git tag
    git remote -v; git symbolic-ref HEAD; git fetch origin main; git notes; git prune -n; git gc"""

    assert guard(is_checkout=True).objection_to_command(script, TREE) is None


def test_the_report_can_be_written_whatever_the_rules():
    strict = guard(forbidden=["*.json"], only=["src/"])

    assert strict.objection_to_edit([".agentkit/out/report.json"], TREE) is None


@quick
@given(
    st.lists(st.from_regex(r"!?/?(a|b|\*|\*\*)(/(a|b|\*))?/?", fullmatch=True), max_size=4),
    st.from_regex(r"[ab](/[ab]){0,2}", fullmatch=True),
)
def test_the_guard_forbids_what_the_gate_does_and_in_doubt_less(patterns, path):
    denied = bool(guard(patterns).objection_to_edit([path], TREE))
    gated = gitignore_matcher(patterns)(path)

    assert denied == gated or (gated and any(line.startswith("!") for line in patterns))


@quick
@given(st.lists(st.sampled_from([*" \n\r'\"`$\\(){}<>&|;#~=-2", *WORDS])))
def test_any_text_gets_a_verdict(pieces):
    guard().objection_to_command("".join(pieces), TREE)


HARMS_THE_USER = r"""
cd $C && git reset --hard
cd ../../..; git checkout -- .
(cd $C/src && git restore .)
pushd $C; pushd /var/tmp; popd; git clean -fd
git -C $C clean -fdx
git -C .. -C ../.. commit -am x
git -C link apply /var/tmp/a.patch
git -C $C some-alias
git --git-dir=$C/.git --work-tree $C reset --hard
git --work-tree=$C checkout HEAD -- .
GIT_DIR=$C/.git git reset
export GIT_WORK_TREE=$C; git checkout-index -af
GIT_INDEX_FILE=$C/.git/index git read-tree HEAD
cd /var/tmp && GIT_DIR=$C/.git git branch -D old
GIT_DIR=$C/.git sh -c 'git reset'
env -C $C git reset --hard
env --chdir=$C sh -c 'rm a.py'
eval "cd $C"; rm a.py
cd "$(dirname "$(pwd)")" && rm -r 2
rm "$(cd ../../.. && pwd)/a.py"
git diff --output=$C/a.py
git -C $C format-patch -1
git clone . $C/copy
git -C $LINKED reset --hard
rm -rf -- $C/src
rm ../../../*.py
rm link/a.py
rm -r link/
rm -rf $TMPDIR/*
rm "$C/$(ls | head -1)"
for f in $C/a.py $C/b.py; do rm "$f"; done
cd $C && git ls-files -o | xargs rm
find $C -name '*.py' -print0 | xargs -0 rm
find $C -name '*.py' | xargs -I{} mv {} .
find -L $C -name '*.py' -delete
find src $C -type f -exec sed -i s/a/b/ {} +
find $C -exec sh -c 'rm "$1"' _ {} \;
cp a.py $C
cp -rt $C/src a.py b.py
cp a.py file-link
cp -r . link
mv $C/a.py .
mv a.py ../../../a.py
install -m 644 a.py $C/a.py
rsync -a --delete ./ $C/ --exclude .git
rsync --remove-source-files $C/a.py .
ln -sf a.py $C/a.py
cd $C && ln -s /etc/hosts
sed -i.bak -e s/a/b/ $C/a.py
sed -Ei '' s/a/b/ $C/a.py
perl -pi -e s/a/b/ $C/a.py
truncate -s 0 $C/a.py
chmod -R 000 $C
chmod -x $C/a.py
dd if=/dev/zero of=$C/a.py
touch $C/new
echo x | tee -a link/a.py
cd $C; : > a.py
patch -d $C -p1 < a.patch
cd $C && patch -p1 < /var/tmp/a.patch
tar xzf a.tgz -C $C
unzip -o a.zip -d $C
gzip $C/a.py
sort -o $C/a.py a.py
rm -rf .git
sed -i s/a/b/ PLAN.md
git -C $C tag -d v1
git -C $C branch new
git -C $C config a.b c
git -C $C fetch . HEAD:main
grep -rl old $C --include '*.py' | xargs sed -i s/old/new/
gsed -i s/old/new/ $(grep -rl old $C)
rm $(find $C -name '*.orig')
ls $C/*.py | xargs rm
find $C -name '*.py' | grep -v test | xargs rm
find $C -name '*.py' | while read -r f; do rm "$f"; done
mv "$C"/a.py{,.bak}
rm -rf "${C:?}/src"
rm -rf "${C%/}"/src
tar xfC a.tar $C
function tidy { rm $C/a.py; }; tidy
git clone --separate-git-dir $C/x . /var/tmp/copy
cd $TMPDIR/pro$(cat rest) && git config user.name x
"""
HARMLESS = r"""
cd $C && git status && git log -3 && git diff HEAD && git branch -a && git tag -l 'v*'
git -C $C show HEAD:a.py > a.py; git -C $C stash list; git -C $C submodule status
git -C $C clean -nd; git -C $C apply --check a.patch; git -C $C config user.name
GIT_DIR=$C/.git git log; git reset --hard
export GIT_DIR=$C/.git; git log; unset GIT_DIR; git reset --hard
GIT_INDEX_FILE=/var/tmp/index git add -A
git clone $C /var/tmp/copy && cd /var/tmp/copy && git tag -d v1 && git reset --hard
cd $C && git clone . /var/tmp/copy && git archive -o /var/tmp/a.tar HEAD
git tag; git tag -n --sort -creatordate; git fetch --prune --tags; git reflog; git gc
(cd $C && cat a.py); rm a.py; git clean -fd
pushd $C; ls; popd; rm a.py
cd $C; ls; cd -; rm a.py
cd link; cd ..; rm a.py
cd $C; git diff > ${UNSET:-/var/tmp}/a; for d in $SLOT/src /var/tmp/a; do rm -r $d; done
env -C $C git diff > a.patch; rm a.patch
cp $C/a.py .; cp -r $C/src src/; cp -t src $C/a.py; cp a.py /dev/null
cd $C && cp a.py $SLOT/ && sed -n 1,5p a.py && sed s/a/b/ a.py > $SLOT/b.py
rsync -a $C/src/ src/ --exclude $C/x; rsync -n -a . $C
ln -s $C/node_modules; ln -sfn $C/src link; rm link file-link; mv link other
find $C -name '*.py' -exec cp {} src \; -exec grep -l x {} +
find $C -name '*.py' | xargs grep x; find $C | xargs -I % cp % src
find . -name '*.pyc' -delete; find . -name __pycache__ | xargs rm -rf
for f in $C/*.py; do cp "$f" src; done; for f in *.py; do rm $f; done
sed -i "/a/d" a.py; sed -i -f $C/fix.sed a.py; perl -Mstrict -ne print $C/a.py
touch -r $C/a.py a.py; chmod --reference=$C/a.py a.py; chmod +x a.py; dd if=$C/a.py of=b
tar -C $C -cf - src | tar xf -; tar tf $C/a.tar; unzip -l $C/a.zip; gzip -dc $C/a.gz
patch -p1 -i $C/a.patch; patch a.py $C/a.patch
rm -rf build dist/* .agentkit/out/x "$UNSET" && mkdir -p build/a && mv a.py build
d=$(mktemp -d); cp -r $C/. $d; rm -rf $d /var/tmp/build-* $TMPDIR/log; cp a.py $TMPDIR
d=/var/tmp/try-$$; mkdir $d; cd $d; git init; git config user.name x; git checkout -b y
mkdir -p .agentkit; command -v git push; git prune -n; git gc --prune=never; git -C $C bisect log
git clone --template /dev/null --shallow-since 2020 $C /var/tmp/copy
sed -i .bak /a/d a.py; perl -i.save -pe '/a/ and s/b/c/' a.py; ruby tool.rb -i $C/a.py
find $C -printf '%P\n' | xargs -I{} cp $C/{} {}; cp $(find $C -name a.py | head -1) .
grep -rl /api | xargs sed -i s/a/b/; rg -l -t py /api | xargs sed -i s/a/b/
sed -i 's/a{1,2}/b/' a.py; sed -i '/a{1,2}/d' a.py; cp $C/{a,b}.py src; mkdir -p src/{a,b}
"""


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    """Return a function that judges a script in a real slot, inside a checkout in `tmp_path`."""
    checkout, linked = tmp_path / "project", tmp_path / "linked"
    slot = checkout / ".agentkit/dispatch-worktrees/1"
    (slot / "src").mkdir(parents=True)
    (slot / ".agentkit").mkdir()
    (slot / "link").symlink_to(checkout)
    (slot / "file-link").symlink_to(checkout / "a.py")
    for name, path in {"C": checkout, "SLOT": slot, "LINKED": linked, "TMPDIR": tmp_path}.items():
        monkeypatch.setenv(name, str(path))

    def judge(script, *, direct=False):
        worktree = str((checkout if direct else slot).resolve())
        rules = {"worktree": worktree, "protected": ["PLAN.md", ".agentkit"], "forbidden": []}
        rules |= {"only": [], "is_checkout": direct, "checkouts": [str(linked)]}
        (checkout / "rules.json").write_text(json.dumps(rules))
        return load_guard(str(checkout / "rules.json")).objection_to_command(script, worktree)

    return judge


def test_a_command_is_judged_by_the_folder_that_it_acts_on(on_disk):
    assert [line for line in HARMS_THE_USER.strip().splitlines() if not on_disk(line)] == []


def test_a_heredoc_for_a_shell_with_options_is_read_as_a_script(on_disk):
    assert "outside your worktree" in on_disk("bash -euo pipefail <<END\nrm $C/a.py\nEND")


def test_reading_the_checkout_and_working_elsewhere_are_allowed(on_disk):
    reasons = {line: on_disk(line) for line in HARMLESS.strip().splitlines()}

    assert {line: reason for line, reason in reasons.items() if reason} == {}


def test_direct_mode_may_write_its_checkout_but_not_reset_it(on_disk):
    assert on_disk("cd $C; rm a.py; sed -i s/a/b/ b.py; cp b.py $C/c.py", direct=True) is None
    assert "user's own checkout" in on_disk("git -C $C reset --hard", direct=True)
    assert "outside your worktree" in on_disk("rm $LINKED/a.py", direct=True)


def test_the_scope_does_not_apply_to_creating_and_deleting_files():
    assert guard(only=["src/"]).objection_to_command("mkdir out; rm -r out uv.lock", TREE) is None
