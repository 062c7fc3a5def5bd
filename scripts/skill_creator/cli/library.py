"""`audit` and `calibrate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import api
from ..common.text import count
from . import options
from .console import Command, Output


class Audit(Command):
    summary = "Rank a library, weakest first, and find collisions."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("library", metavar="LIBRARY", type=Path, help="a folder of skills")
        add("--rubric", action="store_true", help="also score the rubric: one request a skill")
        add("--budget", metavar="N", type=int, help="characters in a listing (default: 8000)")
        add("--report", metavar="FILE", type=Path, help="write the sortable HTML report here")
        options.add_answering(parser)

    def run(self, args: Namespace) -> Output:
        from ..library.report import audit_report
        from ..render.terminal import as_text

        result = api.audit(
            args.library,
            rubric=args.rubric,
            budget=args.budget,
            report=args.report,
            **options.who_answers(args),
        )
        closing = "Next: start at the top. --report FILE writes the whole list as a sortable page."
        if result.report:
            closing = f"Report: {result.report}"
        return Output(f"{as_text(audit_report(result))}\n\n{closing}", result)


class Calibrate(Command):
    summary = "Hold eval results against cases from real use."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        options.add_skill(parser)
        add("cases", metavar="CASES", type=Path, help="cases from real use, as JSON Lines or CSV")
        add(
            "--results",
            metavar="FILE",
            type=Path,
            action="append",
            default=[],
            help="eval results (default: the latest of this version of the skill)",
        )
        add(
            "--workspace", metavar="DIR", type=Path, help="default: NAME-workspace beside the skill"
        )
        add("--add-misses", action="store_true", help="add the field's misses to the eval files")

    def run(self, args: Namespace) -> Output:
        from ..library.calibration import calibration_report
        from ..render.terminal import as_text

        result = api.calibrate(
            args.skill,
            args.cases,
            results=args.results,
            workspace=args.workspace,
            add_misses=args.add_misses,
        )
        misses = result.misses
        queries = count(len(misses.queries), "query", "queries")
        new = f"{queries} and {count(len(misses.tasks), 'task')}"
        parts = [as_text(calibration_report(result))]
        if result.added:
            parts.append(
                f"Added {new} to the eval files in use. Review them, then run `eval` again."
            )
        elif misses.queries or misses.tasks:
            parts.append(f"Next: --add-misses adds {new} from the field to the eval files.")
        return Output("\n\n".join(parts), result)
