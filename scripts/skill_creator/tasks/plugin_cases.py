"""Reading a `plugin eval` suite: a folder for each case, with prompt.md, case.yaml and graders/."""

import re
import shlex
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..common.data import Json, parse_yaml
from ..common.errors import Place, UserError
from ..common.files import read_text
from ..common.rows import Row, as_number
from ..common.tables import read_table
from ..skills.evals import CASE_FILES, Plugin, case_folders, is_eval_file, plugin_of
from ..skills.folders import SKILL_FILE
from ..skills.walk import load_tree, readable
from .cases import Input, Task, tags_of, with_needs
from .checks import Check
from .fields import cannot_honour, has_content
from .plugin_graders import MOCKS, GraderReader, NotRun, loads_wanted
from .runs import Message

PROMPT_FILE, CASE_FILE = CASE_FILES
AT_THE_TOP = (
    "schema_version",
    "name",
    "description",
    "expected_outcome",
    "tags",
    "plugins",
    "runs",
)
NOT_APPLIED = ("model", "max_turns", "timeout_seconds", "allowed_tools")
EXECUTION = (*NOT_APPLIED, "append_system_prompt", "env")
GROUPS = {
    "execution": ("prompt", *EXECUTION),
    "context": ("scaffold_script", "history_file", "add_dirs"),
}
MAX_RUNS = 50

_FRONTMATTER = re.compile(r"(?s)\s*---[ \t]*\n(.*?)(?<=\n)---[ \t]*(?:\n|\Z)")
_COMMAND = re.compile(r"(?s)/(?:[\w-]+:)?([\w-]+)(?:\s+(.*))?")


def read_suite(source: Path, root: Path, skill_name: str | None) -> list[Task]:
    """`source` is a suite, one case's folder, or a file of that case."""
    top = source if source.is_dir() else source.parent
    folders = case_folders(top, needs_graders=False)
    if not folders:
        raise UserError(f"there is no case here: no folder has {' or '.join(CASE_FILES)}.", source)
    plugin = plugin_of(top) or plugin_of(root)
    suite = _Suite(top, root, skill_name or "", plugin)
    tasks: dict[str, Task] = {}
    for folder in folders:
        task = suite.task(folder)
        if task.id in tasks:
            task = replace(task, id=f"{task.id} ({folder.relative_to(top).as_posix()})")
        tasks[task.id] = task
    return list(tasks.values())


def _markdown(path: Path) -> tuple[Row, str]:
    """Its frontmatter and its body."""
    text = read_text(path).replace("\r\n", "\n")
    found = _FRONTMATTER.match(text)
    if not found and text.lstrip().startswith("---"):
        raise UserError("no `---` line closes the frontmatter.", path)
    has_fields = found and re.search(r"(?m)^\s*[^#\s]", found[1])
    fields = parse_yaml(f"\n{found[1]}", path) if found and has_fields else {}
    return Row.of(Place(str(path)), fields), text[found.end() if found else 0 :].strip()


def _refuse_unknown(row: Row, known: tuple[str, ...]) -> None:
    for name in row.cells:
        if name not in known and not name.startswith("_"):
            raise row.error(cannot_honour(name, "a case", known))


def _fields_of(folder: Path) -> Row:
    """Both files' fields on one level. prompt.md wins."""
    cells: Json = {}
    path = folder / CASE_FILE
    if path.exists():
        row = Row.of(Place(str(path)), parse_yaml(read_text(path), path))
        _refuse_unknown(row, (*AT_THE_TOP, *GROUPS, "graders"))
        cells |= row.cells
        for name, known in GROUPS.items():
            group = Row.of(row.place.within(name), row.get(name) or {})
            _refuse_unknown(group, known)
            cells |= group.cells
    if (folder / PROMPT_FILE).exists():
        path = folder / PROMPT_FILE
        row, body = _markdown(path)
        _refuse_unknown(row, (*AT_THE_TOP, *EXECUTION))
        cells |= row.cells | ({"prompt": body} if body else {})
    row = Row(Place(str(path)), cells)
    if row.text("schema_version").partition(".")[0] not in ("", "1"):
        raise row.error(f"`schema_version` {row.text('schema_version')} is newer than we can read.")
    if not row.text("prompt"):
        raise row.error("the case has no prompt.")
    return row


def _inside(folder: Path, name: Any, row: Row) -> Path:
    path = folder / str(name)
    if not path.exists() or not path.resolve().is_relative_to(folder.resolve()):
        raise row.error(f"{name} is not in the case's folder.")
    return path


def _messages(path: Path) -> list[Message]:
    """What was said in a session's log. Tool calls and their results are not messages."""
    messages = []
    for row in read_table(path, (), ("type",)).rows():
        message = row.get("message") or row.cells
        if not isinstance(message, dict) or row.get("is_meta") or row.get("is_sidechain"):
            continue
        content = message.get("content") or ""
        if isinstance(content, list):
            blocks = (block for block in content if isinstance(block, dict))
            content = "\n".join(str(one.get("text")) for one in blocks if one.get("type") == "text")
        role = message.get("role", row.get("type"))
        if role in ("user", "assistant") and str(content).strip():
            messages.append(Message(role, str(content).strip()))
    if not messages:
        raise UserError("it holds no message of a user or an assistant.", path)
    return messages


class _Suite:
    def __init__(self, top: Path, root: Path, skill_name: str, plugin: Plugin | None) -> None:
        self._top = top.absolute()
        self._skill_name = skill_name
        self._plugin = plugin
        self._root = root
        skills = plugin.root.glob(f"skills/*/{SKILL_FILE}") if plugin and skill_name else ()
        self._siblings = {path.parent.name for path in skills} - {skill_name, root.resolve().name}

    def task(self, folder: Path) -> Task:
        row = _fields_of(folder)
        checks = self._checks(folder, row)
        history = []
        if row.text("append_system_prompt"):
            history.append(Message("system", row.text("append_system_prompt")))
        if row.text("history_file"):
            history += _messages(_inside(folder, row.text("history_file"), row))
        setup = ""
        if script := row.text("scaffold_script"):
            _inside(folder, script, row)
            setup = f'bash "$EVAL_DIR"/{shlex.quote(script)}'
        task = Task(
            id=row.text("name") or folder.resolve().name,
            prompt=row.text("prompt"),
            history=tuple(history),
            tags=tags_of(row),
            inputs=tuple(Input(str(name)) for name in row.items("add_dirs")),
            setup=setup,
            checks=tuple(checks),
            names_skill=False,
            stays_out=False in loads_wanted(checks, self._skill_name),
            runs=_runs(row),
            source=Path(row.place.path),
            notes=_notes(row),
        )
        not_run = self._about_another(task) or self._lacking(task, folder, row)
        return with_needs(replace(self._without_command(task), not_run=not_run))

    def _checks(self, folder: Path, case: Row) -> list[Check]:
        def transcript(name: str) -> str:
            messages = _messages(_inside(folder, name, case))
            said = (f"<{one.role}>{one.content}</{one.role}>" for one in messages)
            return "\n".join(said)

        plugin = self._plugin.name if self._plugin else ""
        reader = GraderReader(skill_name=self._skill_name, plugin=plugin, transcript=transcript)
        checks = [
            reader.read(Row.of(Place(str(folder / CASE_FILE), part=f"grader {number}"), entry))
            for number, entry in enumerate(case.items("graders"), 1)
        ]
        for path in sorted(folder.glob("graders/[!.]*.md")):
            row, body = _markdown(path)
            checks.append(reader.read(Row(row.place, {**row.cells, "name": path.stem}), body))
        names = [check.text for check in checks]
        if not names:
            raise case.error("the case has no graders, in graders/ or under `graders`.")
        if len(set(names)) < len(names):
            raise case.error(f"two graders are named `{max(names, key=names.count)}`.")
        return checks

    def _without_command(self, task: Task) -> Task:
        """`/name request` is one runtime's way to say that the skill is to be used."""
        command = _COMMAND.fullmatch(task.prompt)
        if not command or command[1] != self._skill_name:
            return task
        note = f"The prompt is sent without /{command[1]}, and the agent is told to use the skill."
        return replace(
            task, prompt=command[2] or "Go ahead.", names_skill=True, notes=(*task.notes, note)
        )

    def _about_another(self, task: Task) -> str | None:
        """A plugin's suite tests all its skills, and a run has only one of them."""
        command = _COMMAND.fullmatch(task.prompt)
        if self._skill_name and command and command[1] != self._skill_name:
            return f"it calls /{command[1]}, which is not this skill"
        if not loads_wanted(task.checks, self._skill_name):
            for name in sorted(self._siblings):
                if True in loads_wanted(task.checks, name):
                    return f"it is about the plugin's other skill, {name}"
        return None

    def _lacking(self, task: Task, folder: Path, row: Row) -> str | None:
        if has_content(row, "env"):
            return "it sets `env`, which we cannot pass to a run"
        if any(folder.glob("mocks/*/*.md")):
            return f"it has mocks of its own, and {MOCKS}"
        if task.stays_out:
            return None
        reasons = (check.rule.reason for check in task.checks if isinstance(check.rule, NotRun))
        text = "\n".join([task.prompt, *task.questions, *reasons])
        for mock in self._mocks_over(folder):
            names = "|".join(re.escape(name) for name in (mock.parent.name, mock.stem))
            if re.search(rf"(?i)(?<![a-z0-9])({names})(?![a-z0-9])", f"{text}\n{self._skill_text}"):
                return f"it may need the server {mock.parent.name}, and {MOCKS}"
        return None

    def _mocks_over(self, folder: Path) -> list[Path]:
        """The suite may begin above the folder that was given."""
        above = folder.absolute().parents
        named = next((one for one in above if one.name == "evals"), self._top.parent)
        suite = self._plugin.suite.absolute() if self._plugin else named
        own = [one for one in above if one.is_relative_to(self._top) or one.is_relative_to(suite)]
        return sorted(mock for one in own for mock in one.glob("mocks/[!.]*/*.md"))

    @cached_property
    def _skill_text(self) -> str:
        files = readable(load_tree(self._root)) if (self._root / SKILL_FILE).is_file() else []
        own = (one for one in files if one.name.endswith(".md") and not is_eval_file(one.name))
        return "\n".join(file.text or "" for file in own)


def _runs(row: Row) -> int | None:
    runs = as_number(row.get("runs"))
    if runs is not None and (isinstance(runs, bool) or runs not in range(1, MAX_RUNS + 1)):
        raise row.error(f"`runs` must be a whole number from 1 to {MAX_RUNS}.")
    return None if runs is None else int(runs)


def _notes(row: Row) -> tuple[str, ...]:
    notes = []
    if left := [f"`{name}`" for name in NOT_APPLIED if row.get(name) is not None]:
        notes.append(f"Left to whoever answers: {', '.join(left)}.")
    if has_content(row, "plugins"):
        notes.append("`plugins` is not applied: a run has only this skill.")
    if has_content(row, "history_file"):
        notes.append("Of `history_file`, only the messages are sent, and no tool calls.")
    return tuple(notes)
