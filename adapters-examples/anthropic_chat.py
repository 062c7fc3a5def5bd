"""Example adapter for any Anthropic-compatible chat API. Needs `pip install anthropic`.

Set CHAT_MODEL, CHAT_BASE_URL and CHAT_API_KEY. The SDK's own variables are not used, because an
agent program in the same run would read them too.
A chat model loads no skill, so its trigger answers are opinions.
"""

import os
import time
from typing import Any

from anthropic import Anthropic

for variable in ("CHAT_MODEL", "CHAT_BASE_URL", "CHAT_API_KEY"):
    if not os.environ.get(variable):
        raise RuntimeError(f"set {variable}: this adapter has no default model, server or key")

MODEL = os.environ["CHAT_MODEL"]
MAX_TOKENS = int(os.environ.get("CHAT_MAX_TOKENS", "16000"))  # thinking counts against it
TIMEOUT_SECONDS = 3600  # without one the SDK refuses a large limit; `--timeout` ends a call sooner

# It waits and retries twice on a rate limit, then raises.
client = Anthropic(
    base_url=os.environ["CHAT_BASE_URL"],
    api_key=os.environ["CHAT_API_KEY"],
    timeout=TIMEOUT_SECONDS,
)


def identity() -> dict[str, Any]:
    """Answers are reused only while this stays the same."""
    return {"model": MODEL, "server": str(client.base_url), "max_tokens": MAX_TOKENS}


def ask(prompt: str) -> dict[str, Any]:
    started = time.monotonic()
    message = client.messages.create(
        model=MODEL, max_tokens=MAX_TOKENS, messages=[{"role": "user", "content": prompt}]
    )
    if message.stop_reason == "max_tokens":
        return {"error": f"the reply was cut short at {MAX_TOKENS} tokens; raise CHAT_MAX_TOKENS"}
    if message.stop_reason != "end_turn":
        return {"error": f"the reply was cut short ({message.stop_reason})"}
    text = "".join(block.text for block in message.content or () if block.type == "text").strip()
    if not text:
        return {"error": "the reply holds no text, or only reasoning"}
    tokens = None
    if usage := message.usage:
        cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        tokens = usage.input_tokens + cached + usage.output_tokens
    return {
        "reply": text,
        "tokens": tokens,
        "duration_ms": round(1000 * (time.monotonic() - started)),
        "model": message.model or MODEL,
        "method": "opinion",
    }


def run_query_with_skill(
    query: str, skill_name: str, skill_description: str, prompt: str
) -> dict[str, Any]:
    return ask(prompt)  # it holds the other three, and the neighbouring skills


def run_task(request: dict[str, Any]) -> dict[str, Any]:
    return {"error": "needs tools"} if request.get("needs_tools") else ask(request["prompt"])


def judge(request: dict[str, Any]) -> dict[str, Any]:
    return ask(request["prompt"])


propose = judge
