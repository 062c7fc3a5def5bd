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
from ..common.rows import Row, as_list, as_number
from ..common.tables import read_table
from ..skills.evals import CASE_FILES, Plugin, case_folders, is_eval_file, plugin_of
from ..skills.folders import SKILL_FILE
from ..skills.secrets import without_credentials, without_secrets
from ..skills.walk import load_tree, readable
from .cases import Input, Task, tags_of, with_needs
from .checks import Check, as_prose
from .fields import cannot_honour, has_content, is_descriptive
from .plugin_graders import ANOTHER, MOCKS, GraderReader, NotRun, loads_wanted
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
_COMMAND = re.compile(r"(?s)/(?P<plugin>[\w-]+:)?(?P<name>[\w-]+)(?:\s+(?P<rest>.*))?")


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
        if name not in known and not is_descriptive(name):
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
    """A session's log as messages, with its tool calls and their results as text."""
    messages = []
    for row in _last_branch(list(read_table(path, (), ("type",)).rows())):
        message = row.get("message") or row.cells
        if not isinstance(message, dict) or row.get("is_meta"):
            continue
        text = "\n".join(filter(None, map(_text_of, as_list(message.get("content"))))).strip()
        role = message.get("role", row.get("type"))
        if role in ("user", "assistant") and text:
            messages.append(Message(role, without_secrets(text)))
    if not messages:
        raise UserError("it holds no message of a user or an assistant.", path)
    return messages


def _last_branch(rows: list[Row]) -> list[Row]:
    """Without subagents, or the turns that were taken back."""
    rows = [row for row in rows if not row.get("is_sidechain")]
    by_id = {row.text("uuid"): row for row in rows if row.text("uuid")}
    if not by_id or not any(row.text("parent_uuid") for row in rows):
        return rows
    branch = [by_id.popitem()[1]]
    while parent := by_id.pop(branch[-1].text("parent_uuid"), None):
        branch.append(parent)
    return branch[::-1]


def _text_of(block: Any) -> str:
    if not isinstance(block, dict):
        return as_prose(block)
    if block.get("type") == "tool_use":
        return f"[Called {block.get('name')}: {as_prose(block.get('input'))}]"
    if block.get("type") == "tool_result":
        result = "\n".join(map(_text_of, as_list(block.get("content"))))
        return f"[The tool gave: {without_credentials(result)}]"
    return as_prose(block.get("text"))


class _Suite:
    def __init__(self, top: Path, root: Path, skill_name: str, plugin: Plugin | None) -> None:
        self._top = top.absolute()
        self._plugin = plugin
        self._root = root
        names = (skill_name.lower(), root.resolve().name.lower()) if skill_name else ()
        self._own_names = tuple(dict.fromkeys(names))
        self._siblings: set[str] = set()  # the plugin's other skills and commands
        if plugin and skill_name:
            skills = (path.parent.name for path in plugin.root.glob(f"skills/*/{SKILL_FILE}"))
            commands = (path.stem for path in plugin.root.glob("commands/*.md"))
            self._siblings = {*skills, *commands} - set(names)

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
            stays_out=False in loads_wanted(checks),
            runs=_runs(row),
            source=Path(row.place.path),
            notes=_notes(row, self._plugin),
        )
        not_run = self._about_another(task, folder) or self._lacking(task, folder, row)
        return with_needs(replace(self._without_command(task), not_run=not_run))

    def _checks(self, folder: Path, case: Row) -> list[Check]:
        def transcript(name: str) -> str:
            messages = _messages(_inside(folder, name, case))
            said = (f"<{one.role}>{one.content}</{one.role}>" for one in messages)
            return "\n".join(said)

        plugin = self._plugin.name if self._plugin else ""
        reader = GraderReader(own_names=self._own_names, plugin=plugin, transcript=transcript)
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
        if not command or command["name"] not in self._own_names:
            return task
        note = f"It is sent without /{command['name']}, and the agent is told to use the skill."
        return replace(
            task, prompt=command["rest"] or "Go ahead.", names_skill=True, notes=(*task.notes, note)
        )

    def _about_another(self, task: Task, folder: Path) -> str | None:
        """A plugin's suite tests all its skills, and a run has only one of them."""
        command = _COMMAND.fullmatch(task.prompt)
        if self._own_names and command and command["name"] not in self._own_names:
            is_a_command = command["plugin"] or command["name"] in self._siblings
            return f"it calls /{command['name']}, which is not this skill" if is_a_command else None
        if self._plugin is None or loads_wanted(task.checks):
            return None
        if any(check.rule == NotRun(ANOTHER) for check in task.checks):
            return ANOTHER
        groups = folder.absolute().parts[len(self._plugin.suite.parts) :]
        sibling = next((name for name in groups if name in self._siblings), None)
        return sibling and f"it is filed under the plugin's {sibling}"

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
            tool = mock.stem if "_" in mock.stem else f"`{mock.stem}`"  # `search` is only a word
            names = "|".join(re.escape(name) for name in (mock.parent.name, tool))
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


def _notes(row: Row, plugin: Plugin | None) -> tuple[str, ...]:
    notes = []
    if left := [f"`{name}`" for name in NOT_APPLIED if row.get(name) is not None]:
        notes.append(f"Left to whoever answers: {', '.join(left)}.")
    if has_content(row, "plugins"):
        notes.append("`plugins` is not applied: a run has only this skill.")
    parts = [name for name in ("hooks", "agents") if plugin and (plugin.root / name).is_dir()]
    if parts:
        notes.append(f"A run lacks the plugin's {' and '.join(parts)}, which a grader may need.")
    return tuple(notes)
