"""Putting several requests to one context, and taking its reply apart again.

Each request stands under a label of its own, cut from its id. So an answer that is skipped moves
no other, and a reply to one pack answers nothing in another.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence, Set
from math import ceil
from typing import Any, NamedTuple

from ..common.data import Json
from ..common.snapshots import digest
from ..common.text import clip, one_line
from .kinds import KINDS, PackRule
from .plan import Request
from .prompts import fill, tagged
from .replies import (
    Unreadable,
    bare,
    json_values,
    missing_tool,
    refuse_second_thoughts,
    without_reasoning,
)

LABEL_LENGTH = 7
MAX_CHARACTERS = 50_000  # of the requests in one pack
_BROKEN_ANSWER = re.compile(r'\{\s*"id"')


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
        packs += (sorted(pack, key=_place) for pack in _evenly(sorted(group, key=_place)))
    return packs


def sets_of(requests: Sequence[Request]) -> list[list[Request]]:
    """The requests that must stay together. Most are a set of one."""
    sets: dict[str, list[Request]] = {}
    for request in requests:
        together = request.packing.together if request.packing else ""
        sets.setdefault(together or request.id, []).append(request)
    return list(sets.values())


def _item(request: Request) -> str:
    assert request.packing
    return request.packing.item


def _place(request: Request) -> int:
    """A shuffle that knows nothing of sides or labels. Every second asking is in reverse."""
    phase, repeat, _ = request.sample
    place = int(digest(phase, repeat // 2, _item(request)), 16)
    return -place if repeat % 2 else place


def _evenly(group: list[Request]) -> list[list[Request]]:
    even_size = ceil(len(group) / packs_for(group[0].kind, len(group)))
    packs: list[list[Request]] = []
    alone = []
    for own in sets_of(group):
        if not _fits(own):
            alone += [[request] for request in own]
        elif packs and len(packs[-1]) < even_size and _fits(packs[-1] + own):
            packs[-1] += own
        else:
            packs.append(own)
    return packs + alone


def _fits(pack: Sequence[Request]) -> bool:
    is_short = sum(len(_item(one)) for one in pack) <= MAX_CHARACTERS
    has_own_labels = len({label_of(one.id) for one in pack}) == len(pack)
    return is_short and has_own_labels and len(pack) <= rule_of(pack[0].kind).most_rows


def pack_prompt(pack: Sequence[Request]) -> str:
    first = pack[0]
    assert first.packing
    items = "".join(tagged(label_of(one.id), _item(one).strip()) for one in pack)
    return fill(f"{first.kind}-pack", shared=first.packing.shared, number=len(pack), items=items)


class Reply(NamedTuple):
    answers: dict[str, list[Json]]  # by label, since one may be answered twice
    doubted: set[str]  # the labels that are named again later, in a remark or in broken JSON


def read_reply(reply: str, request_ids: Collection[str]) -> Reply:
    reply = without_reasoning(reply)
    labels = set(map(label_of, request_ids))
    read = Reply({}, set())

    def look_at(aside: str) -> None:
        refuse_second_thoughts(_BROKEN_ANSWER.split(aside)[0])
        # A label's first letter is easily dropped.
        read.doubted.update(label for label in read.answers if label[1:] in aside.lower())

    end = 0
    for found in json_values(reply):
        own = list(_labelled(found.value))
        if not own:
            continue
        if read.answers:
            look_at(reply[end : found.start])
        elif missing_tool(reply[: found.start]) is not None:
            raise Unreadable("the reply begins by saying that it cannot answer.")
        if isinstance(found.value, dict) and "id" not in found.value and len(found.value) > 1:
            beside = json.dumps(found.value | {"answers": None}).lower()
            read.doubted.update(label for label in labels if label[1:] in beside)
        for answer in own:
            label = bare(one_line(str(answer["id"]))).strip("<>").lower()
            read.answers.setdefault(label, []).append(answer)
        end = found.end
    if not read.answers and '"id"' in reply:
        raise Unreadable("the reply's JSON is broken or cut off.")
    if not read.answers:
        raise Unreadable("the reply holds no `answers` as JSON, each with its `id`.")
    look_at(reply[end:])
    _refuse_strange_ids(read.answers.keys(), labels)
    return read


def _refuse_strange_ids(given: Set[str], asked: Set[str]) -> None:
    """A mistyped id leaves its row out, which is asked again. Any other could be a correction."""
    if given.isdisjoint(asked):
        raise Unreadable("this is the reply to another pack.")
    strange = sorted(given - asked)
    if len(strange) > len(asked - given):
        raise Unreadable(f'the reply answers "{clip(strange[0], 20)}", which is not in this pack.')


def _labelled(value: Any) -> Iterator[Json]:
    """The answers may also stand in a bare list, or each by itself."""
    if isinstance(value, dict) and "id" not in value:
        value = value.get("answers")
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and "id" in item:
            yield item


def reply_for(request_id: str, reply: Reply, kind: str, form: Json) -> str:
    """What a pack's reply says of one request, put as a reply to that request's own prompt."""
    label = label_of(request_id)
    if label in reply.doubted:
        raise Unreadable("the reply names an id again outside its answers, or in broken JSON.")
    if label not in reply.answers:
        raise Unreadable("the reply leaves out some of the pack's ids, or their JSON is broken.")
    own = reply.answers[label]
    return "\n".join(json.dumps(rule_of(kind).as_reply(answer, form)) for answer in own)
