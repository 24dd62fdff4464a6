"""A package registry on loopback, so that real package managers have something to download.

It has one small package for each name, in the formats of pip, npm, cargo, go and Maven.
"""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(folder, names):
    """Serve the packages from `folder`, and yield the registry's address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for name in names:
            for package in (_python, _npm, _cargo, _go, _maven):
                for path, content in package(name, url).items():
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(_as_bytes(content))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def _python(name, url):
    info, wheel = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
    files = {
        f"{name}.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    page = f'<a href="{url}/pypi/{wheel}">{wheel}</a>'
    return {f"pypi/{name}/index.html": page, f"pypi/{wheel}": _zip(files)}


def _npm(name, url):
    manifest = {"name": name, "version": "1.0.0"}
    archive = _tar({"package/package.json": json.dumps(manifest), "package/index.js": ""})
    dist = {"tarball": f"{url}/npm/{name}.tgz", "shasum": hashlib.sha1(archive).hexdigest()}
    versions = {"1.0.0": {**manifest, "dist": dist}}
    index = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return {f"npm/{name}": json.dumps(index), f"npm/{name}.tgz": archive}


def _cargo(name, url):
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
    archive = _tar({f"{name}-1.0.0/Cargo.toml": manifest, f"{name}-1.0.0/src/lib.rs": ""})
    checksum = hashlib.sha256(archive).hexdigest()
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    return {
        "cargo/config.json": json.dumps({"dl": f"{url}/cargo/{{crate}}.crate"}),
        f"cargo/{name[:2]}/{name[2:4]}/{name}": json.dumps(entry),
        f"cargo/{name}.crate": archive,
    }


def _go(name, _url):
    module = f"example.test/{name}"
    files = {"go.mod": f"module {module}\n", "it.go": f"package {name}\n"}
    return {
        f"go/{module}/@v/list": "v1.0.0\n",
        f"go/{module}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"go/{module}/@v/v1.0.0.mod": files["go.mod"],
        f"go/{module}/@v/v1.0.0.zip": _zip({f"{module}@v1.0.0/{n}": t for n, t in files.items()}),
    }


def _maven(name, _url):
    coordinates = f"<groupId>test</groupId><artifactId>{name}</artifactId><version>1</version>"
    body = f"<modelVersion>4.0.0</modelVersion>{coordinates}<packaging>pom</packaging>"
    return {f"maven/test/{name}/1/{name}-1.pom": f"<project>{body}</project>"}


def _zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def _tar(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def _as_bytes(content):
    return content.encode() if isinstance(content, str) else content
