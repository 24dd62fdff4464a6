"""Which paths count as CI workflows."""

from agentkit.core.ci_files import ci_files

WORKFLOWS = [
    ".github/workflows/ci.yml",
    ".github/actions/setup/action.yml",
    ".github/actions/setup/run.sh",
    "action.yml",
    ".gitlab-ci.yml",
    ".gitlab/ci/test.yml",
    "ci/lint.gitlab-ci.yml",
    ".circleci/config.yml",
    "azure-pipelines.yml",
    ".azure-pipelines/test.yaml",
    "azure-pipelines-release.yml",
    "Jenkinsfile",
    "services/api/Jenkinsfile",
    "Jenkinsfile.release",
    "deploy.jenkinsfile",
    ".buildkite/pipeline.yml",
    ".travis.yml",
    "bitbucket-pipelines.yml",
    ".woodpecker.yml",
    ".woodpecker/test.yaml",
    ".forgejo/workflows/a.yml",
    ".gitea/workflows/a.yml",
    ".drone.yml",
    ".cirrus.yml",
    "appveyor.yml",
    "cloudbuild.yaml",
    "buildspec.yml",
    ".builds/alpine.yml",
    ".teamcity/settings.kts",
]
OTHERS = [
    ".github/CODEOWNERS",
    ".github/ISSUE_TEMPLATE/bug.yml",
    ".github/dependabot.yml",
    ".gitlab/issue_templates/a.md",
    "docs/workflows/ci.yml",
    "docs/Jenkinsfile.md",
    "docs/gitlab-ci.md",
    "src/ci.py",
    "src/travis.yml",
    "my.github/workflows/a",
    "config/action.yml",
    "build.yml",
    ".travis.yml.md",
    "src/jenkinsfile_parser.py",
    "tests/Jenkinsfile_test.go",
]


def test_the_workflows_of_each_service_are_found():
    assert ci_files(WORKFLOWS) == WORKFLOWS


def test_files_with_similar_names_are_not():
    assert ci_files(OTHERS) == []
