"""The command line: the only part that knows argparse or prints."""

import io
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from .. import __version__, api
from ..common.data import Json
from ..common.errors import Paused, UserError, user_errors
from . import authoring, library, looping, measuring
from .console import Command, Output, command_line, note, printable

UNUSABLE = 2
PAUSED = 3
INTERRUPTED = 130
EXITS = "Exit status: 0 done, 1 errors found or a threshold missed, 2 unusable input, 3 paused."
PACKAGES = {"yaml": "PyYAML", "jsonschema": "jsonschema", "pathspec": "pathspec", "tqdm": "tqdm"}
COMMANDS: dict[str, Command] = {
    "new": authoring.New(),
    "templates": authoring.Templates(),
    "validate": authoring.Validate(),
    "eval": measuring.Eval(),
    "grade": measuring.Grade(),
    "tune": looping.Tune(),
    "improve": looping.Improve(),
    "audit": library.Audit(),
    "calibrate": library.Calibrate(),
    "package": authoring.Package(),
    "check-adapter": measuring.CheckAdapter(),
}


def build_parser() -> ArgumentParser:
    description = "Create, check, measure and ship Agent Skills."
    parser = ArgumentParser(prog="skill-creator", description=description, epilog=EXITS)
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        own = subparsers.add_parser(name, help=command.summary, description=command.summary)
        command.add_arguments(own)
        own.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
        _set_up_process()
    try:
        args = build_parser().parse_args(argv)
        return _print(_run(args, argv), as_json=args.json)
    except KeyboardInterrupt:
        return _interrupted().status


def _run(args: Namespace, argv: Sequence[str]) -> Output:
    try:
        with user_errors():
            return COMMANDS[args.command].run(args)
    except Paused as pause:
        return _paused(pause, argv)
    except KeyboardInterrupt:
        return _interrupted()
    except UserError as error:
        return _failure(str(error))
    except ModuleNotFoundError as error:
        name = (error.name or "").replace("referencing", "jsonschema")
        if name not in PACKAGES:
            raise
        install = f"{sys.executable} -m pip install {' '.join(PACKAGES.values())}"
        return _failure(f"{PACKAGES[name]} is missing. Run: {install}")


def _paused(pause: Paused, argv: Sequence[str]) -> Output:
    spent = ArgumentParser(add_help=False)  # the options that have done their work
    spent.add_argument("--fresh", action="store_true")
    if pause.download:
        spent.add_argument("--answers", action="append")
    _, words = spent.parse_known_args(argv)
    if pause.download:
        words += ["--answers", str(pause.download)]
    again = command_line(*words)
    details = {name: getattr(pause, name) for name in ("worksheet", "download", "file", "open")}
    data: Json = {"paused": pause.reason, "message": str(pause), "resume": again}
    data |= {name: value for name, value in details.items() if value is not None}
    return Output(f"{pause}\nTo go on: {again}", data, PAUSED)


def _failure(message: str, status: int = UNUSABLE) -> Output:
    note(f"error: {message}")
    return Output("", {"error": message}, status)


def _interrupted() -> Output:
    message = "interrupted. Every recorded answer is kept, and the same command resumes."
    return _failure(message, INTERRUPTED)


def _print(output: Output, as_json: bool) -> int:
    try:
        if as_json:
            sys.stdout.write(api.as_json(output.data))
        elif output.text:
            print(printable(output.text))
        sys.stdout.flush()
    except OSError as error:
        # Python would try the same write again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            return _failure(f"the result cannot be printed: {error.strerror}.").status
    return output.status


def _set_up_process() -> None:
    if sys.getfilesystemencoding() == "ascii":  # file names and arguments would be mangled
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(stop) == signal.SIG_DFL:  # as with Ctrl-C, the adapters are ended first
            signal.signal(stop, signal.default_int_handler)
