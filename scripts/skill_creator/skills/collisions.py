"""Descriptions so alike that they compete for the same requests.

Likeness is the cosine of TF-IDF weights over words, and over pairs of characters in Chinese and
Japanese. Each description is compared only with the few that share its rarest terms, so the work
grows with the size of the library and not with its square.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from math import log, sqrt
from typing import NamedTuple

from ..common.text import UNSPACED

THRESHOLD = 0.45
LEADING_TERMS = 12
MOST_HOLDERS = 24  # of one term, that are looked at
CANDIDATES = 4
SMALL_LIBRARY = 20  # weights are smoothed as if there were this many more, unrelated skills
STOP_WORDS = frozenset(
    "a also an and any are as ask asks at be by can do for from how i if in into is it its "  # noqa: SIM905
    "mentions me my not of on or see should skill that the their them they this to trigger use "
    "used user users using wants what when whenever with you your 用户 使用 当用 时使 用于".split()
)
# A sentence that sends a request elsewhere sets two skills apart, though it uses the other's words.
BOUNDARY = r"\b(?:not for|do not use|don't use|for [^.]{1,120}, (?:see|use))\b[^.]*|不适用于[^。]*"

Weights = dict[str, float]


def terms(description: str) -> Counter[str]:
    text = re.sub(BOUNDARY, " ", description.casefold())
    found = re.findall(f"[^\\W_{UNSPACED}]{{2,}}", text) + re.findall(
        f"(?=([{UNSPACED}]{{2}}))", text
    )
    return Counter(_singular(term) for term in found if term not in STOP_WORDS)


def _singular(word: str) -> str:
    if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word[:-1]


def weigh(descriptions: Sequence[str]) -> list[Weights]:
    counted = [terms(description) for description in descriptions]
    holders = Counter(term for counts in counted for term in counts)
    rarity = {
        term: log((len(counted) + SMALL_LIBRARY) / (number + 1)) for term, number in holders.items()
    }
    weighed = []
    for counts in counted:
        raw = {term: (1 + log(times)) * rarity[term] for term, times in counts.items()}
        length = sqrt(sum(weight * weight for weight in raw.values()))
        weighed.append({term: weight / length for term, weight in raw.items()})
    return weighed


def likeness(one: Weights, other: Weights) -> float:
    return round(sum(one[term] * other[term] for term in sorted(one.keys() & other.keys())), 3)


def shared_terms(one: Weights, other: Weights) -> list[str]:
    return sorted(one.keys() & other.keys(), key=lambda term: (-one[term] * other[term], term))[:5]


class Rivals(NamedTuple):
    likeness: float
    first: int  # their places among the descriptions
    second: int
    shared: list[str]


def find_collisions(descriptions: Sequence[str]) -> list[Rivals]:
    """Each description with its closest rival, if that is close enough. The closest come first."""
    weights = weigh(descriptions)
    holders = defaultdict(list)
    for index, own in enumerate(weights):
        for term in own:
            holders[term].append(index)
    pairs = {}
    for index, own in enumerate(weights):
        candidates = _candidates(index, weights, holders)
        scores = {other: likeness(own, weights[other]) for other in sorted(candidates)}
        closest = max(scores, key=scores.__getitem__, default=None)
        if closest is not None and scores[closest] >= THRESHOLD:
            pairs[min(index, closest), max(index, closest)] = scores[closest]
    return [
        Rivals(pairs[one, other], one, other, shared_terms(weights[one], weights[other]))
        for one, other in sorted(pairs, key=lambda pair: (-pairs[pair], pair))
    ]


def _candidates(index: int, weights: Sequence[Weights], holders: dict[str, list[int]]) -> list[int]:
    """The few descriptions that share most of this one's weightiest terms."""
    own = weights[index]
    shared = (term for term in own if len(holders[term]) > 1)
    votes: dict[int, float] = defaultdict(float)
    for term in heapq.nlargest(LEADING_TERMS, shared, key=own.__getitem__):
        for other in holders[term][:MOST_HOLDERS]:
            votes[other] += own[term] * weights[other][term]
    votes.pop(index, None)
    return heapq.nlargest(CANDIDATES, votes, key=votes.__getitem__)


def nearest(description: str, others: Sequence[str]) -> list[int]:
    """The places of `others`, the most alike first."""
    own, *rest = weigh([description, *others])
    return sorted(range(len(rest)), key=lambda index: -likeness(own, rest[index]))
