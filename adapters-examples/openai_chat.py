"""Example adapter for any OpenAI-compatible chat API, hosted or local. Needs `pip install openai`.

Set CHAT_MODEL and OPENAI_API_KEY, and OPENAI_BASE_URL for another vendor or a local server.
A chat model loads no skill, so its trigger answers are opinions.
"""

import os
import re
import time
from typing import Any

from openai import OpenAI

MODEL = os.environ.get("CHAT_MODEL", "")
if not MODEL:
    raise RuntimeError("set CHAT_MODEL to the name of the model to ask")
INLINE_REASONING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)  # as some servers send it

client = OpenAI()  # waits and retries twice on a rate limit, then raises


def identity() -> dict[str, Any]:
    """Answers are reused only while this stays the same."""
    return {"model": MODEL, "server": str(client.base_url)}


def ask(prompt: str) -> dict[str, Any]:
    started = time.monotonic()
    response = client.chat.completions.create(
        model=MODEL, messages=[{"role": "user", "content": prompt}]
    )
    choice = response.choices[0]
    if choice.finish_reason != "stop":
        return {"error": f"the reply was cut short ({choice.finish_reason})"}
    text = INLINE_REASONING.sub("", choice.message.content or "").strip()
    if not text:
        return {"error": choice.message.refusal or "the reply holds no text, or only reasoning"}
    return {
        "reply": text,
        "tokens": response.usage.total_tokens if response.usage else None,
        "duration_ms": round(1000 * (time.monotonic() - started)),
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
