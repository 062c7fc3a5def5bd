"""A model that follows a script, served on loopback in the four protocols that the programs speak.

It keeps no state between requests: the number of tool results in a conversation picks the next
step, so parallel runs can share one server.
"""

import json
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 30, 12
REFUSAL = "the scripted model refuses"
RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict | str  # some tools of the Responses protocol take plain text
    namespace: str | None = None


@dataclass(frozen=True)
class Cut:
    """A reply that stops for another reason than being complete."""

    text: str
    reason: str


@dataclass(frozen=True)
class Failure:
    status: int


@dataclass(frozen=True)
class Seen:
    """One request, as the model received it."""

    body: dict

    @property
    def texts(self):
        return [node for node in walk(self.body) if isinstance(node, str)]

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def tools(self):
        offers = [self.body.get("tools", []), *(n.get("tools") for n in self._objects)]
        return {
            n["name"]
            for n in walk(offers)
            if isinstance(n, dict) and isinstance(n.get("name"), str)
        }

    @property
    def results(self):
        return [
            Seen(node).text
            for node in self._objects
            if node.get("type") in RESULT_TYPES
            or node.get("role") == "tool"
            or "functionResponse" in node
        ]

    @property
    def _objects(self):
        return [node for node in walk(self.body) if isinstance(node, dict)]


def walk(node):
    yield node
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from walk(child)


def messages(step, key):
    stop = "end_turn"
    if isinstance(step, Cut):
        step, stop = step.text, step.reason
    if isinstance(step, Call):
        stop = "tool_use"
        block = {"type": "tool_use", "id": key, "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {
        "id": f"msg_{key}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
    }
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(step, key):
    if isinstance(step, Call):
        item = {"call_id": key, "name": step.tool, "namespace": step.namespace}
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": step}],
        }
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = sum(usage.values())
    return [
        {"type": "response.created", "response": {"id": key}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": key, "usage": usage}},
    ]


def chat_completions(step, key):
    if isinstance(step, Call):
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": key, "type": "function", "function": function}]}
    else:
        delta = {"content": step}
    stop = "tool_calls" if isinstance(step, Call) else "stop"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = sum(usage.values())
    return [
        {"id": key, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"id": key, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage},
    ]


def gemini(step, key):
    if isinstance(step, Call):
        part = {"functionCall": {"id": key, "name": step.tool, "args": step.arguments}}
    else:
        part = {"text": step}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage["totalTokenCount"] = sum(usage.values())
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


PROTOCOLS = {
    "/messages": messages,
    "/responses": responses,
    "/chat/completions": chat_completions,
    ":streamGenerateContent": gemini,
}


class ScriptedModel(ThreadingHTTPServer):
    """Each step of `script` is a reply, Call, Cut or Failure, or a function from Seen to one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.seen = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        encode = next((encode for end, encode in PROTOCOLS.items() if path.endswith(end)), None)
        if not encode:
            return self.send_error(404)
        seen = Seen(json.loads(body))
        self.server.seen.append(seen)
        turn = len(seen.results)
        step = self.server.script[turn]
        step = step(seen) if callable(step) else step
        if isinstance(step, Failure):
            error = {"type": "invalid_request_error", "code": step.status, "message": REFUSAL}
            return self.reply(step.status, "application/json", json.dumps({"error": error}))
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in encode(step, f"call_{uuid.uuid4().hex[:12]}")
        )
        self.reply(200, "text/event-stream", stream)

    def reply(self, status, content_type, text):
        try:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())
        except ConnectionError:
            pass  # the adapter stops a program as soon as the skill loads

    def log_message(self, *_):
        pass
