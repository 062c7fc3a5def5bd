"""Example adapter for any OpenAI-compatible chat API, hosted or local. Needs `pip install openai`.

Set CHAT_MODEL, CHAT_BASE_URL and CHAT_API_KEY. The SDK's own variables are not used, because an
agent program in the same run would read them too.
A chat model loads no skill, so its trigger answers are opinions.
"""

import os
import re
import time
from typing import Any

from openai import OpenAI

for variable in ("CHAT_MODEL", "CHAT_BASE_URL", "CHAT_API_KEY"):
    if not os.environ.get(variable):
        raise RuntimeError(f"set {variable}: this adapter has no default model, server or key")

MODEL = os.environ["CHAT_MODEL"]
COMPLETE = ("stop", "eos", "eos_token")  # servers have several words for it
INLINE_REASONING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)  # as some servers send it

# It waits and retries twice on a rate limit, then raises.
client = OpenAI(base_url=os.environ["CHAT_BASE_URL"], api_key=os.environ["CHAT_API_KEY"])


def identity() -> dict[str, Any]:
    """Answers are reused only while this stays the same."""
    return {"model": MODEL, "server": str(client.base_url)}


def ask(prompt: str) -> dict[str, Any]:
    started = time.monotonic()
    response = client.chat.completions.create(
        model=MODEL, messages=[{"role": "user", "content": prompt}]
    )
    choice = response.choices[0]
    if choice.finish_reason not in COMPLETE:
        return {"error": f"the reply was cut short ({choice.finish_reason})"}
    text = INLINE_REASONING.sub("", text_of(choice.message.content)).strip()
    if not text:
        return {"error": choice.message.refusal or "the reply holds no text, or only reasoning"}
    return {
        "reply": text,
        "tokens": response.usage.total_tokens if response.usage else None,
        "duration_ms": round(1000 * (time.monotonic() - started)),
        "model": response.model or MODEL,
        "method": "opinion",
    }


def text_of(content: str | list[dict[str, Any]] | None) -> str:
    """Some servers send a list of parts, with the reasoning as a part of its own."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content or ""


def run_query_with_skill(
    query: str, skill_name: str, skill_description: str, prompt: str
) -> dict[str, Any]:
    return ask(prompt)  # it holds the other three, and the neighbouring skills


def run_task(request: dict[str, Any]) -> dict[str, Any]:
    return {"error": "needs tools"} if request.get("needs_tools") else ask(request["prompt"])


def judge(request: dict[str, Any]) -> dict[str, Any]:
    return ask(request["prompt"])


propose = judge
