"""The packages that each kind of manifest names."""

import pytest

from agentkit.core.flags.dependencies import UNKNOWN, dependencies, is_manifest

MANIFESTS = {
    "web/package.json": (
        """{"name": "x", "scripts": {"test": "jest"}, "workspaces": {"packages": ["apps"]},
        "dependencies": {"@a/b": "1"}, "devDependencies": {"jest": "^2"}}""",
        "@a/b jest",
    ),
    "composer.json": (
        '{"require": {"php": "8", "a/b": "1"}, "require-dev": {"c/d": "1"}}',
        "a/b c/d",
    ),
    "pyproject.toml": (
        """[build-system]
        requires = ["hatchling"]
        [project]
        requires-python = ">=3.11"
        dependencies = ["Flask_Login[x] >= 1", "rich; os_name == 'nt'"]
        optional-dependencies = { plot = ["matplotlib"], none = [] }
        [dependency-groups]
        dev = ["pytest", { include-group = "lint" }]
        [tool.setuptools]
        packages = ["mine"]
        [tool.hatch.build.targets.wheel]
        packages = ["mine"]
        [tool.poetry]
        packages = [{ include = "mine" }]
        dependencies = { python = "3", a = { version = "1" }, b = [{ version = "1" }] }
        group.docs.dependencies = { sphinx = "1" }
        """,
        "hatchling flask-login rich matplotlib pytest a b sphinx",
    ),
    "Pipfile": (
        '[packages]\na = "*"\n[dev-packages]\nb = "*"\n[requires]\npython_version = "3"',
        "a b",
    ),
    "requirements-dev.txt": (
        "# a comment\n-r base.txt\nDjango==5 \\\n  --hash=sha256:1\n-e git+https://x.invalid/y\n",
        "django git+https://x.invalid/y",
    ),
    "requirements/test.in": ("pytest\n./vendor/a.b\n-e .\n", "pytest ./vendor/a.b"),
    "setup.py": (
        """setup(name="x", install_requires=["a>=1,<2", 'b[c]'],
        extras_require={"dev": ["d"]}, keywords=["no"], python_requires=">=3")""",
        "a b d",
    ),
    "setup.cfg": (
        "[options]\npython_requires = >=3\ninstall_requires =\n  a\n  b>=1\nzip_safe = no\n"
        "[options.extras_require]\ndev = c\ndocs =\n  d\n[flake8]\nignore = E1\n",
        "a b c d",
    ),
    "Cargo.toml": (
        """[dependencies]
        serde = { version = "1", features = ["derive"] }
        [target.'cfg(unix)'.dev-dependencies]
        nix = "1"
        [workspace.dependencies]
        log = "1"
        """,
        "serde nix log",
    ),
    "go.mod": (
        "module m\ngo 1.22\nrequire a.io/one v1.0.0\nrequire (\n\tb.io/two v2.0.0\n"
        "\tc.io/three v1.0.0 // indirect\n)\n",
        "a.io/one b.io/two",
    ),
    "Gemfile": ("gem 'rails', '7'\n# gem 'old'\n  gem \"rspec\"\n", "rails rspec"),
    "x.gemspec": ("  spec.add_development_dependency('rake')\n", "rake"),
    "pom.xml": (
        "<artifactId>me</artifactId><dependency>\n<groupId>g</groupId>\n"
        "<artifactId>junit</artifactId></dependency>",
        "junit",
    ),
    "app/build.gradle.kts": ('implementation("a.b:c:1.0")\n// api("x.y:z:1")\n', "a.b:c"),
    "App.csproj": ('<PackageReference Include="Dapper" Version="2" />', "Dapper"),
    "mix.exs": ('[{:jason, "~> 1.4"}]', "jason"),
    "Package.swift": ('.package(url: "https://x.invalid/a", from: "1")', "https://x.invalid/a"),
    "pubspec.yaml": (
        "name: x\ndependencies:\n  flutter:\n    sdk: flutter\n  http: ^1\nflutter:\n  assets:\n",
        "flutter http",
    ),
    "environment.yml": ("channels:\n  - main\ndependencies:\n  - numpy=1\n", "numpy"),
    ".gitmodules": ('[submodule "lib"]\n\tpath = lib\n', "lib"),
}


@pytest.mark.parametrize("path", MANIFESTS)
def test_a_manifest_names_its_packages_however_it_is_saved(path):
    text, expected = MANIFESTS[path]
    saved = (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16"))

    for content in saved:
        assert dependencies(path, content) == set(expected.split())


@pytest.mark.parametrize("path", MANIFESTS)
def test_a_malformed_manifest_names_no_package(path):
    for content in (b"", b"[[[{\xff\xfe", b"[" * 100_000, b"[]"):
        assert dependencies(path, content) <= {UNKNOWN}


def test_a_manifest_that_cannot_be_parsed_is_not_taken_for_an_empty_one():
    assert dependencies("package.json", b'{"dependencies": {"a": "1",}}') == {UNKNOWN}


@pytest.mark.parametrize("path", ["package-lock.json", "uv.lock", "my-package.json", "go.sum"])
def test_other_files_are_no_manifests(path):
    assert not is_manifest(path)
