"""Run a command to its end, filling each of its worksheets from a recording.

    python examples/replay.py RECORDING COMMAND SKILL [OPTIONS]

A recorded answer is found by its kind, its case and the version of the skill that it was given
for, so a recording outlives a change to the wording of a prompt.
"""

import hashlib
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

PROGRAM = [sys.executable, str(Path(__file__).resolve().parents[1] / "scripts/cli.py")]
PAUSED = 3

Key = tuple[str, str | None, str | None]


def key_of(row: dict[str, Any]) -> Key:
    """A rewrite is about no one case, and a run with no skill has no version."""
    text = row.get("skill_description") or row.get("skill_text") or row.get("current")
    version = hashlib.sha256(text.encode()).hexdigest()[:8] if text else None
    return row["kind"], row.get("query") or row.get("task"), version


def replay(recording: Path, command: list[str]) -> int:
    unused: dict[Key, list[dict[str, Any]]] = defaultdict(list)
    for one in json.loads(recording.read_bytes())["answers"]:
        unused[one["kind"], one["case"], one["version"]].append(one["answer"])
    sheet = Path(f"{command[1]}-workspace/worksheet.json")
    while True:
        ran = subprocess.run([*PROGRAM, *command], stdout=subprocess.PIPE, check=False)
        if ran.returncode != PAUSED:
            sys.stdout.buffer.write(ran.stdout)
            return ran.returncode
        rows = json.loads(sheet.read_bytes())
        for row in rows:
            if not unused[key_of(row)]:
                sys.exit(f"{recording} has no answer left for {key_of(row)}.")
            row.update(unused[key_of(row)].pop(0))
        sheet.write_text(json.dumps(rows, indent=2), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sys.exit(replay(Path(sys.argv[1]), sys.argv[2:]))
