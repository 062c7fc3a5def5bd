"""Putting several requests to one context, and taking its reply apart again.

Each request stands under a label of its own, cut from its id. So an answer that is skipped moves
no other, and a reply to one pack answers nothing in another.
"""

import json
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

from ..common.data import Json
from ..common.snapshots import digest
from ..common.text import one_line
from .kinds import KINDS, PackRule
from .plan import Request
from .prompts import fill, tagged
from .replies import Unreadable, bare, json_values, refuse_second_thoughts, without_reasoning

LABEL_LENGTH = 7
MAX_CHARACTERS = 50_000  # of the requests in one pack


def label_of(request_id: str) -> str:
    return request_id[:LABEL_LENGTH]


def rule_of(kind: str) -> PackRule:
    rule = KINDS[kind].packs
    assert rule
    return rule


def packs_for(kind: str, rows: float) -> int:
    """How many it takes to hold so many short rows."""
    return ceil(rows / rule_of(kind).most_rows)


def into_packs(requests: Sequence[Request]) -> list[list[Request]]:
    """What each context is to get. A request that cannot be packed makes a list of one."""
    packs = []
    groups: dict[object, list[Request]] = {}
    for request in requests:
        if request.packing:
            groups.setdefault((request.kind, request.packing.group), []).append(request)
        else:
            packs.append([request])
    for group in groups.values():
        packs += _evenly(sorted(group, key=_place))
    return packs


def _item(request: Request) -> str:
    assert request.packing
    return request.packing.item


def _place(request: Request) -> int:
    """A shuffle that knows nothing of sides or labels. Every second asking is in reverse."""
    phase, repeat, _ = request.sample
    place = int(digest(phase, repeat // 2, _item(request)), 16)
    return -place if repeat % 2 else place


def _evenly(group: list[Request]) -> list[list[Request]]:
    most_rows = ceil(len(group) / packs_for(group[0].kind, len(group)))
    packs: list[list[Request]] = [[]]
    for request in group:
        pack = [*packs[-1], request]
        is_short = sum(len(_item(one)) for one in pack) <= MAX_CHARACTERS
        has_own_labels = len({label_of(one.id) for one in pack}) == len(pack)
        if len(pack) == 1 or (len(pack) <= most_rows and is_short and has_own_labels):
            packs[-1] = pack
        else:
            packs.append([request])
    return packs


def pack_prompt(pack: Sequence[Request]) -> str:
    first = pack[0]
    assert first.packing
    items = "".join(tagged(label_of(one.id), _item(one).strip()) for one in pack)
    return fill(f"{first.kind}-pack", shared=first.packing.shared, number=len(pack), items=items)


def answers_in(reply: str) -> dict[str, list[Json]]:
    """Each answer in a pack's reply, by its label. A label may have been answered twice."""
    reply = without_reasoning(reply)
    answers: dict[str, list[Json]] = {}
    end = 0
    for found in json_values(reply):
        for answer in _labelled(found.value):
            label = bare(one_line(str(answer["id"]))).strip("<>").lower()
            answers.setdefault(label, []).append(answer)
            end = found.end
    if not answers:
        raise Unreadable("the reply holds no `answers` as JSON, each with its `id`.")
    refuse_second_thoughts(reply[end:])
    return answers


def _labelled(value: Any) -> Iterator[Json]:
    """The answers may also stand in a bare list, or each by itself."""
    if isinstance(value, dict) and "id" not in value:
        value = value.get("answers")
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and "id" in item:
            yield item


def reply_for(request_id: str, answers: dict[str, list[Json]], kind: str, form: Json) -> str:
    """What a pack's reply says of one request, put as a reply to that request's own prompt."""
    own = answers.get(label_of(request_id))
    if not own:
        raise Unreadable("the reply leaves out some of the pack's ids.")
    return "\n".join(json.dumps(rule_of(kind).as_reply(answer, form)) for answer in own)
