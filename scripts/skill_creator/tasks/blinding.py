"""A run's steps as text for a prompt. A judge gets them with no trace of the skill."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache

from ..common.snapshots import File
from ..common.steps import Step, cut, only_looks

MAX_TEXT = 30_000  # characters of one run's steps
MAX_SUBJECT = 1_500
MAX_OUTPUT = 600
SHORTEST_QUOTE = 16  # characters of a line of the skill, from which it can be recognised

_WORD = re.compile(r"""[^\s"'`=;&|<>(),]+""")
_ASSIGNMENT = re.compile(r"""(?:export )?\w+=(?:"[^"]*"|\S*)""")
_OWN_NOTES = re.compile(r"(?i)todo_?(?:write|read|list)|write_todos|update_plan")  # not actions
_NUMBER = re.compile(r"^\s*\d+[:|\t→]")  # before a line that a tool prints
# The temporary folder that a run worked in differs from run to run, and says nothing.
_RUN_FOLDER_NAME = re.compile(r"[/\\](?:tmp\w{8}|r\w{20}-\w{4})(?![\w.-])")
_RUN_FOLDER = re.compile(
    rf"""(?<![^\s"'`=(])[^\s"'`=(]{{0,300}}{_RUN_FOLDER_NAME.pattern}"""
    r"(?:[/\\](?:inputs|output)(?![\w.-]))?"
)


def steps_as_text(steps: Sequence[Step], limit: int = MAX_TEXT) -> str:
    """Outputs give way before any call does."""
    text = "\n".join(_as_lines(*pair) for pair in enumerate(steps, 1))
    if len(text) > limit:
        calls = (replace(step, output="") for step in steps)
        text = "\n".join(_as_lines(*pair) for pair in enumerate(calls, 1))
    return cut(text, limit) or "(no tool calls)"


def _as_lines(number: int, step: Step) -> str:
    name = step.tool if step.kind == "other" else step.kind
    lines = [f"{number}. {name}: {cut(step.subject, MAX_SUBJECT)}"]
    if step.output.strip():
        lines.append(f"gave: {cut(step.output.strip(), MAX_OUTPUT)}")
    if step.error:
        lines.append(f"failed: {cut(step.error, MAX_OUTPUT)}")
    text = "\n".join(lines)
    if _RUN_FOLDER_NAME.search(text):
        text = _RUN_FOLDER.sub(".", text)
    return text.replace("\n", "\n   ")


@lru_cache(maxsize=16)
def _lines_of(texts: tuple[str, ...]) -> frozenset[str]:
    lines = (line.strip() for text in texts for line in text.splitlines())
    return frozenset(line for line in lines if len(line) >= SHORTEST_QUOTE)


class Blinding:
    """Takes out of a run's steps whatever shows that it had the skill, or looked for it."""

    def __init__(
        self, name: str, skill: Sequence[File], request: str, own_names: Collection[str]
    ) -> None:
        """`own_names` are the files of the case and the run, which are no sign of a skill."""
        self._files = {file.name for file in skill} - set(own_names)
        self._own = set(own_names)
        last_names = {file.rpartition("/")[2] for file in self._files}
        whole = "|".join(map(re.escape, {name, *last_names}))
        hints = ["skill", "to-install", rf"(?<!\w)(?:{whole})(?!\w)"]
        self._hint = re.compile("|".join(hints), re.IGNORECASE)  # most text has none of them
        self._lines = _lines_of(tuple(one.text or "" for one in skill if one.name.endswith(".md")))
        folders = r"\.[\w-]+/skills|to-install"
        self._folder = re.compile(rf"(?i)(?:^|/)(?:{folders}|skills?/{re.escape(name)})(?:/|$)")
        signs = [rf"(?:{re.escape(name)} |(?<![a-z]))skills?(?![a-z])"]
        if re.search("[-_]", name):  # a name such as `deploy` is only a word
            signs.append(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)")
        # A word that the request uses is no sign either.
        unused = [sign for sign in signs if not re.search(sign, request, re.IGNORECASE)]
        self._sign = re.compile("|".join(unused) or "(?!)", re.IGNORECASE)
        self._is_inside = False  # whether the shell has gone into the skill's folder

    def of(self, steps: Sequence[Step]) -> list[Step]:
        """Whatever changes something stays, so that no action is hidden from the judge."""
        return [blind for blind in map(self._blind, steps) if blind]

    def _blind(self, step: Step) -> Step | None:
        if step.kind == "shell":
            return self._blind_command(step)
        if step.kind == "skill" or _OWN_NOTES.fullmatch(step.tool):
            return None
        if step.kind in ("read", "search") and self._is_sign(step.subject):
            return None
        if step.kind == "other" and "skill" in "".join(self._sign.findall(step.subject)).lower():
            return None
        return self._with_subject(step, step.subject)

    def _blind_command(self, step: Step) -> Step | None:
        commands = step.commands
        looks = list(filter(self._is_look_at_skill, commands))
        subject = "; ".join(one for one in commands if one not in looks) if looks else step.subject
        if not subject:
            return None
        if any(not one.startswith("cd ") and not _ASSIGNMENT.fullmatch(one) for one in looks):
            step = replace(step, output="", error=step.error and "it failed")
        return self._with_subject(step, subject)

    def _is_look_at_skill(self, command: str) -> bool:
        is_sign = self._is_sign(command)
        if command.startswith("cd "):
            goes_deeper = self._is_inside and not re.match(r"""cd ["']?[/~$.-]""", command)
            self._is_inside = is_sign or goes_deeper
        if _ASSIGNMENT.fullmatch(command):
            return is_sign
        is_within = self._is_inside and not any(name in command for name in self._own)
        return (is_sign or is_within) and only_looks(command)

    def _with_subject(self, step: Step, subject: str) -> Step:
        error = step.error and (self._other_lines(step.error) or "it failed")
        # A script that it ran keeps its bare name, since a check may ask about it.
        subject = self._sign.sub("…", _WORD.sub(self._bare, subject))
        return replace(step, input=subject, output=self._other_lines(step.output), error=error)

    def _other_lines(self, text: str) -> str:
        lines = text.splitlines()
        if self._hint.search(text):
            lines = [line for line in lines if not self._is_sign(line)]
        return "\n".join(one for one in lines if _NUMBER.sub("", one).strip() not in self._lines)

    def _is_sign(self, text: str) -> bool:
        if not self._hint.search(text):
            return False
        return bool(self._sign.search(text)) or any(map(self._is_in_skill, _WORD.findall(text)))

    def _is_in_skill(self, word: str) -> bool:
        path = re.sub(r"\\+", "/", re.sub(r":(?![/\\]).*", "", word))  # less any line number
        parts = path.split("/")
        endings = {"/".join(parts[start:]) for start in range(len(parts))}
        if self._folder.search(path):
            return True
        return not endings.isdisjoint(self._files) and endings.isdisjoint(self._own)

    def _bare(self, word: re.Match[str]) -> str:
        if not self._hint.search(word[0]) or not self._is_in_skill(word[0]):
            return word[0]
        name = re.split(r"[/\\]", word[0])[-1]
        return name if "." in name and name.lower() != "skill.md" else "."
