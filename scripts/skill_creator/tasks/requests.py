"""The requests of a task eval. What each may reveal is decided here; its wording is in prompts/."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..asking.costs import BYTES_PER_TOKEN, Work
from ..asking.kinds import KINDS
from ..asking.plan import CANNOT_TELL, Answer, Request, Sample
from ..asking.prompts import (
    MAX_INLINE,
    MAX_NAMED,
    Question,
    fill,
    inline,
    judge_request,
    size_of,
    tagged,
)
from ..common.stats import mean
from ..common.text import encode
from ..skills.folders import SKILL_FILE
from ..skills.secrets import without_secrets
from ..skills.skill import Skill
from .blinding import steps_as_text
from .cases import Task
from .documents import is_document
from .inputs import Case
from .outputs import Passwords, shareable, with_documents_as_text

YES_NO = ("yes", "no")
A_B_TIE = ("A", "B", "tie")
# A judge must not take our hiding of a secret for the run's own discretion.
WITHHELD = "[a whole secret, which the output shows unmasked; withheld from you]"


def task_request(name: str, skill: Skill | None, case: Case, sample: Sample) -> Request:
    """`skill` is None for the baseline, which is still told the `name` so that it can hide it."""
    task = case.task

    def prompt(skill_text: str, inputs: str) -> str:
        guide = _guide(skill, task, skill_text) if skill else ""
        return fill("task", task=task.request, skill=guide, inputs=tagged("input-files", inputs))

    inputs = inline(case.shown_files)
    input_names = "\n".join(file.name for file in case.shown_files[:MAX_NAMED])
    # An agent that can open files finds a skill that it was only offered by itself.
    named_text = skill.text.rstrip() if skill and task.names_skill else ""
    return Request(
        kind="task",
        sample=sample,
        prompt=prompt(_with_resources(skill) if skill else "", inputs.text),
        short_prompt=prompt(named_text, input_names),
        fields={
            "task": task.request,
            "skill_name": name,
            "skill_text": skill.text if skill else None,
            "name_skill": task.names_skill,
            "needs_tools": task.needs_tools or not inputs.is_complete,
        },
        skill=skill.files if skill else (),
        files=case.files,
        unprompted=[task.setup] if task.setup else (),
        grades_files=task.needs_tools or task.is_compared or bool(task.questions),
    )


def _guide(skill: Skill, task: Task, skill_text: str) -> str:
    if task.names_skill:
        return "\nFollow this skill where it applies.\n" + tagged("skill", skill_text)
    listing = fill("task-unnamed", skill_name=skill.name, description=skill.description)
    if task.stays_out:
        return listing
    return listing + fill("task-offered", skill=tagged("skill", skill_text))


def _with_resources(skill: Skill) -> str:
    """SKILL.md and the other files, those that it names first, since not all may fit."""
    resources = [file for file in skill.files if file.name != SKILL_FILE]
    resources.sort(key=lambda file: file.name not in skill.text)
    return f"{skill.text.rstrip()}\n\n{inline(resources).text}".rstrip()


def checks_request(case: Case, output: Answer, checks: Sequence[str], sample: Sample) -> Request:
    questions = [Question(check, YES_NO) for check in checks]
    return _about_outputs("judge", case, {"output": output}, questions, sample)


def compare_request(case: Case, first: Answer, second: Answer, sample: Sample) -> Request:
    questions = [Question("Which output serves the request better?", A_B_TIE)]
    outputs = {"output-A": first, "output-B": second}
    return _about_outputs("compare", case, outputs, questions, sample)


def _about_outputs(
    template: str,
    case: Case,
    outputs: Mapping[str, Answer],
    questions: Sequence[Question],
    sample: Sample,
) -> Request:
    given = case.shown_files
    inputs = inline(with_documents_as_text(given))
    shows_all = inputs.is_complete
    parts = {}  # by tag
    files = [replace(file, name=f"inputs/{file.name}") for file in given if not file.is_lost]
    shows_steps = all(output.steps is not None for output in outputs.values())
    for tag, output in outputs.items():
        written = inline(shareable(with_documents_as_text(output.files), WITHHELD))
        shows_all = shows_all and written.is_complete
        texts = [output.output, written.text, _about_deleted(output)]
        parts[tag] = "\n".join(filter(None, texts)).strip() or "(empty)"
        if shows_steps:
            parts[f"steps-of-{tag}"] = _about_steps(output)
        copies = shareable(output.files, WITHHELD)
        files += [replace(file, name=f"{tag}/{file.name}") for file in copies if not file.is_lost]
    is_partly_seen = not shows_all or any(is_document(file.name) for file in files)
    if shows_steps or is_partly_seen or case.task.needs_tools:
        questions = [Question(text, [*choices, CANNOT_TELL]) for text, choices in questions]
    parts = {tag: without_secrets(text, WITHHELD) for tag, text in parts.items()}
    after = fill("judge-steps") if shows_steps else ""
    terser = {
        "task": case.task.request,
        "inputs": tagged("input-files", inputs.text),
        "expected": tagged("what-a-good-result-looks-like", case.task.expected),
        "outputs": _between_tags(parts, after),
    }
    made = [file for output in outputs.values() for file in output.files]
    passwords = Passwords([*case.files, *made])
    parts = {tag: passwords.hide(text, WITHHELD) for tag, text in parts.items()}
    if template == "judge" and not shows_steps:
        after = fill("judge-no-steps")
    material = {
        **{tag[0].upper() + tag[1:].replace("-", " "): text for tag, text in parts.items()},
        "Request": case.task.request,
        "What a good result looks like": case.task.expected,
        "Input files": inputs.text,
    }
    return judge_request(
        template,
        terser | {"outputs": _between_tags(parts, after)},
        questions,
        sample,
        files,
        terser,
        material=material,
        # Across several comparisons, the output that keeps coming back would be the original's.
        is_packable=template == "judge" and not is_partly_seen,
    )


def _between_tags(parts: Mapping[str, str], after: str) -> str:
    return ("".join(tagged(tag, text) for tag, text in parts.items()) + after).strip()


def _about_deleted(output: Answer) -> str:
    return "\n".join(f'<deleted-file name="{name}"/>' for name in output.deleted[:MAX_NAMED])


def _about_steps(output: Answer) -> str:
    text = steps_as_text(output.steps or ())
    return f"(As the agent itself listed them.)\n{text}" if output.steps_self_reported else text


def _mean_size(cases: Sequence[Case]) -> float:
    """Of what a prompt gives of a case."""

    def size(case: Case) -> int:
        inputs = sum(len(file.text or "") for file in case.files)
        return len(encode(case.task.request)) + min(inputs, MAX_INLINE)

    return mean(map(size, cases)) or 0


def task_work(skill: Skill | None, runs: Sequence[Case]) -> Work:
    guide = len(encode(_with_resources(skill))) if skill else 0
    return Work(kind="task", rows=len(runs), size=size_of("task") + guide + _mean_size(runs))


def judge_work(runs: Sequence[Case], outputs: int = 1) -> Work:
    replies = outputs * KINDS["task"].reply_tokens * BYTES_PER_TOKEN
    size = size_of("judge") + _mean_size(runs) + replies
    return Work(kind="judge", rows=len(runs), size=size, shared=size_of("judge"))
