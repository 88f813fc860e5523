"""The SDK's two clients, with their silent failures and narrow defaults dealt with."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import requests
from langsmith import APIError, AuthenticationError, Client, Langsmith
from langsmith.utils import LangSmithAuthError, LangSmithError, LangSmithNotFoundError

from evalkit.core import EvalkitError

QUERY_WINDOW = timedelta(days=400)  # a query may span 401 days, and covers only the last one unless told
IDS_PER_REQUEST = 50  # they travel in the URL

Run = dict[str, Any]


class Unavailable(EvalkitError):
    """LangSmith failed or refused, through no fault of the settings."""


class Service:
    def __init__(self) -> None:
        key, workspace = _setting("API_KEY"), _setting("WORKSPACE_ID")
        if not key:
            raise EvalkitError("LangSmith needs a key. Set LANGSMITH_API_KEY.")
        self.refusals: list[Exception] = []  # ingest reports them here, and does not raise
        self.client = Client(
            api_url=_setting("ENDPOINT"),
            api_key=key,
            workspace_id=workspace,
            auto_batch_tracing=False,
            omit_traced_runtime_info=True,
            tracing_sampling_rate=1.0,  # a sample of the trials would give a wrong score
            tracing_error_callback=self.refusals.append,
        )
        host = re.sub(r"(/api(/v1)?)?/*$", "", self.client.api_url, count=1)
        self._queries = Langsmith(api_key=key, tenant_id=workspace, base_url=host, max_retries=4)

    def find_dataset(self, name: str) -> Any:
        with suppress(LangSmithNotFoundError):
            return self.client.read_dataset(dataset_name=name)

    def find_project(self, name: str) -> Any:
        with suppress(LangSmithNotFoundError):
            return self.client.read_project(project_name=name)

    def dataset(self, name: str) -> Any:
        if dataset := self.find_dataset(name):
            return dataset
        raise EvalkitError(
            f"LangSmith has no dataset named {name!r} in this workspace. create-dataset makes one."
        )

    def project(self, name: str) -> Any:
        if project := self.find_project(name):
            return project
        raise EvalkitError(f"LangSmith has no experiment or project named {name!r} in this workspace.")

    def runs(self, project: Any, *fields: str, **filters: Any) -> Iterator[Run]:
        """A project's runs, however old, as the service's JSON."""
        end = datetime.now(UTC) + timedelta(days=1)
        oldest = project.start_time.replace(tzinfo=project.start_time.tzinfo or UTC) - timedelta(days=2)
        query = filters | {"project_ids": [str(project.id)], "selects": ["ID", *fields], "page_size": 1000}
        while end > oldest:
            window: dict[str, Any] = {"min_start_time": end - QUERY_WINDOW, "max_start_time": end}
            while True:
                reply = self._queries.runs.with_raw_response.query_v2(**query, **window)
                page = json.loads(reply.read())
                yield from page.get("items") or ()
                if not page.get("next_cursor"):
                    break
                window["cursor"] = page["next_cursor"]
            end -= QUERY_WINDOW

    def feedback(self, run_ids: Sequence[str], key: str | None = None) -> Iterator[Any]:
        for start in range(0, len(run_ids), IDS_PER_REQUEST):
            some = run_ids[start : start + IDS_PER_REQUEST]
            yield from self.client.list_feedback(run_ids=some, feedback_key=[key] if key else None)


@contextmanager
def connect() -> Iterator[Service]:
    service = Service()
    with explained(service):
        yield service


@contextmanager
def explained(service: Service) -> Iterator[None]:
    """The SDK's errors as one message, in place of the tracebacks that it logs."""
    log = logging.getLogger("langsmith.client")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    except (LangSmithAuthError, AuthenticationError) as error:
        raise EvalkitError(
            f"LangSmith at {service.client.api_url} refused the key. Check LANGSMITH_API_KEY, "
            "LANGSMITH_ENDPOINT for another region, and LANGSMITH_WORKSPACE_ID for an organisation's key."
        ) from error
    except (LangSmithError, APIError, requests.RequestException, json.JSONDecodeError) as error:
        raise Unavailable(
            f"LangSmith at {service.client.api_url} failed: {brief(error)} Run the same command to resume."
        ) from error
    finally:
        log.setLevel(level)


def brief(error: BaseException) -> str:
    """The SDK's messages go on to quote the key and the whole request."""
    return str(error).partition("\n")[0][:400].rstrip(".") + "."


def metadata_of(run: Run) -> dict[str, Any]:
    return run.get("metadata") or {}


def _setting(name: str) -> str | None:
    """The SDK reads each variable once per process, so it would miss a key set later in a notebook."""
    values = (os.environ.get(f"{prefix}_{name}", "").strip() for prefix in ("LANGSMITH", "LANGCHAIN"))
    return next(filter(None, values), None)
