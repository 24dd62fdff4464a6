"""Examine the installed version of a built-in agent CLI."""

from collections.abc import Iterator

from agentkit.commands.doctor.flags import examine_flags
from agentkit.commands.doctor.symptom import Symptom
from agentkit.core.settings import Settings
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.cli_probes import probe
from agentkit.engine.project.cli_versions import outdated
from agentkit.engine.project.project import Project
from agentkit.providers.base import Provider
from agentkit.providers.releases import find_version, numbers, releases_of

_VERSION_SECONDS = 20.0


def examine_cli(
    project: Project, settings: Settings, provider: Provider, *, is_needed: bool
) -> Iterator[Symptom]:
    """Examine the CLI's version, and then its flags. `is_needed` says that every run uses it."""
    name, releases = provider.name, releases_of(provider)
    update = f"update it with `{releases.update}`" if releases else f"update {name}"
    (reply,) = probe(project, [(provider.program, "--version")], _VERSION_SECONDS)
    if not reply.succeeded:
        output = worker_masker(project, settings).mask(reply.output).strip()[:200]
        message = f"`{provider.program} --version` failed: {output}"
        yield Symptom(name, "error", message, f"reinstall {name}")
        return
    version = find_version(provider, reply.output)
    if old := outdated(provider, version, settings):
        yield Symptom(name, "error" if is_needed else "warning", old.message, old.hint)
    else:
        yield _compare_with_tested(provider, version, update)
    yield examine_flags(project, provider, update)


def _compare_with_tested(provider: Provider, version: str | None, update: str) -> Symptom:
    name, tested = provider.name, provider.tested_version or "0"
    smoke = f"test it with `agentkit smoke --provider {name}`"
    if version is None:
        return Symptom(name, "warning", f"`{provider.program} --version` names no version", smoke)
    if numbers(version) < numbers(tested):
        message = f"{version} is older than {tested}, which agentkit is tested with"
        return Symptom(name, "warning", message, update)
    if numbers(version) > numbers(tested):
        message = f"{version} is newer than {tested}, which agentkit is tested with"
        return Symptom(name, "warning", message, smoke)
    return Symptom(name, "ok", f"{version} (tested with {tested})")
