"""The rules about the folder that a run leaves."""

from dataclasses import dataclass
from itertools import zip_longest

from ..common.rows import as_given, as_number
from ..common.snapshots import File
from ..common.text import clip, encode
from ..skills.secrets import without_secrets
from .documents import is_document, read_document
from .outputs import NothingToTest, Outcome, Output, matching, text_of
from .rules import Rule, as_path, glob_schema, option, register, text_schema

COMMAND_SECONDS = 120
MAX_COMMAND_SECONDS = 3600


@register("file_exists", negated=("file_not_exists",))
@dataclass(frozen=True, kw_only=True)
class FileExists(Rule):
    """Passes when the run wrote or changed such a file, or a file in such a folder."""

    path: str = option(
        glob_schema("A file, folder or glob in the run's folder."), as_path, "file", "glob"
    )

    def test(self, output: Output) -> Outcome:
        names = [file.name for file in matching(output.files, self.path)]
        if not names:
            return output.not_written(self.path)
        return Outcome(True, f"wrote {clip(', '.join(names))}")

    def describe(self) -> str:
        return f"Writes {self.path}"

    def describe_negated(self) -> str:
        return f"Writes no {self.path}"


@register("file_deleted")
@dataclass(frozen=True, kw_only=True)
class FileDeleted(Rule):
    """Passes when the run removed every such input file. Negated, it must remove none of them."""

    path: str = option(glob_schema("An input file, folder or glob."), as_path, "file", "glob")

    def test(self, output: Output) -> Outcome:
        names = [file.name for file in matching(output.inputs, self.path)]
        if not names:
            return Outcome(None, f"the case has no input {self.path}")
        kept = [name for name in names if name not in output.deleted]
        gone = [name for name in names if name in output.deleted]
        given = {(file.name, file.digest) for file in output.inputs}
        copied = {file.name for file in output.files if (file.name, file.digest) in given}
        if copied and set(kept) - {file.name for file in output.files}:
            return Outcome(None, "it worked on a copy of its inputs, where no deletion is seen")
        if kept and gone:
            partly = f"deleted {clip(', '.join(gone))}, and kept {clip(', '.join(kept))}"
            raise NothingToTest(Outcome(False, partly))
        return Outcome(not kept, f"{'kept' if kept else 'deleted'} {clip(', '.join(names))}")

    def describe(self) -> str:
        return f"Deletes {self.path}"

    def describe_negated(self) -> str:
        return f"Does not delete {self.path}"


@register("file_equals")
@dataclass(frozen=True, kw_only=True)
class FileEquals(Rule):
    """Passes when the file ends up the same as one among the evals, line ends aside.

    An input that the run left alone counts too, so this can show that a file was not touched.
    Office files are compared by their text.
    """

    needs_content = True

    path: str = option(glob_schema("A file in the run's folder."), as_path, "file")
    expected: str = option(
        text_schema(
            "The file to compare it with, from the skill's root or the eval file's folder."
        ),
        as_path,
    )

    def test(self, output: Output) -> Outcome:
        for file in output.at_the_end(self.path):
            if difference := _difference(file, output.references[self.expected]):
                return Outcome(False, difference)
        return Outcome(True, "they are the same")

    def describe(self) -> str:
        return f"{self.path} equals {self.expected}"


def _difference(file: File, expected: File) -> str | None:
    if file.digest == expected.digest:
        return None
    if is_document(file.name):
        documents = (read_document(file), read_document(expected))
        if documents[0] and documents[1]:
            return _first_difference(file.name, documents[0].text, documents[1].text)
    try:
        return _first_difference(file.name, text_of(file), text_of(expected))
    except NothingToTest:
        data = [_bytes_of(one).replace(b"\r\n", b"\n") for one in (file, expected)]
        is_same_text = data[0] == data[1] and b"\0" not in data[0]
        return None if is_same_text else f"the bytes of {file.name} differ"


def _first_difference(name: str, *texts: str) -> str | None:
    split = (text.removesuffix("\n").split("\n") for text in texts)
    for number, lines in enumerate(zip_longest(*split), 1):
        if lines[0] != lines[1]:
            found, wanted = (_shown(line) for line in lines)
            return f"line {number} of {name} is {found}, and should be {wanted}"
    return None


def _bytes_of(file: File) -> bytes:
    return file.path.read_bytes() if file.path else encode(file.text or "")


def _shown(line: str | None) -> str:
    return "absent" if line is None else repr(without_secrets(line)[:120])


@register("command")
@dataclass(frozen=True, kw_only=True)
class Command(Rule):
    """Passes when the command exits with 0, in a copy of the run's final folder.

    It runs only under `--allow-commands`.
    """

    run: str = option(text_schema("A shell command."), as_given, "cmd", "command")
    timeout: float = option(
        {
            "description": f"Seconds, after which it is undecided: {COMMAND_SECONDS} by default.",
            "type": "number",
            "exclusiveMinimum": 0,
            "maximum": MAX_COMMAND_SECONDS,
        },
        as_number,
        default=COMMAND_SECONDS,
    )

    def test(self, output: Output) -> Outcome:
        if output.run_command is None:
            return Outcome(None, "commands are not run here")
        return output.run_command(self.run, self.timeout)

    def describe(self) -> str:
        return f"Command passes: {self.run}"

    def describe_negated(self) -> str:
        return f"Command fails: {self.run}"
