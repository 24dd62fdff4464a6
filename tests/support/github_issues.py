"""A stand-in for GitHub's issues, for the real `gh`. It pages and caps a search as GitHub does."""

import json
import re
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer

SITE = "https://github.com/acme/shop"
_SEARCH_CAP = 1000


class Issues:
    def __init__(self):
        self.by_number = {}
        self.rights = {"owner": "admin", "dev": "write", "helper": "read"}
        self.requests = []
        self.is_down = False

    def add(self, number, title, body="", *, by="dev", labels=("ready",), **more):
        """`more` may set `state`, `parent`, `blocked_by` and `unseen_blockers`."""
        issue = {"number": number, "title": title, "body": body, "by": by, "labels": labels}
        self.by_number[number] = {"state": "OPEN", "blocked_by": ()} | issue | more
        return self.by_number[number]

    def answer(self, path, request):
        self.requests.append(path)
        if self.is_down:
            return 502, {"message": "Server Error"}
        if asked := re.fullmatch(r"/repos/acme/shop/collaborators/(.+)/permission", path):
            if asked[1] in self.rights:
                return 200, {"permission": self.rights[asked[1]]}
            return 404, {"message": "Not Found"}
        query, variables = request["query"], request.get("variables") or {}
        if "__type(" in query:
            asked = re.findall(r"(\w+): __type\(.*?\)\{(\w+)", query)
            return 200, {"data": {name: {member: []} for name, member in asked}}
        if "search(" in query:
            found = {"repository": {"hasIssuesEnabled": True}, "search": self._search(variables)}
            return 200, {"data": found}
        issue = self._whole(self.by_number[variables["number"]])
        return 200, {"data": {"repository": {"hasIssuesEnabled": True, "issue": issue}}}

    def _search(self, variables):
        quoted, bare = re.search(r'label:(?:"([^"]*)"|(\S+))', variables["query"]).groups()
        found = [
            issue
            for _, issue in sorted(self.by_number.items(), reverse=True)
            if issue["state"] == "OPEN" and (quoted or bare) in issue["labels"]
        ]
        start = int(variables.get("after") or 0)
        end = min(start + min(variables["limit"], 100), len(found), _SEARCH_CAP)
        page = {"hasNextPage": end < min(len(found), _SEARCH_CAP), "endCursor": str(end)}
        nodes = list(map(self._whole, found[start:end]))
        return {"issueCount": len(found), "nodes": nodes, "pageInfo": page}

    def _link(self, number):
        """A number is an issue of this repository, and a URL is an open one of another."""
        if isinstance(number, str):
            return {"number": int(number.rpartition("/")[2]), "url": number, "state": "OPEN"}
        issue = self.by_number[number]
        url = f"{SITE}/issues/{number}"
        return {"number": number, "url": url, "state": issue["state"], "title": issue["title"]}

    def _whole(self, issue):
        number = issue["number"]
        children = [n for n, other in self.by_number.items() if other.get("parent") == number]
        blockers = list(map(self._link, issue["blocked_by"]))
        unseen = issue.get("unseen_blockers", 0)
        return self._link(number) | {
            "__typename": "Issue",
            "id": f"I_{number}",
            "body": issue["body"],
            "author": issue["by"] and {"login": issue["by"], "id": "U_1"},
            "parent": self._link(issue["parent"]) if "parent" in issue else None,
            "subIssues": {"nodes": list(map(self._link, children)), "totalCount": len(children)},
            "blockedBy": {"nodes": blockers, "totalCount": len(blockers) + unseen},
        }


@contextmanager
def issues_for(repo):
    """Within this block, the `gh` of `repo` talks to a socket that serves the yielded issues."""
    issues = Issues()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = issues.answer(self.path, json.loads(body or "{}"))
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST  # noqa: N815

    with (
        tempfile.TemporaryDirectory() as folder,  # the test's own is too long for a socket
        ThreadingUnixStreamServer(f"{folder}/api", Handler) as server,
    ):
        repo.at(repo.home).write(".config/gh/config.yml", f"http_unix_socket: {folder}/api\n")
        repo.env["GH_TOKEN"] = "not-a-real-token"
        repo.git("remote", "add", "origin", f"{SITE}.git")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield issues
        finally:
            server.shutdown()
