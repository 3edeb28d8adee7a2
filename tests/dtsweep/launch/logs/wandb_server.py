"""As much of W&B's server as its client needs to log a run, on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWERS = {
    "viewer": {"id": "1", "entity": "me", "username": "me", "teams": {"edges": []}},
    "serverInfo": {"features": []},
    "model": {"bucket": None},
    "createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []},
}


class WandBServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.deleted, self.epochs = set(), {}
        """The ids that it refuses, and the epochs that it got by project and id."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, answer = self._answer(request)
        self.send_response(status)
        self.send_header("content-length", len(body := json.dumps(answer).encode()))
        self.end_headers()
        self.wfile.write(body)

    def _answer(self, request):
        if self.path.endswith("/file_stream"):
            lines = request.get("files", {}).get("wandb-history.jsonl", {}).get("content", ())
            epochs = [row["epoch"] for row in map(json.loads, lines) if "epoch" in row]
            self.server.epochs.setdefault(tuple(self.path.split("/")[3:5]), []).extend(epochs)
            return 200, {}
        if "upsertBucket" not in request["query"]:
            return 200, {"data": ANSWERS}
        name, project = (request["variables"].get(key) for key in ("name", "project"))
        if name in self.server.deleted:
            message = f"run {name} was previously created and deleted; try a new run id"
            return 409, {"errors": [{"message": message}]}
        bucket = {"id": "1", "name": name, "project": {"name": project, "entity": {"name": "me"}}}
        return 200, {"data": {"upsertBucket": {"bucket": bucket, "inserted": True}}}

    def log_message(self, *arguments):
        pass
