"""Reading the steps of a task answer into the form in which they are kept."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..common.data import DECODER
from ..common.errors import Place, UserError
from ..common.rows import Row, as_error, as_flag
from ..common.steps import STEP_KINDS, TOOL_KINDS, Step, cut
from ..skills.ignoring import is_credential_file
from ..skills.secrets import HIDDEN, without_credentials

STEPS_TAG = "my-steps"
MAX_STEPS = 500
MAX_INPUT = 10_000  # characters of each argument
MAX_ARGUMENTS = 4 * MAX_INPUT  # of all of them together
MAX_OUTPUT = 2_000
MAX_DEPTH = 20

_BLOCK = re.compile(
    rf"(?ims)(?:^```\w*[ \t\r]*\n)?(?<!`)<{STEPS_TAG}>(.*?)"
    rf"(?:(</{STEPS_TAG}>)(?:[ \t\r]*\n```\s*\Z)?|\Z)"
)
_BETWEEN_STEPS = re.compile(r"(?i)(?:[\s,\[\]*-]|```\w*|\d+[.)] |\(?none\)?\.?)*")
_SECRET_NAME = re.compile(r"(?i)(?:password|passwd|secret|token|api_?key|authorization)$")
# A subagent reads its prompt from a file and writes its reply to one. That is not the task.
_OUR_OWN_FILE = re.compile(r"(?:r\w{20}-\w{4}[/\\]prompt\.md|(?:^|r\w{20}-\w{4}[/\\])reply\.txt)")


class Listed(NamedTuple):
    reply: str  # without the list
    steps: list[Step] | None


def steps_in_reply(reply: str) -> Listed:
    """A worksheet's prompt asks the agent to end its reply with a list of its own steps."""
    blocks = list(_BLOCK.finditer(reply))
    if not blocks:
        return Listed(reply, None)
    items = [item for block in blocks for item in _items_in(block[1])]
    if not blocks[-1][2]:
        items.append("the list breaks off here")
    steps = [step for step in read_steps(items) if not _is_about_the_row(step)]
    return Listed(_BLOCK.sub("", reply).strip(), steps)


def _items_in(block: str) -> Iterator[Any]:
    """Each JSON object in it, and as text each line that is not one."""
    position = 0
    while True:
        gap = _BETWEEN_STEPS.match(block, position)
        assert gap
        if gap.end() == len(block):
            return
        try:
            item, position = DECODER.raw_decode(block, gap.end())
        except (ValueError, RecursionError):
            item = block[gap.end() :].partition("\n")[0]
            position = gap.end() + len(item)
        yield item


def _is_about_the_row(step: Step) -> bool:
    is_one_file = step.kind in ("read", "write") or len(step.commands) == 1
    return is_one_file and bool(_OUR_OWN_FILE.search(step.subject))


def read_steps(items: list[Any]) -> list[Step]:
    steps = [_step(item) for item in items[:MAX_STEPS]]
    if len(items) > MAX_STEPS:
        steps.append(_not_understood(f"{len(items) - MAX_STEPS:,} more calls, which are not kept"))
    return steps


def _not_understood(item: Any) -> Step:
    return Step(tool="?", kind="other", input=_kept(_as_text(item), MAX_OUTPUT), unsure=True)


def _step(item: Any) -> Step:
    try:
        row = Row.of(Place(""), item)
        tool = row.text("tool", "name")
        said = row.text("kind").lower()
    except UserError:
        return _not_understood(item)
    usual = TOOL_KINDS.get(tool.lower())
    # A shell call is one whatever it does, though an agent may list it as a read or a write.
    kind = next((one for one in STEP_KINDS if one == said and usual != "shell"), usual)
    given = row.get("input", "arguments", "args", "command")
    step = Step(
        tool=_kept(tool or said or "?", 200),
        kind=kind or "other",
        input=_kept_input(given if isinstance(given, (dict, list)) else _as_text(given)),
        output=_kept(_as_text(row.get("output", "result")), MAX_OUTPUT),
        error=_error(row),
        unsure=None if kind else True,
    )
    if len(json.dumps(step.input, ensure_ascii=False)) > MAX_ARGUMENTS:
        step = replace(step, input=cut(step.subject, MAX_INPUT))
    return _without_private_files(step)


def _error(row: Row) -> str | None:
    status = row.get("exit_code")
    if as_flag(row.get("error")) is True or as_flag(row.get("is_error")) is True:
        return "it failed"
    if error := as_error(row.get("error")):
        return _kept(error, MAX_OUTPUT)
    return None if status in (None, 0, "0") else f"exit status {status}"


def _without_private_files(step: Step) -> Step:
    """What a credential file holds has no known shape, so none of it is kept."""
    words = set(re.findall(r"[\w./~-]*\.[\w./-]+|[\w./~-]*credentials[\w./-]*", step.subject))
    if not any(is_credential_file(word.lstrip("/~")) for word in words):
        return step
    return replace(
        step,
        input=step.subject if step.kind == "write" else step.input,
        output=step.output and HIDDEN,
        error=step.error and "it failed",
    )


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _kept(text: str, limit: int) -> str:
    return cut(without_credentials(text), limit)


def _kept_input(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict) and depth < MAX_DEPTH:
        return {
            _kept(name, 200): HIDDEN if _SECRET_NAME.search(name) else _kept_input(one, depth + 1)
            for name, one in value.items()
        }
    if isinstance(value, list) and depth < MAX_DEPTH:
        return [_kept_input(one, depth + 1) for one in value]
    return _kept(_as_text(value), MAX_INPUT) if isinstance(value, (str, dict, list)) else value
