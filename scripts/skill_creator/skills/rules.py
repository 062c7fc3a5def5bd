"""Every validation rule: how grave it is, why it exists and how to fix it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..common.errors import UserError
from ..common.text import one_line

MAX_NAME = 64
MAX_DESCRIPTION = 1024
MAX_COMPATIBILITY = 500
MAX_BODY_LINES = 500
MAX_SKILL_BYTES = 2**20
SPEC_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")


Severity = Literal["error", "warning"]


class Rule(NamedTuple):
    severity: Severity
    why: str
    remedy: str
    fixable: bool = False


def _error(why: str, remedy: str, fixable: bool = False) -> Rule:
    return Rule("error", why, remedy, fixable)


def _warning(why: str, remedy: str) -> Rule:
    return Rule("warning", why, remedy)


RULES = {
    "file-name": _error(
        "Every runtime skips a skill whose file has another name.",
        "Rename it to SKILL.md.",
        fixable=True,
    ),
    "unreadable": _error(
        "A file that is not UTF-8 text cannot be loaded.", "Make it a readable UTF-8 file."
    ),
    "too-large": _error(
        "Input past these limits could exhaust memory.", "Move the bulk into other files."
    ),
    "byte-order-mark": _error(
        "Some runtimes skip the skill.", "Save it as UTF-8 without the mark.", fixable=True
    ),
    "leading-blank": _error(
        "Most runtimes skip the skill.", "Make `---` the first line.", fixable=True
    ),
    "no-frontmatter": _error(
        "A skill is listed by its frontmatter.",
        "Start with `---`, `name:`, `description:` and `---` lines.",
    ),
    "unclosed-frontmatter": _error(
        "The frontmatter has no end.", "Add a `---` line after the last key."
    ),
    "closing-line": _error(
        "Runtimes disagree on where the body starts.", "Leave `---` alone on its line."
    ),
    "yaml-syntax": _error(
        "Runtimes skip what they cannot parse.", "Check the quotes and the indentation."
    ),
    "needs-quotes": _error(
        "It is not YAML, and some runtimes skip it silently.",
        "Put the value in quotes.",
        fixable=True,
    ),
    "description-cut": _error(
        "YAML reads ` #` as the start of a comment.", "Put the description in quotes.", fixable=True
    ),
    "duplicate-key": _error(
        "Parsers reject the file or keep one of the values.", "Keep one of them."
    ),
    "missing-field": _error(
        "Runtimes skip a skill with no name or description.", "Add it to the frontmatter."
    ),
    "not-text": _error("Runtimes expect text here.", "Write it as text, in quotes."),
    "name-format": _error(
        "The specification limits names.",
        f"Use up to {MAX_NAME} lower-case letters, digits and single inner hyphens.",
    ),
    "description-length": _error(
        "The specification limits descriptions, and runtimes cut longer ones.",
        "Keep what and when; move the rest into the body.",
    ),
    "bad-archive": _error(
        "The archive is unsafe to unpack or is not a skill.", "Build it again with `package`."
    ),
    "bad-file": _error(
        "An eval or result file that you asked about cannot be used.", "Do as the message says."
    ),
    "description-placeholder": _warning(
        "An agent chooses by the description alone.", "Say what it does and when."
    ),
    "description-short": _warning(
        "An agent chooses by the description alone.", "Say what it does and when."
    ),
    "description-when": _warning(
        "Agents miss skills that do not say when they apply.",
        'Add a sentence such as "Use when ...".',
    ),
    "missing-file": _warning(
        "The agent is sent to a file that is not there.", "Add the file or correct the path."
    ),
    "outside-link": _warning(
        "A skill is installed without the files around it.", "Copy the file in, or use a URL."
    ),
    "script-syntax": _warning("The script fails as soon as it is run.", "Correct the script."),
    "duplicate-name": _warning("A runtime may load only one of them.", "Rename or remove one."),
    "nested-skill": _warning(
        "Some runtimes load it as another skill.", "Rename it, or move it out of this skill."
    ),
    "empty-body": _warning(
        "The agent loads the skill and learns nothing.", "Write the instructions."
    ),
    "eval-file": _warning(
        "The skill cannot be measured with this file.", "Do as the message says."
    ),
    "name-folder": _warning(
        "The specification wants them equal, and uploads check it.", "Rename one of them."
    ),
    "long-body": _warning("The whole body is read on every use.", "Move detail into references/."),
    "description-brackets": _warning(
        "Hosted runtimes are reported to refuse the upload.", "Use words instead."
    ),
    "field-value": _warning(
        "Strict readers of the specification refuse it.", "Write it as short text."
    ),
    "unknown-key": _warning(
        "Other runtimes ignore it, and hosted ones are reported to refuse the upload.",
        "Move it under `metadata`, unless your runtime reads it.",
    ),
}


def given_description(text: str, label: str) -> str:
    """A description from the command line, on one line and within the limit."""
    description = one_line(text)
    if not 0 < len(description) <= MAX_DESCRIPTION:
        size = f"{len(description):,} characters"
        raise UserError(f"{label} has {size}; it must have 1 to {MAX_DESCRIPTION:,}.")
    return description


def is_valid_name(name: str) -> bool:
    words = name.split("-")
    return len(name) <= MAX_NAME and name == name.lower() and all(word.isalnum() for word in words)


@dataclass(frozen=True, kw_only=True)
class Finding:
    path: str
    line: int
    rule: str
    severity: Severity
    message: str
    remedy: str
    fixable: bool

    def __str__(self) -> str:
        where = f"{self.path}:{self.line}"
        advice = f"{self.sentence} {self.remedy}".strip()
        return f"{where}: {self.severity}: {advice} [{self.rule}]"

    @property
    def sentence(self) -> str:
        return self.message if self.message.endswith("?") else f"{self.message}."


class Problem(NamedTuple):
    """A broken rule, before it is known which file it is in."""

    rule: str
    line: int
    message: str
    is_ambiguous: bool = False  # there is more than one way to fix it

    @property
    def is_fixable(self) -> bool:
        return RULES[self.rule].fixable and not self.is_ambiguous

    def found_in(self, path: str) -> Finding:
        return Finding(
            path=path,
            line=self.line,
            rule=self.rule,
            severity=RULES[self.rule].severity,
            message=self.message.rstrip("."),
            remedy=RULES[self.rule].remedy,
            fixable=self.is_fixable,
        )
