"""A trigger eval, from the skill to its saved result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..asking.answerers import Answering, answerers_for
from ..asking.session import Session
from ..asking.state import Measured
from ..asking.workspace import REPORT_FILE, open_workspace, workspace_path
from ..common.data import as_dict, left_out_if_none, to_json, versioned
from ..common.files import relative_name
from ..common.snapshots import RESULTS_FILE, digest
from ..common.text import encode
from ..render.page import as_page
from ..skills.contents import refuse_secret
from ..skills.rules import given_description
from ..skills.skill import Skill, load_neighbours, require_triggering, with_files
from .grading import TriggerGrade, grade_triggers
from .report import trigger_report
from .running import Listing, forecast_triggers, list_skill, measure_triggers
from .sets import TriggerRun, read_queries


@dataclass(frozen=True, kw_only=True)
class TriggerEval(TriggerGrade):
    description: str
    results: Sequence[TriggerRun]
    saved: Path | None = left_out_if_none()  # the results file, which itself holds no paths
    report: Path | None = left_out_if_none()
    incumbent: Path | None = left_out_if_none()  # for a challenger: the results to compare with


def evaluate_triggers(
    skill: Skill,
    source: Path,
    answering: Answering,
    *,
    challenger: str | None,
    library: Path | None,
    runs: int | None,
    threshold: float | None,
) -> TriggerEval:
    """`challenger` is a description to measure in place of the skill's own."""
    require_triggering(skill)
    queries = read_queries(source)
    job = "triggers"
    description = skill.description
    if challenger is not None:
        job = "challenger"
        description = given_description(challenger, "--description")
        refuse_secret(encode(description), "--description")
    if answering.method == "observed":
        skill = with_files(skill, [source])
    if answering.is_self_assessed:
        runs = 1
    neighbours = load_neighbours(library, skill)
    answerers = answerers_for(answering)
    is_for_adapter = not answerers.is_by_hand("trigger")
    listing = list_skill(skill, description, neighbours, is_for_adapter)
    answerer = answerers.by_kind["trigger"]

    def measure(session: Session, job: str, listed: Listing) -> TriggerEval:
        is_packed = answerers.packs("trigger")
        session.announce(forecast_triggers(listed, [one.query for one in queries], runs, is_packed))
        results = session.run(measure_triggers(listed, queries, session.phase, runs, is_packed))
        grade = grade_triggers(results, skill.name, session.answered_by).held_to(threshold)
        result = TriggerEval(**as_dict(grade), description=listed.description, results=results)
        files = {
            RESULTS_FILE: to_json(versioned(result)),
            REPORT_FILE: as_page(trigger_report(result)),
        }
        saved, report = session.workspace.publish(job, session.identity(results), files)
        return replace(result, saved=saved, report=report)

    with open_workspace(workspace_path(skill, answering.workspace), skill.root) as workspace:
        own_description = Measured(
            job="triggers",
            skill=workspace.subject,
            version=skill.listed_version,
            answerer=answerer.key,
            setting=digest(listing.others, relative_name(source, workspace.path)),
        )
        session = Session(workspace, answerers, "triggers", "trigger", variant=job)
        incumbent = workspace.result_of(own_description) if challenger is not None else None
        if incumbent and not answerer.is_model_known:
            session.note("The model is unknown, so the skill's own description is measured again.")
            beside = Session(
                workspace, answerers, "triggers", "trigger", variant=job, run_id=session.run_id
            )
            own_listing = list_skill(skill, skill.description, neighbours, is_for_adapter)
            incumbent = measure(beside, "triggers", own_listing).saved
        result = measure(session, job, listing)
        if challenger is None:
            assert result.saved
            workspace.remember(own_description, result.saved)
        session.finish(result.report)
    return replace(result, incumbent=incumbent)
