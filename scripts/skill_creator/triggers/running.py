"""Asking whether each query would load the skill."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..asking.costs import Forecast, Work
from ..asking.packs import packs_for
from ..asking.plan import Packing, Plan, Request, Sample
from ..asking.prompts import fill, size_of
from ..common.data import Json
from ..common.snapshots import File
from ..common.stats import mean
from ..common.text import encode
from ..skills.folders import SKILL_FILE
from ..skills.frontmatter import parse, set_description
from ..skills.skill import Skill
from .sets import Query, TriggerRun

BEST_OF = 3
USUALLY_SPLIT = 0.05  # the share of queries whose first two runs differ


@dataclass(frozen=True, kw_only=True)
class Listing:
    """What an agent sees when it chooses: one description among its neighbours'."""

    name: str
    description: str
    neighbours: Sequence[Skill] = ()
    copy: Sequence[File] = ()  # the files to install, for a person who observes a runtime
    steering: Json = field(default_factory=dict)
    is_for_adapter: bool = False  # only an adapter is sent any skill's `steering`

    @cached_property
    def others(self) -> list[Json]:
        others = []
        for other in self.neighbours:
            entry: Json = {"name": other.name, "description": other.description}
            if other.steering and self.is_for_adapter:
                entry["frontmatter"] = other.steering
            others.append(entry)
        return others

    @cached_property
    def unprompted(self) -> list[Json]:
        """What can change an adapter's answer, and is not in the prompt."""
        steering = [self.steering, *(other.steering for other in self.neighbours)]
        return steering if self.is_for_adapter and any(steering) else []

    @cached_property
    def text(self) -> str:
        entries = [(other.name, other.description) for other in self.neighbours]
        entries.append((self.name, self.description))
        return "\n".join(f"- {name}: {description}" for name, description in sorted(entries))


def list_skill(
    skill: Skill, description: str, neighbours: Sequence[Skill], is_for_adapter: bool
) -> Listing:
    copy: Sequence[File] = ()
    if skill.files:
        text = parse(set_description(skill.text, description)).fixed
        copy = skill.edited(SKILL_FILE, text).files
    return Listing(
        name=skill.name,
        description=description,
        neighbours=neighbours,
        copy=copy,
        steering=skill.steering,
        is_for_adapter=is_for_adapter,
    )


def trigger_request(
    listing: Listing, query: str, sample: Sample, is_packable: bool = False
) -> Request:
    packing = None
    if is_packable:  # a pack shows one listing, and no query twice
        packing = Packing(query, listing.text, group=(listing.name, listing.text, sample))
    return Request(
        kind="trigger",
        sample=sample,
        prompt=fill("trigger", skills=listing.text, query=query, skill_name=listing.name),
        fields={
            "query": query,
            "skill_name": listing.name,
            "skill_description": listing.description,
            "other_skills": listing.others,
            **({"skill_frontmatter": listing.steering} if listing.unprompted else {}),
        },
        unprompted=listing.unprompted,
        skill=listing.copy,
        packing=packing,
    )


def trigger_work(listing: Listing, queries: Sequence[str], rows: float, packs: float = 0) -> Work:
    shared = size_of("trigger") + len(encode(listing.text))
    size = shared + (mean(len(encode(query)) for query in queries) or 0)
    return Work(kind="trigger", rows=rows, size=size, shared=shared, packs=packs)


def forecast_triggers(
    listing: Listing, queries: Sequence[str], runs: int | None, is_packed: bool
) -> Forecast:
    sweeps = runs or BEST_OF - 1
    packs = sweeps * packs_for("trigger", len(queries)) if is_packed else 0
    work = [trigger_work(listing, queries, sweeps * len(queries), packs)]
    if not runs:
        work.append(replace(work[0], rows=USUALLY_SPLIT * len(queries), packs=0))
    return Forecast({"trigger": len(queries) * (runs or BEST_OF)}, work)


def measure_triggers(
    listing: Listing, queries: Sequence[Query], phase: str, runs: int | None, is_packed: bool
) -> Plan[list[TriggerRun]]:
    """`runs` runs of each query or, by default, the best of three: a third only if it decides.

    The third is never packed.
    """
    results: dict[Query, list[TriggerRun]] = {query: [] for query in queries}

    def ask(wanted: Sequence[Query], repeats: Sequence[int], is_packable: bool) -> Plan[None]:
        samples = [Sample(phase, repeat) for repeat in repeats]
        answers = yield [
            trigger_request(listing, q.query, one, is_packable) for one in samples for q in wanted
        ]
        for query, answer in zip(list(wanted) * len(samples), answers, strict=True):
            run = TriggerRun(
                query=query.query,
                should_trigger=query.should_trigger,
                triggered=answer.triggered,
                evidence=answer.evidence,
                error=answer.error,
                id=answer.id,
            )
            results[query].append(run)

    yield from ask(queries, range(runs or BEST_OF - 1), is_packed)
    if not runs:
        split = [query for query, (one, two) in results.items() if one.triggered != two.triggered]
        yield from ask(split, [BEST_OF - 1], is_packable=False)
    return [run for query_runs in results.values() for run in query_runs]
