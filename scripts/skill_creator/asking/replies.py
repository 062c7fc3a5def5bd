"""Finding the payload in a model's raw reply. Nothing outside the payload is ever taken."""

import json
import re
from itertools import islice
from typing import Any, NamedTuple

from ..common.data import DECODER
from ..common.errors import UserError
from ..common.text import clip
from ..skills.secrets import without_secrets

REWRITE_TAG = "new-text"
MAX_OPENERS = 200  # places in a reply at which JSON is looked for

CODE = re.compile(r"(?ms)^ {0,3}```.*?(?:^ {0,3}```|\Z)|`[^`\n]{1,200}`")
_REASONING_TAG = re.compile(
    r"(?i)(?<!`)(?:<|\[(?=/?(?-i:THINK)\]))(/?)(think|thinking|thought|reasoning)[>\]](?!`)"
)
REWRITE_MARK = re.compile(rf"(?i)(?<!`)<(/?){REWRITE_TAG}>")
JSON_OPENER = re.compile(r'\{\s{0,200}"|\[\s{0,200}\{')
CANNOT = re.compile(
    r"(?m)(?:(?:^|[.!?。！？:;,—] ?)[ \t>#]{0,8}[*_`]{0,4}CANNOT[*_` ]{0,4}[:：]"
    r"|\A[\s>#*_`-]{0,12}(?:(?i:cannot)[*_` ]{0,4}[:：]|CANNOT[*_` ]{0,4}[-–—]))[*_`]{0,4}(.*)"
)
# Words after a decision that could be taking it back. Such a reply is asked for again.
SECOND_THOUGHTS = re.compile(
    r"(?i)\b(?:true|false|yes|no|not|tie|triggered|verdicts?|choice|output [ab]"
    r"|actually|wait|correct\w*|instead|rather|re(?:consider|flect|think|vis)\w*|scratch|ignore"
    r"|oops|hm+|change (?:the|that|it)|sorry|mistake\w*|second thoughts?|should be)\b"
    r"|\b(?:edit|update):|n['’]t\b|[{是否不]"
)
CHOICE_SEPARATOR = re.compile(
    r"(?i)[,;\n，；、]|(?<=[^\s\d#])(?<!check)(?<!question) (?=\d+[.):] )"
)
NUMBERED = re.compile(r"(?i)(?:check|question)? ?#?(\d{1,4})(?:[):：]|\.(?!\d)| -)(.+)")
DECORATION = " \t\r*_`\"'“”•-–.。!！"


class Unreadable(UserError):
    """A reply whose payload is missing or in doubt. The question is asked again."""


def without_reasoning(reply: str) -> str:
    """What follows the reasoning, whose opening tag some servers leave out."""
    tags = list(_REASONING_TAG.finditer(reply))
    leading = _leading_block(tags, reply)
    if len(tags) > len(leading):
        # After that, a tag in a block of code or in a sentence is being talked about.
        start = leading[-1].end() if leading else 0
        blanked = " " * start + CODE.sub(lambda code: " " * len(code[0]), reply[start:])
        tags = leading + _without_mentions(list(_REASONING_TAG.finditer(blanked)), reply)
    if not tags:
        return reply
    kept: list[str] = []
    position = 0
    is_reasoning = False
    for tag in tags:
        is_closing = bool(tag[1])
        if not is_closing and not is_reasoning:
            kept.append(reply[position : tag.start()])
        elif is_closing and not is_reasoning:
            kept.clear()  # it began with no opening tag
        position = tag.end()
        is_reasoning = not is_closing
    if is_reasoning:
        raise Unreadable("the reply ends in the middle of its reasoning.")
    answer = "".join([*kept, reply[position:]]).lstrip()
    if not answer:
        raise Unreadable("the reply holds only reasoning.")
    return answer


def _leading_block(tags: list[re.Match[str]], reply: str) -> list[re.Match[str]]:
    """The tags of reasoning that opens the reply, up to the one that closes it."""
    if not tags or reply[: tags[0].start()].strip():
        return []
    closing = next((place for place, tag in enumerate(tags) if tag[1]), len(tags))
    return tags[: closing + 1]


def _without_mentions(tags: list[re.Match[str]], reply: str) -> list[re.Match[str]]:
    """Without the tags that stand in a sentence like words, and those that close them."""
    kept = []
    is_in_mention = False
    is_reasoning = False
    for tag in tags:
        follows_a_word = bool(re.fullmatch(r"\S ", reply[max(0, tag.start() - 2) : tag.start()]))
        if not tag[1]:
            # In mid-reply, models think only in <think>. Other tags are part of what they wrote.
            is_content = follows_a_word or tag[2].lower() != "think"
            is_in_mention = is_content and not is_reasoning
            is_mention = is_in_mention
        else:
            goes_on = bool(re.match(r"[,.;:)]| [a-z]", reply[tag.end() : tag.end() + 2]))
            is_mention = is_in_mention or (follows_a_word and goes_on and not is_reasoning)
            is_in_mention = False
        if not is_mention:
            kept.append(tag)
            is_reasoning = not tag[1]
    return kept


def missing_tool(reply: str) -> str | None:
    """What the answerer says that it lacks, if it says `CANNOT:` as the prompts ask."""
    found = CANNOT.search(reply)
    return clip(without_secrets(found[1]), 200) if found else None


def rewrite_in(reply: str) -> str:
    """The text between the tags that the prompt asks for."""
    reply = _after_reasoning(reply)
    tags = list(REWRITE_MARK.finditer(reply))
    is_closing = [bool(tag[1]) for tag in tags]
    if not tags or is_closing != [False, True] * (len(tags) // 2):
        wanted = f"<{REWRITE_TAG}> and </{REWRITE_TAG}>"
        raise Unreadable(f"the new text does not stand between {wanted}.")
    pairs = zip(tags[::2], tags[1::2], strict=True)
    texts = {reply[start.end() : end.start()].strip("\r\n") for start, end in pairs}
    if len(texts) > 1:
        raise Unreadable(f"the reply holds {len(texts)} different texts.")
    text = texts.pop()
    if not text.strip():
        raise Unreadable("the new text is empty.")
    return text


def _after_reasoning(reply: str) -> str:
    """Reasoning may draft a rewrite, and a rewrite may hold the tags of reasoning as its text."""
    first = _REASONING_TAG.search(reply)
    if not first:
        return reply
    is_opening = not first[1]
    if is_opening and REWRITE_MARK.search(reply, 0, first.start()):
        return reply
    closing = next((tag for tag in _REASONING_TAG.finditer(reply) if tag[1]), None)
    return reply[closing.end() :] if closing else ""


class JsonValue(NamedTuple):
    value: Any
    start: int
    end: int


def json_values(reply: str) -> list[JsonValue]:
    """Each object, or list of objects, that stands whole in the text."""
    values = []
    end = 0
    for opener in islice(JSON_OPENER.finditer(reply), MAX_OPENERS):
        if opener.start() < end:
            continue
        try:
            value, end = DECODER.raw_decode(reply, opener.start())
        except json.JSONDecodeError as error:
            end = error.pos + 1
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"its JSON cannot be read: {error}.") from None
        else:
            values.append(JsonValue(value, opener.start(), end))
    return values


def refuse_second_thoughts(after: str) -> None:
    if SECOND_THOUGHTS.search(after):
        remark = clip(without_secrets(after).strip("` "), 60)
        raise Unreadable(f'the reply goes on after its answer: "{remark}"')


def bare(choice: str) -> str:
    """A choice without its emphasis, quotes or full stop."""
    return choice.strip(DECORATION)


def typed_choices(reply: str) -> list[dict[str, str]]:
    """Choices as a person types them: `yes, no` or `1. **Yes**`. Never a search within prose."""
    choices = []
    for part in filter(None, map(bare, CHOICE_SEPARATOR.split(reply))):
        numbered = NUMBERED.fullmatch(part.replace("*", ""))
        if numbered:
            choices.append({"check": numbered[1], "choice": numbered[2]})
        else:
            choices.append({"choice": part})
    return choices
