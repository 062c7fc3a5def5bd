"""Reading the steps of a task answer into the form in which they are kept."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ..common.data import DECODER, as_string
from ..common.errors import Place, UserError
from ..common.rows import Row, as_error, as_flag
from ..common.steps import CUT, STEP_KINDS, TOOL_KINDS, Step, cut
from ..skills.ignoring import is_credential_file
from ..skills.secrets import HIDDEN, without_credentials

STEPS_TAG = "my-steps"
MAX_STEPS = 500
MAX_INPUT = 10_000  # characters of each argument
MAX_ARGUMENTS = 4 * MAX_INPUT  # of all of them together
MAX_OUTPUT = 2_000
MAX_DEPTH = 20

STEPS_BLOCK = re.compile(
    rf"(?ims)(?:^```\w*[ \t\r]*\n)?(?<!`)<{STEPS_TAG}>(?= *[\r\n{{\[(<`]|none)(.*?)"
    rf"(?:(</{STEPS_TAG}>)(?:[ \t\r]*\n```\s*\Z)?|\Z)"
)
_BETWEEN_STEPS = re.compile(r"(?i)(?:[\s,\[\]*-]|```\w*|\d+[.)] |\(?none\)?\.?)*")
_NO_ERROR = re.compile(
    r"(?i)(?:no errors?|none|null|ok|success\w*|exit(?:ed)?(?: code| status)?:? 0)(?:\W*$| \()"
)
_IN_CODE = re.compile(r"(?:process|import\.meta|Deno|Bun|self|this|ctx|context|c)\.env\b")
_PRINTS_NO_CONTENT = re.compile(r"(?:cp|mv|rm|touch|chmod|ls|test|\[|git (?:add|rm|check-ignore)) ")
_WRITTEN_TO = re.compile(r"(?:(?<![=-])>+|\btee (?:-a )?|\bsed -i .* )\s*(\S+)")
_FOUND_LINE = re.compile(r"(?m)^([\w./~-]{1,300}):.+")  # as a search prints it
_SECRET_NAME = re.compile(r"(?i)(?:password|passwd|secret|token|api_?key|authorization)$")
# A subagent reads its prompt from a file and writes its reply to one. That is not the task.
_OUR_OWN_FILE = re.compile(r"(?:r\w{20}-\w{4}[/\\]prompt\.md|(?:^|r\w{20}-\w{4}[/\\])reply\.txt)")


class Listed(NamedTuple):
    reply: str  # without the list
    steps: list[Step] | None


def steps_in_reply(reply: str) -> Listed:
    """A worksheet's prompt asks the agent to end its reply with a list of its own steps."""
    blocks = list(STEPS_BLOCK.finditer(reply))
    if not blocks:
        return Listed(reply, None)
    items = [item for block in blocks for item in _items_in(block[1])]
    if not blocks[-1][2]:
        items.append("the list breaks off here")
    steps = [step for step in read_steps(items) if not _is_about_the_row(step)]
    return Listed(STEPS_BLOCK.sub("", reply).strip(), steps)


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
    given = _decoded(row.get("input", "arguments", "args", "command"))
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


def _decoded(given: Any) -> Any:
    """Some runtimes give a call's arguments as JSON in a string."""
    if isinstance(given, str) and re.match(r'\s*[{\[]\s*"', given):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(given)
    return given


def _error(row: Row) -> str | None:
    status = row.get("exit_code")
    if as_flag(row.get("error")) is True or as_flag(row.get("is_error")) is True:
        return "it failed"
    error = as_error(row.get("error"))
    if error and not _NO_ERROR.match(error):
        return _kept(error, MAX_OUTPUT)
    return None if status in (None, 0, "0") else f"exit status {status}"


def _private_files(text: str) -> list[str]:
    names = dict.fromkeys(word for word in re.findall(r"[\w./~-]+", text) if "." in word)
    files = (name for name in names if not _IN_CODE.match(name))
    return [name for name in files if is_credential_file(name.lstrip("/~"))]


def _without_private_files(step: Step) -> Step:
    """What a credential file holds has no known shape, so none of it is kept."""
    step = replace(step, output=_FOUND_LINE.sub(_unless_private, step.output))
    private = _private_files(step.subject)
    if not private:
        return step
    given = step.input
    if step.kind == "shell":
        targets = " ".join(_WRITTEN_TO.findall(step.subject))
        if written := _private_files(targets):
            given = f"{CUT} > {written[0]}"
        elif all(_PRINTS_NO_CONTENT.match(one) for one in step.commands if _private_files(one)):
            return step
    elif step.kind == "write" and len(step.subject.split()) == 1:
        given = step.subject
    elif step.kind not in ("read", "search"):
        given = f"{CUT} {private[0]}"
    output = step.output and HIDDEN
    return replace(step, input=given, output=output, error=step.error and "it failed")


def _unless_private(line: re.Match[str]) -> str:
    return f"{line[1]}:{HIDDEN}" if _private_files(line[1]) else line[0]


def _as_text(value: Any) -> str:
    return "" if value is None else as_string(value)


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
