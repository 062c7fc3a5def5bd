"""What `tune` and `improve` share: versions of a text, refusals, and the account of a search."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..asking.costs import Forecast, Work
from ..asking.plan import Answer, Plan, Request, Sample, Status
from ..asking.prompts import tagged
from ..common import stats
from ..common.errors import UserError
from ..common.snapshots import digest
from ..common.text import encode, tokens
from ..skills.secrets import find_secret
from ..skills.skill import Skill
from ..tasks.running import duplicates
from ..tasks.runs import Preference, TaskRun
from .confirm import ORIGINAL, PHASE, LoopVerdict, Pair, Run, first_sweep, is_clearly_worse
from .history import (
    CaseChange,
    Command,
    Failure,
    Gap,
    LoopResult,
    RunPair,
    Step,
    tally_of,
    unified_diff,
)
from .search import (
    Attempt,
    Budget,
    Likely,
    Outcome,
    Proposal,
    Sweeps,
    likely_calls,
    most_calls,
    search,
)

Scores = dict[int, dict[Run, float]]  # one version's measured runs, by case

ATTEMPTS_SHOWN = 8
REASONS_SHOWN = 5
USUAL_BRIEF = 3000  # bytes that a request for a rewrite holds besides the skill
SHORTEST_QUOTE = 4  # words; a shorter case, such as "merge PDFs", is just the skill's vocabulary
ANGLES = (
    "In this one, make the most direct repair.",
    "In this one, look past the obvious repair for a deeper cause.",
    "In this one, look for something misleading to take out or to say more simply.",
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    budget: Budget
    phase: str
    seed: int = 0
    is_by_adapter: bool = False
    is_self_assessed: bool = False
    candidate: str | None = None  # the user's own edit


@dataclass(frozen=True, kw_only=True)
class Version:
    text: str  # the description, or the whole of what can be rewritten
    files: Mapping[str, str]  # the text of each file that can be rewritten
    refused: str | None = None  # why it gets no run
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Brief:
    """What a proposer is to work from."""

    parent: int
    failures: Sequence[Run]
    from_scratch: bool
    sample: Sample
    attempts: str  # these two are passages of the prompt
    variation: str


def _by_version(scores: Mapping[Run, float | None]) -> dict[int, Scores]:
    versions: dict[int, Scores] = {}
    for run, score in scores.items():
        if score is not None:
            versions.setdefault(run.version, {}).setdefault(run.case, {})[run] = score
    return versions


def _rate(scores: Scores, cases: Iterable[int]) -> float | None:
    return stats.mean(stats.mean(scores[case].values()) for case in cases)


class Loop(ABC):
    """A subject for `search`. Version 0 is the original."""

    command: Command
    train: list[int]
    held_out: list[int]
    ends_with_the_test = False  # whether one batch of it is sure to be the last

    def __init__(
        self, skill: Skill, original: Version, prompts: Sequence[str], settings: Settings
    ) -> None:
        self.skill = skill
        self.prompts = prompts
        self.settings = settings
        self.versions = [original]
        self.lineage = [ORIGINAL]  # from the original to the version that the user is left with
        self.criticised: list[int] = []  # the cases that the user gave feedback on
        self.inputs: list[Path] = []  # the files that the cases came from
        self.runs: dict[Run, TaskRun] = {}
        self.preferences: dict[Run, Preference] = {}
        self.errors: list[tuple[str, str]] = []  # a case's prompt, and why a run has no score
        self.remarks: list[str] = []
        self.broken: str | None = None  # why none of its runs can be believed, if so
        self.status = Status()
        self._rounds = 0
        self._cases = digest(sorted(prompts))
        self._duplicates = duplicates(prompts)

    @abstractmethod
    def score(self, runs: Sequence[Run]) -> Plan[list[float | None]]: ...

    @abstractmethod
    def request(self, brief: Brief) -> Request:
        """The request for one rewrite."""

    @abstractmethod
    def review(self, answer: Answer, brief: Brief | None) -> Version:
        """A rewrite as it would be used. With no brief, it is the user's own."""

    @abstractmethod
    def describe(self, attempt: Attempt) -> str:
        """What an attempt changed, for the proposer."""

    @abstractmethod
    def calls_for(self, runs: int) -> dict[str, int]:
        """The most calls, by kind, that so many runs can cost."""

    @abstractmethod
    def work_for(self, likely: Likely) -> list[Work]:
        """What those runs will probably take."""

    def stolen(self, finalist: int) -> Plan[list[str] | None]:
        """The neighbours' queries that the finalist takes; None if that could not be measured."""
        yield []
        return []

    def broken_requirements(self, finalist: int) -> list[str]:
        return []

    def is_blind(self, case: int) -> bool:
        """Whether a score on it is a comparison with the original, and so no rate."""
        return False

    def should_trigger(self, case: int) -> bool | None:
        return None

    def suspicions(self) -> list[str]:
        """What may be wrong, other than the skill, when nothing is adopted."""
        return []

    def most_calls(self) -> dict[str, int]:
        is_own = self.settings.candidate is not None
        runs, proposals = most_calls(
            self.settings.budget, len(self.train), len(self.held_out), is_own
        )
        return self.calls_for(runs) | {"propose": proposals}

    def forecast(self) -> Forecast:
        budget = self.settings.budget
        is_own = self.settings.candidate is not None
        if budget.packs and self.settings.is_self_assessed:  # each question is asked once
            budget = replace(budget, packs=Sweeps(search=1, confirmation=1))
        likely = likely_calls(budget, len(self.train), len(self.held_out), is_own)
        rewrites = Work(
            kind="propose",
            rows=budget.proposals_in(likely.rounds),
            size=len(encode(self.skill.text)) + USUAL_BRIEF,
            sheets=likely.rounds,
        )
        return Forecast(self.most_calls(), [*self.work_for(likely), rewrites])

    def measure(self, runs: Sequence[Run]) -> Plan[list[float | None]]:
        if runs[0].phase == PHASE:
            self.status.stage = "the final test"
            self.status.is_last = self.ends_with_the_test
        elif self._rounds:
            self.status.stage = f"{self._round}: trying the rewrites"
        else:
            self.status.stage = "finding what fails"
        return (yield from self.score(runs))

    @property
    def _round(self) -> str:
        return f"round {self._rounds} of {self.settings.budget.rounds}"

    def sample(self, run: Run) -> Sample:
        """A confirmation shares no run with the search, another finalist or other cases."""
        if self.settings.is_self_assessed:  # such answers are not independent, so one is enough
            return Sample(self.settings.phase)
        trial = ""
        if run.finalist:
            texts = (self.versions[ORIGINAL].text, self.versions[run.finalist].text)
            trial = digest(*texts, self._cases)
        phase = f"{self.settings.phase} {run.phase} {trial}"
        return Sample(phase, run.repeat, self._duplicates[run.case])

    def pick(self, places: Iterable[int], number: int) -> list[int]:
        """Cases to hold out. They go by their text, so adding one to the set moves few others."""
        seed = self.settings.seed
        return sorted(places, key=lambda place: digest(seed, self.prompts[place]))[:number]

    def propose(
        self,
        parent: int,
        failures: Sequence[Run],
        attempts: Sequence[Attempt],
        count: int,
        from_scratch: bool,
    ) -> Plan[list[Proposal]]:
        tried = "\n\n".join(
            f"{attempt.outcome.capitalize()}. {attempt.reason}\n{self.describe(attempt)}"
            for attempt in attempts[-ATTEMPTS_SHOWN:]
        )
        briefs = []
        for number in range(count):
            variation = (
                f"\n{count} rewrites are made side by side. {ANGLES[number % len(ANGLES)]}\n"
            )
            brief = Brief(
                parent=parent,
                failures=failures,
                from_scratch=from_scratch,
                sample=Sample(self.settings.phase, len(self.versions) + number),
                attempts=tagged("already-tried", tried),
                variation=variation if count > 1 else "",
            )
            briefs.append(brief)
        self._rounds += 1
        self.status.stage = f"{self._round}: rewriting"
        requests = [self.request(brief) for brief in briefs]
        answers = yield requests
        proposals = []
        for request, answer, brief in zip(requests, answers, briefs, strict=True):
            proposals.append(self._add(answer, brief))
            if not answer.error and (refused := proposals[-1].refused):
                self.status.refusals[request.id] = refused
        return proposals

    def _add(self, answer: Answer, brief: Brief | None) -> Proposal:
        version = replace(self.review(answer, brief), note=answer.note)
        words = version.text.split()
        if answer.error:
            version = replace(version, refused=f"The proposer failed: {answer.error}")
        elif secret := find_secret(encode(version.text)):
            original = self.versions[ORIGINAL]
            version = replace(original, refused=f"It holds what looks like {secret}.")
        elif not version.refused and any(words == other.text.split() for other in self.versions):
            version = replace(version, refused="It is the same as an earlier version.")
        self.versions.append(version)
        return Proposal(len(self.versions) - 1, version.refused)

    def quotes(self, text: str, words: int, is_own: bool) -> bool:
        """Whether `text` has a new run of so many words from a case that its writer could see."""
        new = f" {' '.join(tokens(text))} "
        old = f" {' '.join(tokens(self.versions[ORIGINAL].text))} "
        for case in range(len(self.prompts)) if is_own else self.train:
            parts = tokens(self.prompts[case])
            is_unspaced = 2 * sum(len(part) == 1 for part in parts) > len(parts)
            per_word = 2 if is_unspaced else 1  # a Chinese word is about two characters
            size = min(len(parts), words * per_word)
            if size < SHORTEST_QUOTE * per_word:
                continue
            for start in range(len(parts) - size + 1):
                passage = f" {' '.join(parts[start : start + size])} "
                if passage in new and passage not in old:
                    return True
        return False

    def run(self) -> Plan[LoopResult]:
        settings = self.settings
        candidate = None
        if settings.candidate is not None:
            own = self._add(Answer(text=settings.candidate, note="Your own edit."), None)
            if own.refused:
                raise UserError(f"--candidate is refused. {own.refused}")
            candidate = own.version
        outcome = yield from search(
            self,
            self.train,
            self.held_out,
            settings.budget,
            settings.seed,
            candidate,
            self.criticised,
        )
        verdict = self._verdict(outcome)
        stolen: list[str] | None = []
        if verdict == "adopted" and outcome.finalist:
            self.status.stage = "the neighbours' queries"
            stolen = yield from self.stolen(outcome.finalist)
        if stolen is None:
            verdict = "unmeasured"
        elif stolen:
            verdict = "steals"
        return self._result(outcome, verdict, stolen or [])

    def _verdict(self, outcome: Outcome) -> LoopVerdict:
        ran_no_rewrite = bool(outcome.attempts) and all(
            attempt.outcome == "refused" for attempt in outcome.attempts
        )
        if self.broken or ran_no_rewrite:
            return "unmeasured"
        if outcome.verdict == "adopted" and self.broken_requirements(outcome.finalist or ORIGINAL):
            return "breaks-required"
        are_independent = not self.settings.budget.packs
        if outcome.verdict != "unmeasured" and are_independent and is_clearly_worse(outcome.pairs):
            return "worse"
        return outcome.verdict

    def _reasons(self, outcome: Outcome, verdict: LoopVerdict) -> list[str]:
        if self.broken:
            return [self.broken, *self.remarks]
        causes = self.suspicions()
        if verdict == "unmeasured":
            refusals = [one.reason for one in outcome.attempts if one.outcome == "refused"]
            causes += [f"A rewrite was refused. {reason}" for reason in refusals]
            causes += [f"A run was unmeasured: {error}" for _, error in self.errors]
        if verdict == "breaks-required":
            causes += self.broken_requirements(outcome.finalist or ORIGINAL)
        if verdict == "nothing-fails" and outcome.attempts:
            causes.append(
                "The judge finds that the original already meets your feedback, so no run can "
                "show a gain. The report has the rewrites. Say more exactly what should change."
            )
        return [*list(dict.fromkeys(causes))[:REASONS_SHOWN], *self.remarks]

    def _result(self, outcome: Outcome, verdict: LoopVerdict, stolen: list[str]) -> LoopResult:
        finalist = outcome.finalist or ORIGINAL
        best = finalist if verdict == "adopted" else ORIGINAL
        attempts = list(outcome.attempts)
        if finalist and not attempts:  # the user's own edit
            own = Attempt(version=finalist, parent=ORIGINAL, outcome="dropped", reason="")
            attempts = [replace(own, outcome="kept") if best else own]
        parents = {attempt.version: attempt.parent for attempt in attempts}
        self.lineage = [best]
        while self.lineage[0] != ORIGINAL:
            self.lineage.insert(0, parents[self.lineage[0]])
        cases = self._changes(outcome.pairs)
        scores = {} if self.broken else _by_version(outcome.scores)
        held_out_gains = [case.gain for case in cases if case.held_out and case.gain is not None]
        interval = stats.mean_interval(held_out_gains)
        shown_direction = {"adopted": "better", "worse": "worse"}.get(verdict)
        if stats.direction_of(interval) != shown_direction:
            interval = stats.including_zero(interval)
        original = self.versions[ORIGINAL]
        baseline = Step(
            version="v0",
            parent=None,
            is_current_best=best == ORIGINAL,
            outcome="baseline",
            text=original.text,
        )
        steps = [self._scored(baseline, scores.get(ORIGINAL, {}), {})]
        for attempt in attempts:
            own_scores = scores.get(attempt.version, {})
            step = self._step(attempt, best)
            steps.append(self._scored(step, own_scores, scores.get(attempt.parent, {})))
        return LoopResult(
            command=self.command,
            skill_name=self.skill.name,
            file=next(iter(original.files)),
            adopted=best != ORIGINAL,
            verdict=verdict,
            reasons=self._reasons(outcome, verdict),
            current_best=f"v{best}",
            finalist=f"v{finalist}" if finalist else None,
            diff=unified_diff(original.files, self.versions[finalist].files),
            before=stats.mean(case.before for case in cases),
            after=stats.mean(case.after for case in cases),
            held_out_delta=stats.mean(held_out_gains),
            held_out_interval=interval,
            in_general=stats.direction_of(interval),
            training_cases=len(self.train),
            held_out_cases=len(self.held_out),
            errors={
                "original": sum(pair.before is None for pair in outcome.pairs),
                "finalist": sum(pair.after is None for pair in outcome.pairs),
            },
            stolen=stolen,
            cases=cases,
            failures=self._failures(scores.get(ORIGINAL, {})),
            unmeasured=self._gaps(),
            iterations=steps,
            false_adoption_bound=stats.ALPHA,
        )

    def _step(self, attempt: Attempt, best: int) -> Step:
        return Step(
            version=f"v{attempt.version}",
            parent=f"v{attempt.parent}",
            grading_result="won" if attempt.outcome == "kept" else "lost",
            is_current_best=attempt.version == best,
            outcome=attempt.outcome,
            reason=attempt.reason,
            note=self.versions[attempt.version].note,
            text=self.versions[attempt.version].text,
        )

    def _scored(self, step: Step, own: Scores, parent: Scores) -> Step:
        """With what was measured of it. A rewrite may be dropped after a few of the cases."""
        rated = [case for case in own if not self.is_blind(case)]
        is_partial = len(rated) < sum(not self.is_blind(case) for case in self.train)
        is_comparable = is_partial and all(case in parent for case in rated)
        compared = [score for case in own if self.is_blind(case) for score in own[case].values()]
        return replace(
            step,
            expectation_pass_rate=_rate(own, rated),
            cases_run=len(rated),
            parent_pass_rate=_rate(parent, rated) if is_comparable else None,
            blind=tally_of(compared) if step.parent else None,
        )

    def _failures(self, original: Scores) -> list[Failure]:
        failures = []
        for case in sorted(original, key=lambda case: (_rate(original, [case]), case)):
            scores = original[case]
            failed = [run for run, score in scores.items() if score < 1]
            if failed and not self.is_blind(case):
                failure = Failure(
                    prompt=self.prompts[case],
                    failed=len(failed),
                    runs=len(scores),
                    should_trigger=self.should_trigger(case),
                    run=self.runs.get(min(failed, key=scores.__getitem__)),
                )
                failures.append(failure)
        return failures

    def _gaps(self) -> list[Gap]:
        by_error: dict[str, list[str]] = {}
        for prompt, error in self.errors:
            by_error.setdefault(error, []).append(prompt)
        return [
            Gap(error=error, runs=len(prompts), prompts=list(dict.fromkeys(prompts)))
            for error, prompts in by_error.items()
        ]

    def _changes(self, pairs: Sequence[Pair]) -> list[CaseChange]:
        """Only the pairs that were planned count: later ones were chosen for their results."""
        counted: dict[int, list[Pair]] = {}
        for pair in pairs if self.settings.budget.packs else first_sweep(pairs):
            if pair.before is not None and pair.after is not None:
                counted.setdefault(pair.case, []).append(pair)
        with_runs: dict[int, list[Pair]] = {}
        for pair in pairs:
            if pair.finalist in self.runs:
                with_runs.setdefault(pair.case, []).append(pair)
        return [
            self._change(case, own, with_runs.get(case, []))
            for case, own in sorted(counted.items())
        ]

    def _change(self, case: int, counted: Sequence[Pair], every: Sequence[Pair]) -> CaseChange:
        is_blind = self.is_blind(case)
        first = self._runs_of(counted[0])
        return CaseChange(
            prompt=self.prompts[case],
            held_out=case in self.held_out,
            pairs=len(counted),
            before=None if is_blind else stats.mean(pair.before for pair in counted),
            after=None if is_blind else stats.mean(pair.after for pair in counted),
            blind=tally_of(pair.after for pair in counted) if is_blind else None,
            should_trigger=self.should_trigger(case),
            before_run=first.before_run,
            after_run=first.after_run,
            preference=first.preference,
            other_runs=[self._runs_of(pair) for pair in every if pair != counted[0]] or None,
        )

    def _runs_of(self, pair: Pair) -> RunPair:
        after = self.runs.get(pair.finalist)
        preference = self.preferences.get(pair.finalist)
        if after and preference:  # the proposer reads it as a check, which a tie would fail
            after = replace(after, grades=())
        before = self.runs.get(pair.original)
        return RunPair(before_run=before, after_run=after, preference=preference)
