"""A loopback stand-in for LangSmith, to be called through the real SDK.

It has the habits that trip clients up: pages, a query that covers one day and returns ids alone unless
told, no old runs, 409 for a second copy, and none of the routes that the SDK is about to remove.
"""

import json
import re
import threading
import uuid
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from tests.support.loopback import JsonHandler, LoopbackServer

KEY = "lsv2_test"
TENANT = "00000000-0000-4000-8000-000000000001"


class Refusal(Exception):
    def __init__(self, status, detail="", headers=None):
        self.status, self.detail, self.headers = status, detail, headers or {}


class LangSmithServer(LoopbackServer):
    """Set `before` to a function of (method, path) that may raise Refusal. Runs that fail `keeps` vanish."""

    def __init__(self, page=1000):
        super().__init__(_Handler)
        self.env = {"LANGSMITH_ENDPOINT": self.url, "LANGSMITH_API_KEY": KEY}
        self.datasets, self.examples, self.projects, self.runs, self.feedback = {}, {}, {}, {}, {}
        self.before = lambda method, path: None
        self.keeps = lambda run: True
        self.page = page
        self.lock = threading.Lock()

    @property
    def writes(self):
        return [(method, path) for method, path in self.requests if method != "GET" and "query" not in path]

    @property
    def roots(self):
        return [run for run in self.runs.values() if not run.get("parent_run_id")]

    def answer(self, method, path, query, body):
        match method, path.strip("/").split("/"):
            case "GET", ["info"]:
                flags = {"sdb_query_enabled": True, "ch_query_enabled": False}
                batches = {"use_multipart_endpoint": True, "size_limit": 100, "size_limit_bytes": 20 * 2**20}
                scaling = {
                    "scale_up_nthreads_limit": 2,
                    "scale_up_qsize_trigger": 999,
                    "scale_down_nempty_trigger": 4,
                }
                return {
                    "version": "0.18.0",
                    "instance_flags": flags,
                    "batch_ingest_config": batches | scaling,
                }
            case "POST", ["datasets" | "sessions" as kind]:
                return self._create(self.datasets if kind == "datasets" else self.projects, body, query)
            case "GET", ["datasets" | "sessions" as kind]:
                items = (self.datasets if kind == "datasets" else self.projects).values()
                found = [one for one in items if one["name"] in query.get("name", [one["name"]])]
                placeholder = [{"id": TENANT, "tenant_id": TENANT, "reference_dataset_id": None}]
                return _page(
                    found or (placeholder if kind == "sessions" and "name" not in query else []), query
                )
            case "GET" | "PATCH", ["datasets" | "sessions" | "examples" | "feedback" as kind, id] if (
                id != "bulk"
            ):
                item = _get(getattr(self, "projects" if kind == "sessions" else kind), id)
                item |= {name: value for name, value in (body or {}).items() if value is not None}
                return item
            case "POST", ["examples", "bulk"]:
                return [self._add_example(one) for one in body]
            case "PATCH", ["examples", "bulk"]:
                for one in body:
                    _get(self.examples, one["id"]).update(one)
                return {"message": "updated"}
            case "GET", ["examples"]:
                found = [
                    one for one in self.examples.values() if one["dataset_id"] in query.get("dataset", [])
                ]
                return _page(found, query)
            case "POST", ["runs", "multipart"]:
                return self._ingest(body)
            case "POST", ["runs"]:
                return self._ingest({"post": {body["id"]: body}})
            case "PATCH", ["runs", id]:
                return self._ingest({"patch": {id: body}})
            case "POST", ["api", "v2", "runs", "query"]:
                return self._query(body)
            case "POST", ["feedback"]:
                return self._add_feedback(body)
            case "GET", ["feedback"]:
                runs, keys = set(query.get("run", ())), query.get("key")
                found = [one for one in self.feedback.values() if one["run_id"] in runs]
                return _page([one for one in found if not keys or one["key"] in keys], query)
        raise Refusal(404, f"no route {method} {path}")

    def _create(self, store, body, query):
        if same := [one for one in store.values() if one["name"] == body["name"]]:
            if "upsert" in query:
                return same[0]
            raise Refusal(409, "the name is taken")
        now = datetime.now(UTC).isoformat()
        given = {name: value for name, value in body.items() if value is not None}
        item = {"id": str(uuid.uuid4()), "created_at": now, "start_time": now, "tenant_id": TENANT} | given
        store[item["id"]] = {"reference_dataset_id": None} | item
        return store[item["id"]]

    def _add_example(self, body):
        example = {"id": str(uuid.uuid4()), "created_at": datetime.now(UTC).isoformat()}
        example |= {name: value for name, value in body.items() if value is not None}
        if example["id"] in self.examples:
            raise Refusal(409, "the example exists")
        example["metadata"] = example.get("metadata", {}) | {"dataset_split": ["base"]}
        self.examples[example["id"]] = example
        return example

    def _ingest(self, body):
        for run in body.get("post", {}).values():
            if abs(_time(run["start_time"]) - datetime.now(UTC)) > timedelta(hours=24):
                raise Refusal(422, "start_time must be within 24 hours of now")
            parent = self.runs.get(run.get("parent_run_id"))
            if not run["dotted_order"].endswith(run["id"]) or (
                parent and not run["dotted_order"].startswith(f"{parent['dotted_order']}.")
            ):
                raise Refusal(400, "invalid dotted_order")
        for id, run in body.get("post", {}).items():
            if not run.get("session_id"):
                name = run.get("session_name") or "default"
                run["session_id"] = self._create(self.projects, {"name": name}, {"upsert": 1})["id"]
            if self.keeps(run):
                self.runs.setdefault(id, run)
        for id, changes in body.get("patch", {}).items():
            self.runs.get(id, {}).update(
                {name: value for name, value in changes.items() if value is not None}
            )
        for feedback in body.get("feedback", {}).values():
            self._add_feedback(feedback)
        return {}

    def _add_feedback(self, body):
        if not body.get("session_id"):
            raise Refusal(422, "session_id is required")
        if body["id"] in self.feedback:
            raise Refusal(409, "the feedback exists")
        self.feedback[body["id"]] = {"trace_id": None} | body
        return body

    def _query(self, body):
        now = datetime.now(UTC)
        start = _time(body["min_start_time"]) if "min_start_time" in body else now - timedelta(days=1)
        end = _time(body["max_start_time"]) if "max_start_time" in body else now
        if end - start > timedelta(days=401) or body.get("page_size", 100) > 1000:
            raise Refusal(422, "the window or the page is too large")
        found = [
            run
            for run in self.runs.values()
            if run["session_id"] in body["project_ids"]
            and start <= _time(run["start_time"]) < end
            and body.get("is_root") in (None, not run.get("parent_run_id"))
        ]
        first = int(body.get("cursor", 0))
        last = first + min(body.get("page_size", 100), self.page)
        fields = [name.lower() for name in body.get("selects", ["ID"])]
        items = [{name: _field(run, name) for name in fields} for run in found[::-1][first:last]]
        return {"items": items, "next_cursor": str(last) if last < len(found) else None}


def _field(run, name):
    metadata = (run.get("extra") or {}).get("metadata") or {}
    usage = metadata.get("usage_metadata") or {}
    derived = {
        "metadata": metadata,
        "run_type": run["run_type"].upper(),
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
    }
    return derived.get(name, run.get(name))


def _time(text):
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _get(store, id):
    if id not in store:
        raise Refusal(404, "not found")
    return store[id]


def _page(items, query):
    offset = int(query.get("offset", [0])[0])
    return items[offset : offset + min(int(query.get("limit", [100])[0]), 100)]


def _multipart(data, boundary):
    """Parts named `post.ID` and `post.ID.inputs`, as {"post": {ID: run}}."""
    body = {}
    for part in data.split(b"--" + boundary.encode())[1:-1]:
        head, _, content = part.partition(b"\r\n\r\n")
        action, id, *field = re.search(rb'name="([^"]+)"', head)[1].decode().split(".")
        value = json.loads(content)
        body.setdefault(action, {}).setdefault(id, {}).update({field[0]: value} if field else value)
    return body


class _Handler(JsonHandler):
    def handle_request(self):
        url = urlsplit(self.path)
        path = url.path.removeprefix("/api/v1")
        data = self.body()
        boundary = self.headers.get_boundary()
        status, headers = 200, {}
        try:
            if path != "/info" and self.headers.get("x-api-key") != KEY:
                raise Refusal(401, "invalid key")
            if len(data) > 20 * 2**20:
                raise Refusal(413, "too large")
            body = _multipart(data, boundary) if boundary else json.loads(data or "null")
            with self.server.lock:
                self.server.requests.append((self.command, path))
                self.server.before(self.command, path)
                reply = json.dumps(self.server.answer(self.command, path, parse_qs(url.query), body))
        except Refusal as refusal:
            status, headers, reply = refusal.status, refusal.headers, json.dumps({"detail": refusal.detail})
        self.reply(status, reply, headers)

    do_GET = do_POST = do_PATCH = handle_request
