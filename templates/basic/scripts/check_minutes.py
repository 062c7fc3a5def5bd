#!/usr/bin/env python3
"""Check that minutes have their three sections, and each action a known owner and a real date.

Exits 0 when all is well, 1 when there are problems, and 2 when a file cannot be read.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path

SECTIONS = ("Decisions", "Actions", "Open questions")
ACTION = re.compile(r"- (?P<owner>[^:]+): .+ \((?:due (?P<due>\d{4}-\d\d-\d\d)|no date)\)")


def action_problems(line: str, notes: str) -> Iterator[str]:
    action = ACTION.fullmatch(line)
    if not action:
        yield "write '- OWNER: TASK (due YYYY-MM-DD)' or '- OWNER: TASK (no date)'"
        return
    owner, due = action["owner"], action["due"]
    # Only Latin letters bound a name: "Ann" is not in "planning", but Chinese has no spaces.
    if owner != "unassigned" and not re.search(
        rf"(?i)(?<![a-z]){re.escape(owner)}(?![a-z])", notes
    ):
        yield f"the notes never mention {owner}; name an owner from them, or write 'unassigned'"
    if due:
        try:
            date.fromisoformat(due)
        except ValueError:
            yield f"{due} is not a date"


def problems(minutes: str, notes: str) -> Iterator[str]:
    lines = [line.strip() for line in minutes.splitlines()]
    yield from (f"add the heading '## {name}'" for name in SECTIONS if f"## {name}" not in lines)
    heading = ""
    for number, line in enumerate(lines, start=1):
        if line.startswith("## "):
            heading = line
        elif heading == "## Actions" and line not in ("", "None."):
            yield from (f"line {number}: {problem}" for problem in action_problems(line, notes))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=Path, help="the minutes, in Markdown")
    parser.add_argument(
        "--notes", type=Path, required=True, help="the notes that they were written from"
    )
    args = parser.parse_args()
    try:
        minutes, notes = (
            path.read_text(encoding="utf-8-sig") for path in (args.minutes, args.notes)
        )
    except (OSError, UnicodeError) as error:
        parser.exit(2, f"error: both files must be readable UTF-8 text: {error}\n")
    found = list(problems(minutes, notes))
    print("\n".join(found) or "The minutes pass.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    sys.exit(main())
