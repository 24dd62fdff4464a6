"""Recognise the files that define what a continuous integration service runs."""

import re
from collections.abc import Iterable

_FOLDERS = (
    *(".github/workflows", ".github/actions", ".gitea/workflows", ".gitea/actions"),
    *(".forgejo/workflows", ".forgejo/actions", ".gitlab/ci", ".gitlab-ci", ".gitlab-ci.d"),
    *(".circleci", ".buildkite", ".woodpecker", ".travis", ".jenkins", ".teamcity", ".semaphore"),
    *(".azure-pipelines", ".azure/pipelines", ".azuredevops/pipelines", ".pipelines", ".tekton"),
    *(".builds", ".cirrus", ".drone", ".harness", ".zuul.d", "zuul.d", "bamboo-specs", ".ci"),
)
_YAML_STEMS = (
    r"(?:[^/]*\.)?gitlab-ci(?:[.-][^/]*)?",
    r"\.?azure-pipelines(?:[./-].*)?",
    r"\.?buildkite(?:\.[^/]*)?",
    r"\.woodpecker(?:\.[^/]*)?",
    r"(?:buildspec|cloudbuild)(?:[._-][^/]*)?",
    r"\.(?:travis|drone|cirrus|build|vsts-ci)",
    r"\.?(?:appveyor|zuul)",
    r"bitbucket-pipelines|bitrise|codemagic|codefresh",
)
_OTHER_NAMES = (
    r"Jenkinsfile(?:[._-](?!md$|txt$|rst$)[\w-]+)?(?:\.groovy)?",
    r"[^/]*\.jenkinsfile",
    r"\.(?:drone|cirrus)\.(?:star|jsonnet)",
    r"cloudbuild\.json",
)
_PATTERNS = (
    *(f"{re.escape(folder)}/.+" for folder in _FOLDERS),
    *(rf"(?:{stem})\.ya?ml" for stem in _YAML_STEMS),
    *_OTHER_NAMES,
)
_CI_FILE = rf"(?is)(?:^|/)(?:{'|'.join(_PATTERNS)})\Z|^action\.ya?ml\Z"
"""A monorepo keeps pipelines beside its packages, so a name counts in any folder."""


def ci_files(paths: Iterable[str]) -> list[str]:
    """Return the paths that are CI workflows, or actions and scripts in a CI service's folder."""
    pattern = re.compile(_CI_FILE)
    return [path for path in dict.fromkeys(paths) if pattern.search(path)]
