#!/usr/bin/env python3
# /// script
# requires-python = ">=3.10"
# dependencies = ["PyYAML>=6", "jsonschema>=4.18", "pathspec>=0.12", "tqdm>=4.60"]
# ///
"""Run skill-creator from its folder, without installing it."""

import sys

if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("skill-creator needs Python 3.10 or later.")
    try:
        from skill_creator.__main__ import main
    except KeyboardInterrupt:
        print("error: interrupted.", file=sys.stderr)
        sys.exit(130)
    sys.exit(main())
