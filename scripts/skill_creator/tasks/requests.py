"""The requests of a task eval. What each may reveal is decided here; its wording is in prompts/."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..asking.plan import CANNOT_TELL, Answer, Request, Sample
from ..asking.prompts import Question, fill, inline, judge_request, tagged
from ..skills.folders import SKILL_FILE
from ..skills.secrets import without_secrets
from ..skills.skill import Skill
from .inputs import Case
from .outputs import shareable

YES_NO = ("yes", "no")
A_B_TIE = ("A", "B", "tie")
# A judge must not take our hiding of a secret for the run's own discretion.
WITHHELD = "[a whole secret, which the output shows unmasked; withheld from you]"


def task_request(name: str, skill: Skill | None, case: Case, sample: Sample) -> Request:
    """`skill` is None for the baseline, which is still told the `name` so that it can hide it."""
    task = case.task

    def prompt(skill_text: str, inputs: str) -> str:
        guide = ""
        if skill and task.names_skill:
            guide = "\nFollow this skill where it applies.\n" + tagged("skill", skill_text)
        elif skill:
            guide = fill("task-unnamed", skill_name=name, description=skill.description)
        return fill("task", task=task.prompt, skill=guide, inputs=tagged("input-files", inputs))

    inputs = inline(case.files)
    input_names = "\n".join(file.name for file in case.files)
    return Request(
        kind="task",
        sample=sample,
        prompt=prompt(_with_resources(skill) if skill else "", inputs.text),
        short_prompt=prompt(skill.text.rstrip() if skill else "", input_names),
        fields={
            "task": task.prompt,
            "skill_name": name,
            "skill_text": skill.text if skill else None,
            "name_skill": task.names_skill,
            "needs_tools": task.needs_tools or not inputs.is_complete,
        },
        skill=skill.files if skill else (),
        files=case.files,
        grades_files=task.needs_tools or task.is_compared or bool(task.questions),
    )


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
    inputs = inline(case.files)
    shows_all = inputs.is_complete
    shown = []
    files = [replace(file, name=f"inputs/{file.name}") for file in case.files]
    for tag, output in outputs.items():
        made = shareable(output.files, WITHHELD)
        written = inline(made)
        shows_all = shows_all and written.is_complete
        shown.append(tagged(tag, f"{output.output}\n{written.text}".strip() or "(empty)"))
        files += [replace(file, name=f"{tag}/{file.name}") for file in made if not file.is_lost]
    if not shows_all:
        questions = [Question(text, [*choices, CANNOT_TELL]) for text, choices in questions]
    words = {
        "task": case.task.prompt,
        "inputs": tagged("input-files", inputs.text),
        "expected": tagged("what-a-good-result-looks-like", case.task.expected),
        "outputs": without_secrets("".join(shown).strip(), WITHHELD),
    }
    return judge_request(template, words, questions, sample, files)
