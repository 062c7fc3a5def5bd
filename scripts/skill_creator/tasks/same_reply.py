"""Noticing that the runs never did the tasks, as when each of them says "Please sign in first"."""

from ..asking.plan import Answer
from ..common.steps import Step
from ..common.text import clip, one_line
from ..skills.skill import Skill
from .inputs import Case
from .outputs import Output


class SameReply:
    """Watches the runs of one eval or loop for as long as they all say the same."""

    def __init__(self, fewest_versions: int) -> None:
        self._fewest_versions = fewest_versions
        self._replies: set[str] = set()
        self._versions: set[str | None] = set()
        self._cases: dict[str, Case] = {}
        self._shows_work = False

    def see(self, skill: Skill | None, case: Case, answer: Answer) -> None:
        if answer.error or self._shows_work:
            return
        self._replies.add(one_line(answer.output))
        self._versions.add(skill.version if skill else None)
        self._cases[case.task.prompt] = case
        varies = len(self._replies) > 1
        has_acted = bool(answer.files or answer.deleted) or any(map(_is_work, answer.steps or ()))
        self._shows_work = varies or has_acted or _has_wanted_content(case, answer.output)

    @property
    def error(self) -> str | None:
        """Why no run so far counts, if none does."""
        if self._shows_work or len(self._cases) < 2:
            return None
        # One version may give every case the same reply. That shows nothing only if saying
        # nothing at all would pass as well.
        is_one_sided = len(self._versions) < self._fewest_versions
        if is_one_sided and not all(map(_passes_in_silence, self._cases.values())):
            return None
        (reply,) = self._replies
        return f'every run of every case gave the same reply and no file: "{clip(reply)}"'


def _is_work(step: Step) -> bool:
    return not step.error and not step.seen_as("skill")


def _has_wanted_content(case: Case, reply: str) -> bool:
    """Then the one reply may simply be the right answer to each case."""
    return any(
        check.rule.needs_content and not check.is_negated and check.apply(Output(reply)).passed
        for check in case.task.checks
        if check.rule
    )


def _passes_in_silence(case: Case) -> bool:
    checks = case.task.checks
    silence = Output("", steps=[])
    return bool(checks) and all(one.rule and one.apply(silence).passed for one in checks)
