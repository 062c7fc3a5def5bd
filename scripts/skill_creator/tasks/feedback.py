"""What a user said about the outputs in a report, ours or Anthropic's, matched to its cases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..common.data import read_json
from ..common.errors import Place, UserError
from ..common.rows import Field, Row
from ..common.schemas import Schema
from ..common.tables import Table, read_table
from ..common.text import same_request
from .cases import Task
from .graded_workspace import METADATA, ROLES, in_order
from .runs import CANDIDATE

LISTS = ("reviews",)
PROMPT_ID = "prompt"  # the id of the one case of `eval --prompt`
FIELDS = (Field("feedback"), Field("case"), Field("prompt"), Field("run_id"))
# Anthropic's run ids are the run's folders, joined with hyphens.
RUN_ID = re.compile(rf"(?:(iteration-\d+)-)?(.+)-({'|'.join(ROLES)})(?:-.*)?")

_SCHEMA = Schema("feedback.json#/properties/reviews/items")


@dataclass(frozen=True, kw_only=True)
class Review:
    place: Place
    feedback: str
    case: str = ""
    prompt: str = ""
    run_id: str = ""


def parse_reviews(table: Table) -> list[Review]:
    """Those that say something."""
    reviews = []
    for row in table.rows():
        record = row.normalised(FIELDS)
        if "feedback" in record:
            _SCHEMA.check_row(record, row.place)
            reviews.append(Review(place=row.place, **record))
    if not reviews:
        raise table.head.error("there is no `feedback` in it.")
    return reviews


@dataclass(frozen=True)
class Feedback:
    by_prompt: dict[str, str]  # under `same_request`
    on_baselines: list[Place]  # about outputs that the skill did not make
    new_prompts: list[str]  # those of `eval --prompt` that are not in the evals


def read_feedback(path: Path, tasks: Sequence[Task], skill_name: str, workspace: Path) -> Feedback:
    table = read_table(path, LISTS, ("feedback",))
    if table.head.text("skill_name") not in ("", skill_name):
        raise UserError(f"this is feedback on `{table.head.text('skill_name')}`.", path)
    prompts = {task.id: same_request(task.prompt) for task in tasks}
    feedback = Feedback({}, [], [])
    for review in parse_reviews(table):
        run = RUN_ID.fullmatch(review.run_id)
        if run and ROLES[run[3]] != CANDIDATE:
            feedback.on_baselines.append(review.place)
            continue
        prompt = same_request(review.prompt) or prompts.get(review.case)
        if not prompt and review.run_id:
            prompt = _prompt_of_run(review, prompts, (path.parent, workspace))
        is_known = prompt in prompts.values() or prompt in feedback.by_prompt
        if not is_known and review.prompt and review.case in (PROMPT_ID, "1"):  # as in 0.2.0
            feedback.new_prompts.append(review.prompt)
        elif not is_known:
            cause = "this feedback is on a case that is not in the evals."
            raise UserError(f"{cause} Give its `case` id or its `prompt`.", review.place)
        assert prompt
        earlier = feedback.by_prompt.get(prompt, "")
        feedback.by_prompt[prompt] = f"{earlier} {review.feedback}".strip()
    if not feedback.by_prompt:
        raise UserError("all of its feedback is on the baseline's outputs.", path)
    return feedback


def _prompt_of_run(review: Review, prompts: dict[str, str], folders: Sequence[Path]) -> str | None:
    """A folder's number may count from 0 or be a case's id, so only its metadata can tell."""
    run = RUN_ID.fullmatch(review.run_id)
    iteration, name = (run[1], run[2]) if run else (None, review.run_id)
    for folder in folders:
        iterations = in_order(folder.glob(iteration or "iteration-*"))
        for parent in (folder, *reversed(iterations)):
            path = parent / name / METADATA
            if path.is_file():
                metadata = Row.of(Place(str(path)), read_json(path))
                return same_request(metadata.text("prompt")) or prompts.get(
                    metadata.text("eval_id")
                )
    if len(prompts) == 1:
        return next(iter(prompts.values()))
    raise UserError(
        f"found no {name}/{METADATA} to say which case this is about. Put the file in the "
        "iteration's folder, or give the review a `case` id or a `prompt`.",
        review.place,
    )
