"""One run of one case, and its answer as each of its readers may have it."""

import posixpath
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from ..asking.plan import Answer, Sample
from ..common.snapshots import File
from ..skills.ignoring import is_credential_file
from ..skills.skill import Skill
from ..skills.walk import is_plain_name, readable
from .blinding import Blinding
from .cases import Task
from .inputs import Case


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One run of one case. If the case has no checks, it is compared with the `rival`."""

    skill: Skill | None
    case: Case
    sample: Sample
    rival: "Trial | None" = None

    @property
    def task(self) -> Task:
        """With the checks that this side is held to."""
        task = self.case.task
        if self.skill or not any(check.is_indicator for check in task.checks):
            return task
        return replace(task, checks=tuple(one for one in task.checks if not one.is_indicator))


class Done(NamedTuple):
    trial: Trial
    answer: Answer  # with only the files that a person would look at
    whole: Answer  # with its repository, links and folders too, for commands

    @staticmethod
    def of(trial: Trial, answer: Answer) -> "Done":
        if not answer.files and not answer.deleted:
            return Done(trial, answer, answer)
        deleted = _deleted_inputs(trial.case, answer)
        files = readable(_with_links_followed(trial.case, answer))
        shown = replace(answer, files=files, deleted=list(filter(is_plain_name, deleted)))
        return Done(trial, shown, replace(answer, deleted=deleted))

    def for_a_judge(self, skill_name: str) -> Answer:
        if not self.answer.steps:
            return self.answer
        case = self.trial.case
        own_names = [file.name for file in (*readable(case.files), *self.answer.files)]
        skill = self.trial.skill.files if self.trial.skill else ()
        blinding = Blinding(skill_name, skill, case.task.request, own_names)
        return replace(self.answer, steps=blinding.of(self.answer.steps))


def _with_links_followed(case: Case, answer: Answer) -> list[File]:
    """To a reader, a link to one of the run's files is that file."""
    by_name = {file.name: file for file in (*case.files, *answer.files)}
    followed = []
    for file in answer.files:
        target = file
        if file.is_link:
            place = posixpath.join(posixpath.dirname(file.name), file.text or "")
            target = by_name.get(posixpath.normpath(place), file)
        if target is file:
            followed.append(file)
        elif not is_credential_file(target.name):
            followed.append(replace(target, name=file.name))
    return followed


def _deleted_inputs(case: Case, answer: Answer) -> list[str]:
    """An answer may name a whole folder, or give a path from another folder than ours."""
    given = {file.name.rstrip("/") for file in case.files}
    given |= {folder for name in given for folder in _folders_of(name)}
    said = set()
    for name in (name.rstrip("/") for name in answer.deleted):
        if name in given:
            said.add(name)
        elif shorter := [one for one in given if name.endswith(f"/{one}")]:
            said.add(max(shorter, key=len))
        else:
            said.update(one for one in given if one.endswith(f"/{name}"))
    written = {file.name for file in answer.files}

    def is_deleted(name: str) -> bool:
        return name not in written and not said.isdisjoint([name.rstrip("/"), *_folders_of(name)])

    return [file.name for file in case.files if is_deleted(file.name)]


def _folders_of(name: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(name).parents[:-1]]
