#!/usr/bin/env python3
"""Total one column of a CSV file by another, largest first. Stops at a value it could misread."""

import argparse
import csv
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from decimal import Decimal
from pathlib import Path
from unicodedata import normalize

THOUSANDS = {".": ",", ",": "."}  # by decimal mark
NUMBER = r"[-+]?(\d+([{mark}]\d+)?(E[-+]\d\d)?|[1-9]\d?\d?([{thousands}]\d\d\d)+([{mark}]\d+)?)"
TOTAL_LABEL = re.compile(r"(sub-?)?totals?\b.*|.* totals?:?|sum|合计|合計|总计", re.IGNORECASE)


def parse_amount(text: str, marks: str) -> Decimal:
    """Try each decimal mark, and accept the value only if it has a single meaning."""
    readings = {
        Decimal(text.replace(THOUSANDS[mark], "").replace(mark, "."))
        for mark in marks
        if re.fullmatch(NUMBER.format(mark=mark, thousands=THOUSANDS[mark]), text)
    }
    if len(readings) != 1:
        raise ValueError(
            f"{text!r} " + ("is ambiguous; pass --decimal" if readings else "is not a number")
        )
    return readings.pop()


def read_amounts(lines: list[str], args: argparse.Namespace) -> Iterator[tuple[str, Decimal]]:
    """Each row's group and amount. Skipped lines are blanked, so that line numbers stay right."""
    lines = ["" if number in args.skip else line for number, line in enumerate(lines, start=1)]
    delimiter = max(",;\t|", key=next(filter(str.strip, lines), "").count)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = filter(any, ([cell.strip() for cell in row] for row in reader))
    try:
        header = [name.casefold() for name in next(rows, [])]
        for name in (args.group, args.sum):
            if header.count(name.casefold()) != 1:
                raise ValueError(f"cannot find exactly one column {name!r} in {header}")
        group, amount = header.index(args.group.casefold()), header.index(args.sum.casefold())
        for row in rows:
            if len(row) != len(header):
                raise ValueError(f"the row has {len(row)} cells and the header has {len(header)}")
            if not args.keep_totals and any(map(TOTAL_LABEL.fullmatch, row)):
                raise ValueError(
                    "this looks like a total; pass --skip with its number, or --keep-totals"
                )
            yield row[group] or "(blank)", parse_amount(row[amount], args.decimal or ".,")
    except (csv.Error, ValueError) as error:
        raise ValueError(f"line {reader.line_num or 1}: {error}") from None


def write_totals(args: argparse.Namespace) -> None:
    groups: dict[str, list[Decimal]] = {}
    spellings: dict[str, str] = {}
    with args.file.open(encoding=args.encoding) as source:
        for name, amount in read_amounts(list(source), args):
            first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
            if name != first and name not in groups:
                print(
                    f"warning: {first!r} and {name!r} look alike but are totalled apart",
                    file=sys.stderr,
                )
            groups.setdefault(name, []).append(amount)
    if not groups:
        raise ValueError("there are no rows below the header")
    with (
        args.output.open("x", encoding="utf-8")
        if args.output
        else nullcontext(sys.stdout) as target
    ):
        writer = csv.writer(target, lineterminator="\n")
        writer.writerow([args.group, "rows", args.sum])
        for name, amounts in sorted(groups.items(), key=lambda group: -sum(group[1])):
            writer.writerow([name, len(amounts), f"{sum(amounts):f}"])
    print(f"Overall total: {sum(map(sum, groups.values())):f}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a table split by commas, semicolons, tabs or bars")
    parser.add_argument("--group", required=True, help="the column to group by")
    parser.add_argument("--sum", required=True, help="the column to add up")
    parser.add_argument("--output", type=Path, help="a new CSV file (default: print the totals)")
    parser.add_argument(
        "--decimal", choices=THOUSANDS, metavar="MARK", help="the decimal mark, . or ,"
    )
    parser.add_argument(
        "--skip", type=int, nargs="+", action="extend", default=[], help="lines to leave out"
    )
    parser.add_argument(
        "--keep-totals", action="store_true", help="count rows labelled 'Total' as data"
    )
    parser.add_argument(
        "--encoding", default="utf-8-sig", help="the file's encoding (default: UTF-8)"
    )
    try:
        write_totals(parser.parse_args())
    except (OSError, LookupError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    main()
