"""What a run produced, as a rule sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from ..common.errors import UserError
from ..common.files import MAX_DATA_BYTES
from ..common.snapshots import File, as_utf8, text_file
from ..skills.contents import refuse_secret_in
from ..skills.ignoring import is_credential_file
from ..skills.secrets import HIDDEN, without_secrets
from ..skills.walk import TOOL_FOLDERS

INPUT_FOLDER = "evals/files/"


class Outcome(NamedTuple):
    passed: bool | None  # None when nothing can decide it
    evidence: str


class NothingToTest(Exception):
    """The file that a rule is about is absent or is not text. Negating the rule changes nothing."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass(frozen=True)
class Output:
    reply: str
    files: Sequence[File] = ()
    loaded_skill: bool | None = None  # None unless the run said so

    def matching(self, glob: str) -> list[File]:
        """`*` stays within a name, but a glob such as `*.csv` is looked for at any depth."""
        anchored = glob if glob.startswith("*") else "/" + glob.lstrip("/")
        try:
            matches = GitIgnoreSpec.from_lines([anchored]).match_file
        except ValueError:  # not a glob, so it can only be a name
            return [file for file in self.files if file.name == glob]

        def is_meant(file: File) -> bool:
            names = {file.name, file.name.removeprefix(INPUT_FOLDER)}  # if it was edited in place
            return glob in names or any(map(matches, names))

        found = list(filter(is_meant, self.files))
        unseen = TOOL_FOLDERS.intersection(glob.split("/"))
        if unseen and not found:
            raise NothingToTest(Outcome(None, f"files in {min(unseen)} are not collected"))
        return found

    def texts(self, glob: str = "") -> list[str]:
        """The matching files' contents or, with no glob, the reply. Line ends are `\\n`."""
        texts = [self.reply]
        if glob:
            texts = [_text_of(file) for file in self.matching(glob)]
        if not texts:
            raise NothingToTest(Outcome(False, f"wrote no {glob}"))
        return [text.removeprefix("\ufeff").replace("\r\n", "\n") for text in texts]


def _text_of(file: File) -> str:
    text = file.text
    if text is None and file.path and file.path.stat().st_size <= MAX_DATA_BYTES:
        text = as_utf8(file.path.read_bytes())
    if text is None:
        raise NothingToTest(Outcome(None, f"{file.name} cannot be read as UTF-8 text"))
    return text


def shareable(files: Sequence[File], mark: str = HIDDEN) -> list[File]:
    """A run's files as a judge or a proposer may have them. A credential file keeps its name."""
    shared = []
    for file in files:
        if is_credential_file(file.name) or _holds_unshown_secret(file):
            shared.append(File(file.name, file.digest))
        elif file.text and (text := without_secrets(file.text, mark)) != file.text:
            shared.append(text_file(file.name, text))
        else:
            shared.append(file)
    return shared


def _holds_unshown_secret(file: File) -> bool:
    """Of a file that is too large to mask, or is not text."""
    if file.text is not None:
        return False
    try:
        refuse_secret_in(file)
    except UserError:
        return True
    return False
