#!/usr/bin/env python3
"""List the Python functions with too many branches or too much nesting, without running them.

Exits 0 when there are none, 1 when there are some, and 2 when something could not be checked.
"""

import argparse
import ast
import sys
from collections.abc import Iterator
from pathlib import Path

MAX_BRANCHES = 10
MAX_DEPTH = 3
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
BLOCKS = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.Try, ast.With, ast.AsyncWith, ast.Match)
BRANCHES = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.match_case)
SKIPPED_FOLDERS = ("venv", "node_modules", "site-packages")


def children(node: ast.AST) -> Iterator[ast.AST]:
    """Leave out inner functions, which are measured on their own."""
    return (child for child in ast.iter_child_nodes(node) if not isinstance(child, FUNCTIONS))


def branches(node: ast.AST) -> int:
    own = int(isinstance(node, BRANCHES))
    if isinstance(node, ast.BoolOp):
        own = len(node.values) - 1
    elif isinstance(node, ast.comprehension):
        own = 1 + len(node.ifs)
    return own + sum(map(branches, children(node)))


def depth(node: ast.AST, column: int = -1) -> int:
    """Count the blocks that are indented further than the last, so that `elif` adds no level."""
    if isinstance(node, BLOCKS) and node.col_offset > column:
        return 1 + depth(node, node.col_offset)
    return max((depth(child, column) for child in children(node)), default=0)


def python_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.rglob("*.py")):
        if not any(
            part.startswith(".") or part in SKIPPED_FOLDERS for part in file.relative_to(path).parts
        ):
            yield file


def measure(file: Path) -> list[tuple[int, int, str]]:
    """Return the branches, depth and place of each function."""
    functions = (
        node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, FUNCTIONS)
    )
    return [
        (branches(node), depth(node), f"{file.as_posix()}:{node.lineno}: {node.name}")
        for node in functions
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="Python files, or folders to search")
    parser.add_argument(
        "--branches", type=int, default=MAX_BRANCHES, help="most allowed (%(default)s)"
    )
    parser.add_argument(
        "--depth", type=int, default=MAX_DEPTH, help="most levels allowed (%(default)s)"
    )
    args = parser.parse_args()
    files = dict.fromkeys(file for path in args.paths for file in python_files(path))
    if not files:
        parser.exit(2, "error: found no Python files\n")
    measured, incomplete = [], False
    for file in files:
        try:
            measured += measure(file)
        except (OSError, SyntaxError, ValueError, RecursionError) as error:
            print(f"error: {file} was not checked: {error}", file=sys.stderr)
            incomplete = True
    over = [row for row in measured if row[0] > args.branches or row[1] > args.depth]
    for count, levels, place in sorted(over, reverse=True):
        print(f"{place}: branches {count}, depth {levels}")
    print(f"Functions checked: {len(measured)}. Over a limit: {len(over)}.")
    return 2 if incomplete else int(bool(over))


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    sys.exit(main())
