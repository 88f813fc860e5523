"""A loopback stand-in for a paid OpenAI-compatible service, to be called through the real client."""

import json
import uuid
from dataclasses import dataclass, field

from tests.support.loopback import JsonHandler, LoopbackServer


@dataclass
class Raw:
    """A reply sent as it is, for outages and junk."""

    status: int
    body: str | dict = ""
    headers: dict = field(default_factory=dict)


def call(name, /, **arguments):
    """A message that calls one tool."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"call_{uuid.uuid4().hex[:8]}", "type": "function", "function": function}]}


def script(*replies):
    """Answers each conversation with these replies in turn, then repeats the last."""

    def respond(request):
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        return replies[min(turn, len(replies) - 1)]

    return respond


class ModelServer(LoopbackServer):
    """Set `respond` to a function from the request's JSON to text, a message (see `call`) or a `Raw`."""

    def __init__(self, respond=None):
        super().__init__(_Handler, "/v1")
        self.respond = respond or script("ok")


class _Handler(JsonHandler):
    def do_POST(self):
        request = json.loads(self.body())
        self.server.requests.append(request)
        reply = self.server.respond(request)
        if not isinstance(reply, Raw):
            reply = Raw(200, _completion(request, reply))
        self.reply(
            reply.status, reply.body if isinstance(reply.body, str) else json.dumps(reply.body), reply.headers
        )


def _completion(request, reply):
    message = {"role": "assistant", "content": None} | (
        {"content": reply} if isinstance(reply, str) else reply
    )
    finish = "tool_calls" if message.get("tool_calls") else "stop"
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }
