#!/usr/bin/env python3
"""Find, add and replace entries in a decision log, a JSON Lines file that is only appended to."""

import argparse
import json
import sys
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    id: int
    date: str
    decision: str
    reason: str
    replaces: int | None = None


def read(log: Path) -> dict[int, Entry]:
    entries = {}
    for number, line in enumerate(log.read_text(encoding="utf-8-sig").split("\n"), start=1):
        if not line.strip():
            continue
        try:
            entry = Entry(**json.loads(line))
        except (TypeError, ValueError):
            raise ValueError(f"line {number} of {log} is not a log entry") from None
        if not isinstance(entry.id, int) or entry.id in entries:
            raise ValueError(f"line {number} of {log} needs a whole number of its own as its id")
        entries[entry.id] = entry
    return entries


def status(entry: Entry, entries: dict[int, Entry]) -> str:
    return next(
        (f"replaced by #{new.id}" for new in entries.values() if new.replaces == entry.id),
        "current",
    )


def find(log: Path, words: list[str]) -> str:
    entries = read(log)
    return "\n".join(
        f"#{entry.id} {entry.date} [{status(entry, entries)}] {entry.decision} | {entry.reason}"
        for entry in entries.values()
        if all(word.casefold() in f"{entry.decision} {entry.reason}".casefold() for word in words)
    )


def add(log: Path, decision: str, reason: str, replaces: int | None) -> str:
    entries = read(log) if log.exists() else {}
    if not (decision.strip() and reason.strip()):
        raise ValueError("give both a decision and its reason")
    if replaces is not None:
        state = status(entries[replaces], entries) if replaces in entries else "not in the log"
        if state != "current":
            raise ValueError(f"#{replaces} is {state}; use find to get the current entry's number")
    entry = Entry(max(entries, default=0) + 1, date.today().isoformat(), decision, reason, replaces)
    gap = (
        "\n" if entries and not log.read_bytes().endswith(b"\n") else ""
    )  # editors may drop the last one
    with log.open("a", encoding="utf-8") as file:
        file.write(gap + json.dumps(asdict(entry), ensure_ascii=False) + "\n")
    return f"Recorded #{entry.id}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="the log file")
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("find", help="list entries that hold all the words").add_argument(
        "words", nargs="*"
    )
    adding = actions.add_parser("add", help="record a new decision")
    adding.set_defaults(old=None)
    replacing = actions.add_parser("replace", help="record a decision in place of an earlier one")
    replacing.add_argument("old", type=int, help="the number of the earlier entry")
    for action in (adding, replacing):
        action.add_argument("decision", help="what was decided, in one sentence")
        action.add_argument("--reason", required=True, help="why, in one sentence")
    args = parser.parse_args()
    try:
        if args.action == "find":
            print(find(args.log, args.words) or "No entry matches.")
        else:
            print(add(args.log, args.decision, args.reason, args.old))
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    main()
