"""Choose a remote of the repository, query it, fetch from it and push to it."""

import re
from typing import NamedTuple

from agentkit.core.errors import AgentkitError, UsageError, did_you_mean
from agentkit.core.units import listed
from agentkit.git.command import Reply
from agentkit.git.repository import Repository

_SLUG_IN_URL = re.compile(r"(?:(?!file:)[\w+]+://[^/]+/|[^/:]+:/?)([^/]+)/([^/]+?)(?:\.git)?/?")
_HOST_IN_URL = re.compile(r"(?:[\w+]+://)?(?:[^@/]+@)?([^/:]*)")
_USUAL_DEFAULTS = ("main", "master")
_MAX_QUOTED_CHARACTERS = 1000


class Slug(NamedTuple):
    """A hosted repository's owner and name, in lower case because GitHub ignores case."""

    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"


class Remote(NamedTuple):
    """A remote. The `known_*` methods use what the last fetch recorded, and need no network."""

    repo: Repository
    name: str

    def slug(self, *, for_pushing: bool = False) -> Slug | None:
        """Return the owner and the name, if the URL has the form `HOST/OWNER/NAME`."""
        config, key = self.repo.config, f"remote.{self.name}"
        pushed_to = config.get(f"{key}.pushurl") if for_pushing else None
        match = _SLUG_IN_URL.fullmatch(pushed_to or config[f"{key}.url"])
        return Slug(match[1].lower(), match[2].lower()) if match else None

    def host(self) -> str:
        match = _HOST_IN_URL.match(self.repo.config[f"remote.{self.name}.url"])
        return match[1].lower() if match else ""

    def known_tip(self, branch: str) -> str | None:
        """Return a branch's commit as of the last fetch."""
        return self.repo.commit(f"refs/remotes/{self.name}/{branch}")

    def known_default_branch(self) -> str | None:
        """Return the default branch that `git clone` recorded, or else `main` or `master`."""
        folder = f"refs/remotes/{self.name}/"
        head = self.repo.git("symbolic-ref", "-q", f"{folder}HEAD", ok=None).text
        for name in (head.removeprefix(folder), *_USUAL_DEFAULTS):
            if name and self.known_tip(name):
                return name
        return None

    def default_branch(self) -> str | None:
        """Ask the remote for its default branch. Fall back on `known_default_branch`."""
        output = self._contact("ls-remote", "--symref", "--", self.name, "HEAD").text
        match = re.search(r"^ref: refs/heads/(\S+)\tHEAD$", output, re.MULTILINE)
        return match[1] if match else self.known_default_branch()

    def would_move_default(self, branch: str) -> bool:
        """Whether a push to this branch would move the default branch at any of the push URLs."""
        get_url = ("remote", "get-url")
        fetched_from = self.repo.git(*get_url, "--", self.name).text
        for url in self.repo.git(*get_url, "--push", "--all", "--", self.name).text.splitlines():
            place = self.name if url == fetched_from else url
            output = self._contact(
                "ls-remote", "--symref", "--", place, "HEAD", f"refs/heads/{branch}"
            )
            links = {name: to for to, name in re.findall(r"(?m)^ref: (\S+)\t(\S+)$", output.text)}
            pushed = links.get(f"refs/heads/{branch}", f"refs/heads/{branch}")
            defaults = [links["HEAD"]] if "HEAD" in links else self._likely_defaults()
            if pushed.casefold() in map(str.casefold, defaults):
                return True
        return False

    def _likely_defaults(self) -> list[str]:
        """Guess the default branch of a remote that names none, such as an empty one."""
        configured = self.repo.config.get("init.defaultbranch")
        names = filter(None, (*_USUAL_DEFAULTS, configured, self.known_default_branch()))
        return [f"refs/heads/{name}" for name in names]

    def tip(self, branch: str) -> str | None:
        """Ask the remote for a branch's commit, and fetch that commit. No local ref changes."""
        ref = f"refs/heads/{branch}"
        for line in self._contact("ls-remote", "--", self.name, ref).text.splitlines():
            commit, _, name = line.partition("\t")
            if name == ref:
                self.fetch(commit)
                return commit
        return None

    def fetch(self, commit: str) -> None:
        """Fetch a commit unless it is here already. No local ref changes."""
        if not self.repo.commit(commit):
            options = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            self._contact("fetch", *options, "--", self.name, commit)

    def push(self, commit: str, branch: str) -> None:
        """Push a commit to a branch, never by force.

        The user's pre-push hook runs, because that is how Git LFS uploads its files.
        """
        git = self.repo.plain_git.with_globs()
        refspec = f"{commit}:refs/heads/{branch}"
        options = ["--porcelain", "--no-follow-tags"]
        if self.repo.is_set("push.recursesubmodules") or self.repo.is_set("submodule.recurse"):
            options.append("--recurse-submodules=check")  # git would push their branches too
        reply = git("push", *options, "--", self.name, refspec, ok=None)
        if not reply.code:
            return
        if "\t[rejected]" in reply.text:
            raise AgentkitError(
                "push-rejected",
                f"{branch} on {self.name} has commits that you do not have locally",
                "pull them first, or push under another name with --head NAME",
            )
        raise AgentkitError(
            "push-failed",
            f"the push to {self.name} failed: {_last_words(f'{reply.text} {reply.error}')}",
            "fix that and try again; git cannot ask for a password here",
        )

    def _contact(self, *args: str) -> Reply:
        reply = self.repo.git(*args, ok=None)
        if reply.code:
            raise AgentkitError(
                "remote-failed",
                f"git cannot read from {self.name}: {_last_words(reply.error)}",
                f"check that `git fetch {self.name}` works without asking for a password",
            )
        return reply


def names(repo: Repository) -> list[str]:
    """Return the names of the remotes that have a URL."""
    matches = (re.fullmatch(r"remote\.(.+)\.url", key) for key in repo.config)
    return [match[1] for match in matches if match]


def for_pushing(repo: Repository, branch: str | None, named: str | None) -> Remote:
    """Return the `named` remote, or else the one that `git push` would choose for this branch."""
    known = names(repo)
    if not known:
        hint = "add one: git remote add origin URL"
        raise UsageError("no-remote", "this repository has no remote", hint)
    if named is not None and named not in known:
        hint = did_you_mean(named, known) or f"use one of {listed(known)}"
        raise UsageError("no-remote", f"there is no remote named {named!r}", hint)
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    for name in (named, *map(repo.config.get, keys), "origin"):
        if name and name in known:
            return Remote(repo, name)
    if len(known) == 1:
        return Remote(repo, known[0])
    raise UsageError(
        "no-remote", f"cannot tell which remote to use: {listed(known)}", "choose one with --remote"
    )


def _last_words(text: str) -> str:
    """Return the end of git's output as one line of whole words.

    A cut inside a secret would keep the masker from recognizing the rest of it.
    """
    line = " ".join(text.split())
    if len(line) <= _MAX_QUOTED_CHARACTERS:
        return line
    return line[-_MAX_QUOTED_CHARACTERS:].partition(" ")[2]
