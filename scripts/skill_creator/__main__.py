"""The program's entry. It imports little, so that Ctrl-C gets a message from the start."""

import sys


def main() -> int:
    try:
        from skill_creator import cli

        return cli.main()
    except KeyboardInterrupt:
        print("error: interrupted.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
