"""Example JSON Lines adapter around a toy runtime, which loads a skill on two shared long words.

Put a call to your own runtime in place of the `shared` line. The toy predicts no real agent.
"""

import json
import re
import sys

WORD = re.compile(r"\w{5,}")

for request in map(json.loads, sys.stdin.buffer):
    answer: dict[str, object] = {"error": "unsupported"}
    if request["kind"] == "trigger":
        query, description = request["query"].lower(), request["skill_description"].lower()
        shared = sorted(set(WORD.findall(query)) & set(WORD.findall(description)))
        answer = {
            "triggered": len(shared) >= 2,
            "evidence": f"shared words: {shared}",
            "method": "observed",
        }
    print(json.dumps({"id": request["id"], **answer}), flush=True)
