"""Deciding whether `--apply` may take a finished loop's checkpoint, without running it again."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from ..asking.session import Session
from ..common.errors import UserError
from ..common.files import relative_name
from ..common.snapshots import digest, load_file
from ..skills.contents import list_contents
from ..skills.evals import TRIGGERS, is_eval_file
from ..skills.skill import Skill, load_neighbours
from .checkpoints import Change, Checkpoint, Checkpoints
from .history import Command


def checkpoint_to_apply(
    skill: Skill, given: Mapping[str, str], session: Session, checkpoints: Checkpoints
) -> Checkpoint | None:
    """None if the loop has to run first. Its options may be left off, but not changed."""
    saved = _choose(given, checkpoints)
    if saved is None:
        return None
    change = saved.change
    if session.answerers.options.answers and checkpoints.holds(change.before):
        return None  # they may correct something, which only a replay can tell

    if not change.is_adopted or checkpoints.is_applied(change):
        # There is nothing to write. The checkpoint only saves running the same loop again.
        outdated = _why_outdated(saved, skill, given, session, accepts_old_cases=False)
        return saved if not outdated and checkpoints.holds(change.after) else None

    # With no options, the user accepts the verdict that they were shown, on the cases of that day.
    outdated = _why_outdated(saved, skill, given, session, accepts_old_cases=not given)
    if not outdated:
        return saved
    if given != saved.options:  # we store only their digests, so cannot run that loop ourselves
        raise UserError(
            f"nothing was applied, because {outdated} since the loop finished. "
            "Run it with its own options and --apply, which checks the rewrite again."
        )
    session.note(f"Running the loop again first, because {outdated} since it finished.")
    return None


def shown_change(given: Mapping[str, str], checkpoints: Checkpoints) -> Change | None:
    """The rewrite that this very loop showed the user. `--apply` accepts that one and no other."""
    for saved in checkpoints.finished:
        if saved.options == given and _is_ready(saved.change, checkpoints):
            return saved.change
    return None


def _is_ready(change: Change, checkpoints: Checkpoints) -> bool:
    return change.is_adopted and checkpoints.holds(change.before)


def _choose(given: Mapping[str, str], checkpoints: Checkpoints) -> Checkpoint | None:
    """The latest loop with these options, preferring one whose rewrite could be applied."""
    matching = [saved for saved in checkpoints.finished if given.items() <= saved.options.items()]
    if given:
        matching = [saved for saved in matching if saved.options == given] or matching
    ready = [saved for saved in matching if _is_ready(saved.change, checkpoints)]
    if not given and any(not saved.options for saved in ready[:-1]):
        # A bare --apply is how that earlier loop told the user to accept it.
        raise UserError(
            "several loops have a rewrite waiting. Add the options of the one that you mean or, "
            "for the one that had none, run it again and then --apply."
        )
    return (ready or matching)[-1] if matching else None


def _why_outdated(
    saved: Checkpoint,
    skill: Skill,
    given: Mapping[str, str],
    session: Session,
    accepts_old_cases: bool,
) -> str | None:
    folder = session.workspace.path
    inputs = [folder / name for name in saved.inputs]
    if saved.corrections != session.workspace.state.corrections:
        return "some answers were corrected"
    if saved.has_answerer_of(given) and saved.answerers not in (None, session.answerers.key):
        return "the adapter or its model changed"
    if not accepts_old_cases and list(saved.inputs.values()) != list(map(_digest_of, inputs)):
        return "its cases changed"
    if saved.surroundings is None:
        return "its neighbours may have changed" if "library" in given else None
    library = folder / saved.library if saved.library else None
    apart = [*inputs, *(skill.root / name for name in saved.change.before)]
    if saved.surroundings != surroundings(skill, saved.change.command, library, apart):
        return "a neighbouring skill changed" if library else "the skill's other files changed"
    return None


def _digest_of(path: Path) -> str | None:
    return load_file(path).digest if path.is_file() else None


def digests_of(paths: Iterable[Path], workspace: Path) -> dict[str, str]:
    return {relative_name(path, workspace): load_file(path).digest for path in paths}


def surroundings(
    skill: Skill, command: Command, library: Path | None, apart: Collection[Path]
) -> str:
    """A digest of what a verdict depends on, besides the files `apart`, which are checked singly.

    For a description that is its neighbours and their queries. For instructions it is the rest
    of the skill.
    """
    if command == "tune":
        return digest(
            [
                (other.listed_version, [_digest_of(other.root / name) for name in TRIGGERS.paths])
                for other in load_neighbours(library, skill)
            ]
        )
    left_out = {path.resolve() for path in apart}
    names = [name for name in list_contents(skill.root).files if not is_eval_file(name)]
    others = [name for name in names if (skill.root / name).resolve() not in left_out]
    return digest({name: _digest_of(skill.root / name) for name in others})
