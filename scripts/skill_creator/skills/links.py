"""The files that a skill's body sends its reader to."""

import re
from bisect import bisect
from collections.abc import Iterator
from urllib.parse import unquote

from .folders import Folder

SHELL_FENCES = ("", "bash", "sh", "shell", "console", "zsh", "powershell")
CONTEXT = 80  # characters on either side of a mention

_LINK = re.compile(r"\]\((?:<([^>\n]{1,300})>|([^\s()]{1,300}))(?: +\"[^\"\n]{0,300}\")?\)")
_MENTION = re.compile(  # it starts at the slash, so that one quick scan finds all three folders
    r"/(?:(?<=(scripts)/)|(?<=(references)/)|(?<=(assets)/))"
    r"[\w./-]{0,300}\.[A-Za-z][A-Za-z0-9]{0,7}(?![\w/*{<-]|\.\w|`?\]\()",
    re.ASCII,
)
_NOT_A_FILE = re.compile(
    r"^(?:[#/~]|\w[\w+.-]*:|www\.)|[*{}<>$\[\]|]|\.\.\.|path/to|\b(?:XXX|NAME|your)\b"
)
_ILLUSTRATION = r"e\.g\.|such as|(?:for|an) example|^\s*>"
_OTHER_OWNER = r"(?:'s|\bits)\s+`$"
_OTHER_ROOT = r"(?:repo|repository|project|plugin|toolkit)[\s-](?:root|level)|target repo"


def missing_files(body: str, folder: Folder) -> Iterator[tuple[int, str]]:
    """Each file that is named but absent, once, after the number of lines above its mention."""
    settled = set(folder.files)
    absent = sorted(mention for mention in _mentions(body) if mention[1] not in settled)
    fences = None
    line = 0
    counted_to = 0
    for at, target, is_link in absent:
        if target in settled or _NOT_A_FILE.search(target) or folder.exists(unquote(target)):
            settled.add(target)
            continue
        if fences is None:
            fences = _fences(body)
        index = bisect(fences, (at, ""))
        language = fences[index - 1][1] if index % 2 else None
        if not _is_sample(body, at, target, is_link, language):
            settled.add(target)
            line += body.count("\n", counted_to, at)
            counted_to = at
            yield line, target


def _is_sample(body: str, at: int, target: str, is_link: bool, language: str | None) -> bool:
    """Whether the text shows a path, or speaks of another's, without claiming to have it."""
    before = body[max(0, at - 300) : at]
    after = body[at : at + len(target) + CONTEXT]
    on_line = before.rpartition("\n")[2]
    if is_link:
        in_code = language is not None or on_line.count("`") % 2 == 1
        return in_code or on_line.lstrip().startswith(">") or not re.search(r"\.\w+$|/$", target)
    return language not in (None, *SHELL_FENCES) or bool(
        re.search(_ILLUSTRATION, on_line[-CONTEXT:])
        or re.search(_OTHER_OWNER, before[-CONTEXT:])
        or re.search(_OTHER_ROOT, before[-CONTEXT:] + after)
    )


def _mentions(body: str) -> Iterator[tuple[int, str, bool]]:
    for link in _LINK.finditer(body):
        target = (link[1] or link[2]).partition("#")[0].partition("?")[0].removeprefix("./")
        if target and "://" not in target:
            yield link.start(), target, True
    for mention in _MENTION.finditer(body):
        folder = mention[1] or mention[2] or mention[3]
        at = mention.start() - len(folder)
        if body[max(0, at - 3) : at].removesuffix("./")[-1:] in " \t\n`\"'*：，":
            yield at, folder + mention[0], False


def _fences(body: str) -> list[tuple[int, str]]:
    """Where fenced blocks open and close, in turn, with the language of each."""
    edges: list[tuple[int, str]] = []
    opener = ""
    for fence in re.finditer(r"\n[ \t]*(```+|~~~+)[ \t]*(\w*)", "\n" + body):
        if not opener or (fence[1].startswith(opener) and not fence[2]):
            opener = "" if opener else fence[1]
            edges.append((fence.start(), fence[2].lower()))
    return edges
