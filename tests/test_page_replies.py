"""Whatever reply the worksheet page takes, the command takes with the same decision."""

import json
import random
import time

import pytest

from browsing import visiting
from making import QUERIES, make_skill, marked
from skill_creator.asking.kinds import read_answer
from skill_creator.asking.packs import read_reply, reply_for
from skill_creator.common.errors import Place, UserError
from skill_creator.common.rows import Row
from skill_creator.loops.preparing import _drafted_cases
from skill_creator.skills.evals import TRIGGERS
from skill_creator.triggers.sets import parse_queries

visit = pytest.fixture(visiting, name="visit")

LABELS = ["r1a2b3c", "r4d5e6f", "r777777"]
SKILLS = {"skill_name": "invoices", "skills": ["invoices", "Letters"]}
FORM = {
    "skill_name": "invoices",
    "name_skill": False,
    "questions": [
        {"text": "Adds up", "choices": ["yes", "no"]},
        {"text": "Is kind", "choices": ["yes", "no", "cannot tell"]},
    ],
}
TARGETS = {"rewrite": "description", "draft": "queries"}

READ_IN_PAGE = """([kind, replies, form, labels, skills]) => replies.map((reply) => {
  const rows = labels.map((label) => ({ ...form, label }));
  const read = attempt(() => {
    if (kind.endsWith("pack")) {
      return readDecisions(reply, { kind: kind.split(" ")[0], pack: skills, rows });
    }
    if (["trigger", "judge"].includes(kind)) return readDecisions(reply, { kind, rows });
    return [readWritten(reply, form, false)];
  });
  return (read.fault ? [read] : read).map((one) => {
    if (one.fault) return null;
    if (one.verdicts) return one.verdicts.map((verdict) => verdict.choice).join();
    return one.lacking === undefined ? (one.text ?? "taken") : "could not run";
  });
})"""

USUAL_WRAPPINGS = [
    "%s",
    "\n %s\n\n",
    "```json\n%s\n```",
    "Here is my answer:\n\n%s",
    "Sure.\n```\n%s\n```\nHope that helps.",
    "<think>Hmm, yes or no?</think>\n%s",
    '<thinking>{"triggered": false}</thinking>%s',
    "Perhaps not.</think>\n%s",
    "[THINK]so[/THINK]%s",
]
ODD_WRAPPINGS = [
    *("%s\nActually, no.", "%s\nWait", "%s 不", "%s\néno", "%s\nSorry: {a", "%s</think>"),
    *("<think>%s", "<think>%s</think>", "[think]%s[/think]", "a </think>, b %s", "`</think>` %s"),
    *("Use <think> tags. %s", "%s<think>a</think>", "```\n<think>\n```\n%s", "<thought>%s"),
    *("x\n<thinking>a</thinking>%s", 'See {"a": 1}. %s', '{"a": %s', "[%s]", "CANNOT: %s"),
    *("%s\nCANNOT: open it", "Cannot: x\n%s", "%s\nSKILL: loaded", "**SKILL:** not loaded\n%s"),
    '%s\n<my-steps>\n{"output": "x. CANNOT: y"}\n</my-steps>',
]
EVIDENCE = [
    "fine",
    "I cannot open the file",
    "a }] b",
    'a "b"\nc',
    "无法打开",
    "éI cannot see",
]
ODD_VALUES = [None, 1, 0, 2, 1.0, "", "**No**", "maybe", "是", "?", "Can't tell", ["yes"], {}, True]
ODD_KEYS = ["id", "Evidence", "text", "format_version", "check", "Triggered", "skill", "choice"]


def trigger_answer(chance):
    return {"triggered": chance.choice([True, False]), "evidence": chance.choice(EVIDENCE)}


def judge_answer(chance):
    choices = ["yes", "no", "Yes", "cannot tell"]
    verdicts = [
        {"check": check, "choice": chance.choice(choices), "evidence": chance.choice(EVIDENCE)}
        for check in chance.sample([1, 2], 2)
    ]
    return {"verdicts": verdicts}


def skill_answer(chance):
    skill = chance.choice(["invoices", "none", "letters", "`Invoices`", None, ["invoices"]])
    return {"skill": skill, "evidence": chance.choice(EVIDENCE)}


def pack_of(answer):
    def make(chance):
        answers = [{"id": label, **answer(chance)} for label in chance.sample(LABELS, 3)]
        return chance.choice([{"answers": answers}, answers])

    return make


def drafted_queries(chance):
    queries = [dict(query) for query in chance.sample(QUERIES, 2)]
    return chance.choice([queries, {"queries": queries}])


PAYLOADS = {
    "trigger": trigger_answer,
    "judge": judge_answer,
    "trigger pack": pack_of(skill_answer),
    "judge pack": pack_of(judge_answer),
    "task": lambda chance: chance.choice(["7", "SKILL: loaded\n7", "CANNOT: no shell"]),
    "rewrite": lambda chance: marked(chance.choice(["Totals bills.", "Two\n\nparts 发票"])),
    "draft": drafted_queries,
}
TYPED = {
    "trigger": ["yes", "**Yes**", "否。", "1. yes", "`false`", "No."],
    "judge": ["yes, no", "1. yes\n2. **No**", "2) yes 1) no", '["yes", false]', "CANNOT: no eyes"],
}


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from objects_in(part)


def as_reply(payload, chance):
    if isinstance(payload, str):
        return payload
    return json.dumps(payload, indent=chance.choice([None, 2]), ensure_ascii=chance.random() < 0.5)


def usual_reply(kind, chance):
    return chance.choice(USUAL_WRAPPINGS) % as_reply(PAYLOADS[kind](chance), chance)


def messy_reply(kind, chance):
    payload = PAYLOADS[kind](chance)
    objects = list(objects_in(payload))
    if objects and chance.random() < 0.5:
        spoilt = chance.choice(objects)
        spoilt[chance.choice([*spoilt, *spoilt, *ODD_KEYS])] = chance.choice(ODD_VALUES + LABELS)
    reply = as_reply(payload, chance)
    if kind in TYPED and chance.random() < 0.25:
        reply = chance.choice(TYPED[kind])
    cut = chance.randrange(len(reply)) + 1
    edits = [
        reply[:cut],
        reply[:cut] + reply[cut + 1 :],
        reply[:cut] + chance.choice(["\n", '"', "<think>", " </think> ", "`", ","]) + reply[cut:],
        f"{reply}\n{usual_reply(kind, chance)}",
        reply.replace('"evidence"', '"triggered": false, "choice": "no", "evidence"', 1),
        reply.replace("\\n", "\n"),
        f"{reply}\nFor {chance.choice(LABELS)[chance.randrange(2) :]}, take letters.",
        f"CANNOT: read them.\n{reply}",
        f"{usual_reply(kind, chance)}\nOops.\n{reply}",
    ]
    reply = chance.choice(edits + [reply] * 8)
    for _ in range(chance.randrange(3)):
        reply = chance.choice(USUAL_WRAPPINGS + ODD_WRAPPINGS) % reply
    return reply


def form_for(kind):
    return FORM | {"target": TARGETS.get(kind)}


def decision(kind, reply):
    name = "propose" if kind in TARGETS else kind
    answer = read_answer(Row(Place("reply"), {"reply": reply}), name, form_for(kind))
    if kind == "trigger":
        return "yes" if answer.triggered else "no"
    if kind == "judge":
        return ",".join(verdict.choice for verdict in answer.verdicts)
    if kind == "draft":
        parse_queries(_drafted_cases(answer.text, TRIGGERS))
    if kind == "rewrite":
        return answer.text
    return "could not run" if answer.error else "taken"


def read_by_command(kind, reply, place):
    name = kind.removesuffix(" pack")
    try:
        if name != kind:
            reply = reply_for(LABELS[place], read_reply(reply, LABELS), name, SKILLS)
        return decision(name, reply)
    except UserError as error:
        return error


@pytest.fixture
def read_by_page(cli, visit):
    cli("eval", make_skill(queries=QUERIES))
    page = visit(make_skill().with_name("invoices-workspace") / "worksheet.html")

    def read(kind, replies):
        return page.evaluate(READ_IN_PAGE, [kind, replies, form_for(kind), LABELS, SKILLS])

    return read


def test_the_page_takes_the_usual_replies_and_none_that_the_command_reads_otherwise(read_by_page):
    chance = random.Random(1)
    for kind in PAYLOADS:
        usual = [usual_reply(kind, chance) for _ in range(60)] + TYPED.get(kind, [])
        messy = [messy_reply(kind, chance) for _ in range(400)]
        readings = dict(zip(usual + messy, read_by_page(kind, usual + messy), strict=True))
        assert [reply for reply in usual if None in readings[reply]] == []
        assert 40 < sum(any(readings[reply]) for reply in messy) < 360, kind
        for reply, decisions in readings.items():
            for place, taken in enumerate(decisions):
                assert taken is None or taken == read_by_command(kind, reply, place), (kind, reply)


def test_a_long_reply_is_read_at_once(read_by_page):
    replies = [piece * 40_000 for piece in (" ", "\n", "`", '{"', "[{", "*", "<think>", "1. ")]
    for kind in ("trigger", "judge", "trigger pack", "rewrite"):
        started = time.monotonic()
        assert read_by_page(kind, replies) == [[None]] * len(replies)
        assert time.monotonic() - started < 5
