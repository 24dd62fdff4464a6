"""A remote of the repository: what is known of it here, asking it, and pushing to it."""

import re
from typing import NamedTuple

from agentkit.core.errors import AgentkitError, UsageError, did_you_mean
from agentkit.core.units import listed
from agentkit.git.command import Reply
from agentkit.git.repository import Repository

_SLUG_IN_URL = re.compile(r"(?:(?!file:)[\w+]+://[^/]+/|[^/:]+:/?)([^/]+)/([^/]+?)(?:\.git)?/?")
_HOST_IN_URL = re.compile(r"(?:[\w+]+://)?(?:[^@/]+@)?([^/:]*)")
_USUAL_DEFAULTS = ("main", "master")
_SAID_CHARACTERS = 1000


class Slug(NamedTuple):
    """In lower case, since GitHub tells no cases apart."""

    owner: str
    name: str


class Remote(NamedTuple):
    repo: Repository
    name: str

    def slug(self, *, for_pushing: bool = False) -> Slug | None:
        """Of a repository at `HOST/OWNER/NAME`."""
        config, key = self.repo.config, f"remote.{self.name}"
        pushed_to = config.get(f"{key}.pushurl") if for_pushing else None
        match = _SLUG_IN_URL.fullmatch(pushed_to or config[f"{key}.url"])
        return Slug(match[1].lower(), match[2].lower()) if match else None

    def host(self) -> str:
        match = _HOST_IN_URL.match(self.repo.config[f"remote.{self.name}.url"])
        return match[1].lower() if match else ""

    def known_tip(self, branch: str) -> str | None:
        """As of the last fetch."""
        return self.repo.commit(f"refs/remotes/{self.name}/{branch}")

    def known_default_branch(self) -> str | None:
        """Only a clone records it; otherwise it is taken to have one of the usual names."""
        folder = f"refs/remotes/{self.name}/"
        head = self.repo.git("symbolic-ref", "-q", f"{folder}HEAD", ok=None).text
        names = filter(None, (head.removeprefix(folder), *_USUAL_DEFAULTS))
        return next(filter(self.known_tip, names), None)

    def default_branch(self) -> str | None:
        said = self._ask("ls-remote", "--symref", "--", self.name, "HEAD").text
        match = re.search(r"^ref: refs/heads/(\S+)\tHEAD$", said, re.MULTILINE)
        return match[1] if match else self.known_default_branch()

    def would_move_default(self, branch: str) -> bool:
        """Whether a push to this branch would move the default branch at any of the push URLs."""
        get_url = ("remote", "get-url")
        fetched_from = self.repo.git(*get_url, "--", self.name).text
        for url in self.repo.git(*get_url, "--push", "--all", "--", self.name).text.splitlines():
            place = self.name if url == fetched_from else url
            said = self._ask("ls-remote", "--symref", "--", place, "HEAD", f"refs/heads/{branch}")
            links = {name: to for to, name in re.findall(r"(?m)^ref: (\S+)\t(\S+)$", said.text)}
            pushed = links.get(f"refs/heads/{branch}", f"refs/heads/{branch}")
            defaults = [links["HEAD"]] if "HEAD" in links else self._likely_defaults()
            if pushed.casefold() in map(str.casefold, defaults):
                return True
        return False

    def _likely_defaults(self) -> list[str]:
        """For a remote that does not name its default branch, such as an empty one."""
        configured = self.repo.config.get("init.defaultbranch")
        names = filter(None, (*_USUAL_DEFAULTS, configured, self.known_default_branch()))
        return [f"refs/heads/{name}" for name in names]

    def tip(self, branch: str) -> str | None:
        """Where the branch is now. Its commits are fetched, and no ref here changes."""
        ref = f"refs/heads/{branch}"
        rows = map(str.split, self._ask("ls-remote", "--", self.name, ref).text.splitlines())
        tip = next((row[0] for row in rows if row[1:] == [ref]), None)
        if tip:
            self.fetch(tip)
        return tip

    def fetch(self, commit: str) -> None:
        if not self.repo.commit(commit):
            options = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            self._ask("fetch", *options, "--", self.name, commit)

    def push(self, commit: str, branch: str) -> None:
        """Never by force, and through the user's pre-push hook, which is how Git LFS uploads."""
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
                f"{branch} on {self.name} has commits that are not here",
                "pull them first, or push under another name with --head NAME",
            )
        raise AgentkitError(
            "push-failed",
            f"the push to {self.name} failed: {_said(f'{reply.text} {reply.error}')}",
            "mend that and try again; git cannot ask for a password here",
        )

    def _ask(self, *args: str) -> Reply:
        reply = self.repo.git(*args, ok=None)
        if reply.code:
            raise AgentkitError(
                "remote-failed",
                f"git cannot read from {self.name}: {_said(reply.error)}",
                f"see that `git fetch {self.name}` works without asking for a password",
            )
        return reply


def names(repo: Repository) -> list[str]:
    return [match[1] for key in repo.config if (match := re.fullmatch(r"remote\.(.+)\.url", key))]


def for_pushing(repo: Repository, branch: str | None, named: str | None) -> Remote:
    """The one that is named, or else the one that `git push` would choose for this branch."""
    known = names(repo)
    if not known:
        hint = "add one: git remote add origin URL"
        raise UsageError("no-remote", "this repository has no remote", hint)
    if named is not None and named not in known:
        hint = did_you_mean(named, known) or f"use one of {listed(known)}"
        raise UsageError("no-remote", f"there is no remote named {named!r}", hint)
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    for name in (named, *map(repo.config.get, keys), "origin", known[0] if not known[1:] else None):
        if name and name in known:
            return Remote(repo, name)
    raise UsageError("no-remote", f"the remote could be {listed(known)}", "name it with --remote")


def _said(text: str) -> str:
    """Whole words only: a cut inside a secret would hide the rest of it from the masker."""
    line = " ".join(text.split())
    return line if len(line) <= _SAID_CHARACTERS else line[-_SAID_CHARACTERS:].partition(" ")[2]
