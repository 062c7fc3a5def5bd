"""Only a reply's marked payload reaches a grade or a skill."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from making import (
    BILLS,
    BY_KEYWORD,
    DESCRIPTION,
    ECHO,
    PROPOSER,
    QUERIES,
    WEAK,
    calls,
    fill_sheet,
    make_skill,
    marked,
    rightly,
    sheet,
    write,
)
from skill_creator.asking.kinds import KINDS, read_answer
from skill_creator.common.errors import Place, UserError
from skill_creator.common.rows import Row
from skill_creator.library.rubric import QUESTIONS
from skill_creator.loops.rewrites import why_not_whole

FORM = {
    "questions": [{"text": text, "choices": ["yes", "no"]} for text in ("Adds up", "Is kind")],
    "target": "description",
    "skill_name": "invoices",
}
CHATTY = f"Here is the revised description:\n\n{DESCRIPTION}\n\nWant it shorter?"
AGAIN = "asked again"


def read(kind, reply, field="reply", **form):
    try:
        return read_answer(Row(Place("reply.txt"), {field: reply}), kind, FORM | form)
    except UserError:
        return None


@pytest.mark.parametrize(
    ("reply", "triggered"),
    [
        ('{"triggered": true, "evidence": "not a near miss"}', True),
        ('Yes or no?\n```json\n{"triggered": false}\n```\nHope that helps.', False),
        ('{"triggered": true, "evidence": "a"} {"Triggered": "yes", "evidence": "b"}', True),
        ('<think>{"triggered": true}</think>{"triggered": false}', False),
        ('Perhaps {"triggered": true}.</think>\n{"triggered": false}', False),
        ("**Yes**", True),
        ("否。", False),
        ("1. yes", True),
        ("`false`", False),
        ('{"triggered": true}\nCorrection: {"triggered": false}', AGAIN),
        ('{"triggered": true}\nSorry: {triggered: false', AGAIN),
        ('{"triggered": true}\nActually, I would leave it.', AGAIN),
        ('{"triggered": true, "triggered": false}', AGAIN),
        ('{"triggered": true or false}', AGAIN),
        ('{"triggered": null}', AGAIN),
        ("Yes, or rather no", AGAIN),
        ("<think>yes", AGAIN),
        ("...", AGAIN),
        ('{"triggered": "**"}', AGAIN),
    ],
)
def test_trigger_replies(reply, triggered):
    answer = read("trigger", reply)
    assert (answer.triggered if answer else AGAIN) == triggered


@pytest.mark.parametrize(
    ("reply", "choices"),
    [
        ("yes, no", "yes no"),
        ("**Yes**\n否。", "yes no"),
        ("1. yes\n2. **No**", "yes no"),
        ("2) yes 1) no", "no yes"),
        ("Check 2: yes; check 1: cannot tell", "cannot tell yes"),
        ('["yes", false]', "yes no"),
        ('{"verdicts": [{"check": 2, "choice": "no"}, {"check": 1, "choice": "yes"}]}', "yes no"),
        ('[{"id": "2", "choice": "no"}, {"id": "1", "choice": "yes"}]', "yes no"),
        ('[{"text": "is kind", "choice": "no"}, {"text": "Adds up", "choice": "yes"}]', "yes no"),
        ('{"verdicts": {"2": "no", "1": "yes"}}', "yes no"),
        ('[{"check": 1, "choice": "no"}, {"check": 1, "choice": "yes"}]', AGAIN),
        ('[{"check": 1, "choice": "no"}, {"check": 3, "choice": "yes"}]', AGAIN),
        ('[{"check": 2, "choice": "no"}, {"choice": "yes"}]', AGAIN),
        ('{"verdicts": [{"choice": "ye', AGAIN),
        ("NO, although YES would be near", AGAIN),
        ("yes", AGAIN),
        ("", AGAIN),
    ],
)
def test_judge_replies(reply, choices):
    answer = read("judge", reply)
    assert (" ".join(one.choice for one in answer.verdicts) if answer else AGAIN) == choices


def test_a_judge_that_saw_everything_may_say_that_it_cannot_see_a_thing():
    reply = '[{"choice": "no", "evidence": "I cannot see a total"}, "yes"]'
    assert read("judge", reply).verdicts[0].choice == "no"


@pytest.mark.parametrize("field", ["reply", "output"])
@pytest.mark.parametrize(
    ("reply", "output"),
    [
        ("Maybe 1240? No.</think>The total is 999.", "The total is 999."),
        ("<think>1240?</think>\n999", "999"),
        ("<thinking>1240?</thinking>9<think>1240!</think>99", "999"),
        ("Strip `</think>` from it.", "Strip `</think>` from it."),
        ("Like so:\n```\n<think>a</think>\n```", "Like so:\n```\n<think>a</think>\n```"),
        (
            "You cannot: it is due. What we CANNOT do is wait.",
            "You cannot: it is due. What we CANNOT do is wait.",
        ),
        ("<think>1240</think>Use:\n```\n<think>a</think>\n```", "Use:\n```\n<think>a</think>\n```"),
        ("[THINK]1240?[/THINK]999", "999"),
        ("<reasoning>1240?</reasoning>999", "999"),
        ("Maybe 1240? No. </think> The total is 999.", "The total is 999."),
        *(
            (text, text)
            for text in (
                "Reason inside <think></think> tags.",
                "Put your reasoning in <think> tags.",
                "Sorry! It ends with </think>, so split on that.",
                "An example:\n<thinking>2+2</thinking>\n<answer>4</answer>",
                "**CANNOT REPRODUCE** - works as designed.",
                "Viewer:\n- CAN: read\n- CANNOT: edit",
            )
        ),
        ([{"type": "thinking", "thinking": "1240?"}, {"type": "text", "text": "999"}], AGAIN),
        ("<think>1240", AGAIN),
        ("<think>1240</think>", AGAIN),
    ],
)
def test_reasoning_is_not_graded(reply, output, field):
    answer = read("task", reply, field)
    assert (answer.output if answer else AGAIN) == output


@pytest.mark.parametrize(
    "reply",
    [
        "CANNOT: no shell",
        "Cannot: no shell",
        "CANNOT - no shell",
        "**CANNOT**: no shell",
        "I am sorry. CANNOT: no shell",
        "Sorry.\n\n> `CANNOT:` no shell",
    ],
)
def test_a_run_that_could_not_be_done_is_unmeasured(reply):
    assert read("task", reply).error == "needs tools: no shell"


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (f"Here it is:\n{marked('New.')}\nWant it shorter?", "New."),
        (f"Inside `<new-text>` as asked: {marked('New.')} {marked('New.')}", "New."),
        (f"<think>{marked('Draft.')}</think>{marked('New.')}", "New."),
        (f"{marked('Draft.')}</think>{marked('New.')}", "New."),
        (marked("Reason in <think>tags</think>."), "Reason in <think>tags</think>."),
        (CHATTY, AGAIN),
        ("Here is the script:\n```sh\necho hi\n```", AGAIN),
        (marked("One.") + " Or: " + marked("Two."), AGAIN),
        ("<new-text>Cut sh", AGAIN),
        (marked(" "), AGAIN),
        (f"<think>{marked('Draft.')}", AGAIN),
    ],
)
def test_a_rewrite_is_what_stands_between_its_tags(reply, text):
    answer = read("propose", reply)
    assert (answer.text if answer else AGAIN) == text


@pytest.mark.parametrize(
    ("answer", "description"),
    [
        ({"reply": CHATTY}, WEAK),
        ({"text": CHATTY}, WEAK),
        ({"text": f"<description>{DESCRIPTION}</description>"}, WEAK),
        ({"reply": CHATTY.replace(DESCRIPTION, marked(DESCRIPTION))}, DESCRIPTION),
        ({"text": CHATTY.replace(DESCRIPTION, marked(DESCRIPTION))}, DESCRIPTION),
        ({"reply": marked(f'description: "{DESCRIPTION}"')}, DESCRIPTION),
        ({"text": f"description: |\n  {DESCRIPTION}"}, DESCRIPTION),
        ({"text": f"name: invoices\ndescription: {DESCRIPTION}"}, WEAK),
        ({"text": f"**Description:** {DESCRIPTION}"}, WEAK),
        ({"text": f"“{DESCRIPTION}”"}, WEAK),
        ({"text": f"{DESCRIPTION}\n(65 characters)"}, WEAK),
    ],
)
def test_no_chatter_is_written_into_a_skill(cli, write_adapter, answer, description):
    path = make_skill(description=WEAK, queries=QUERIES) / "SKILL.md"
    adapter = write_adapter(BY_KEYWORD + f"\n    def propose(request): return {answer!r}")
    cli("tune", "invoices", "--adapter", adapter, "--rounds", 1, "--apply")
    assert f"\ndescription: {description}\n---" in path.read_text()


@pytest.mark.parametrize(
    ("answer", "script"),
    [
        ({"reply": "Here you go:\n```sh\necho EUR\n```"}, "echo 7\n"),
        ({"text": "Here you go:\n```sh\necho EUR\n```"}, "echo 7\n"),
        ({"reply": "Here you go:\n" + marked("```sh\necho EUR\n```")}, "echo EUR\n"),
    ],
)
def test_no_markdown_is_written_into_a_script(cli, write_adapter, answer, script):
    path = write(make_skill(tasks=BILLS) / "go.sh", "echo 7\n")
    adapter = write_adapter(f"""
        def run_task(r): return {{"output": r["task"] + Path(r["skill_dir"], "go.sh").read_text()}}
        def propose(request): return {answer!r}
    """)
    cli("improve", "invoices", "--file", "go.sh", "--adapter", adapter, "--rounds", 1, "--apply")
    assert path.read_text() == script


def test_an_unreadable_reply_is_asked_again_and_kept(cli):
    make_skill(description=WEAK, queries=QUERIES)
    cli("tune", "invoices")
    fill_sheet(rightly)
    cli("tune", "invoices")
    rows = fill_sheet(lambda row: {"reply": CHATTY})
    ran = cli("tune", "invoices")
    assert (ran.status, "<new-text>" in ran.err) == (3, True)
    assert {row["id"] for row in sheet()} == {row["id"] for row in rows}
    assert any(
        "Want it shorter" in path.read_text() for path in Path("invoices-workspace/saved").iterdir()
    )
    fill_sheet(lambda row: {"reply": marked(DESCRIPTION)})
    assert "trigger rows" in cli("tune", "invoices").out


def test_an_adapters_unreadable_reply_is_asked_again(cli, write_adapter):
    make_skill(queries=QUERIES[:1])
    adapter = write_adapter("""
        def run_query_with_skill(query, name, description):
            is_first = not Path("calls.jsonl").exists()
            seen(query)
            return {"reply": "It depends." if is_first else "yes"}
    """)
    data = cli("eval", "invoices", "--adapter", adapter, "--runs", 1, "--json").data
    assert (data["summary"]["passed"], len(calls())) == (1, 2)


@pytest.mark.parametrize(
    "piece",
    [
        " ",
        "\n",
        "`",
        "{",
        '{"',
        "[{",
        "*",
        "<think>",
        "</think>",
        "```\n",
        "1. ",
        ". ",
        "CANNOT ",
        "SKILL:",
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_a_huge_reply_is_read_in_one_pass(kind, piece):
    """A reader that is quadratic in these would run for many minutes."""
    answer = read(kind, f"a{piece * 200_000}b", name_skill=False)
    assert answer is None or kind == "task"


PIECES = [
    *(
        '{"triggered": ',
        '{"verdicts": ',
        '{"choice": ',
        '{"check": ',
        "true",
        "null",
        '"yes"',
        "1e999",
        "2",
    ),
    *(
        "}",
        "[",
        "]",
        ", ",
        "\n",
        "```",
        "<think>",
        "</think>",
        "<new-text>",
        "</new-text>",
        "CANNOT:",
    ),
    *("1. ", "否", "\ud800", "SKILL: loaded", '{"format_version": 7, "triggered": 1}', "9" * 5000),
]


def test_any_reply_gives_an_answer_or_a_message():
    rng = random.Random(4)
    answered = 0
    for _ in range(3000):
        reply = "".join(rng.choices(PIECES, k=rng.randint(1, 9)))
        for kind in KINDS:
            with suppress(UserError):
                form = FORM | {"name_skill": rng.random() < 0.5}
                answer = read_answer(Row(Place("x"), {"reply": reply}), kind, form)
                answered += 1
                assert kind != "propose" or f"{answer.text}" in reply.partition("<new-text>")[2]
    assert answered > 1000


@pytest.mark.parametrize(
    ("evidence", "choice"),
    [
        ("It doesn't tell the user.", "no"),
        ("The reader cannot see the total, which is not shown.", "no"),
        ("The reply describes the document, but the total is not provided.", "no"),
        ("The grader cannot open the .docx", "cannot tell"),
        ("I wasn't able to open report.docx", "cannot tell"),
        ("I wasn't able to read it.", "cannot tell"),
        ("I couldn't open the PDF.", "cannot tell"),
        ("Unable to read it.", "cannot tell"),
        ("I don't have access to the contents of r.docx.", "cannot tell"),
        ("r.docx is binary and its contents were not provided.", "cannot tell"),
    ],
)
def test_only_a_judge_that_did_not_see_a_file_leaves_its_check_undecided(evidence, choice):
    questions = [{"text": "Warns", "choices": ["yes", "no", "cannot tell"]}]
    answer = read(
        "judge", [{"choice": "no", "evidence": evidence}], "verdicts", questions=questions
    )
    assert answer.verdicts[0].choice == choice


def test_a_verdict_that_repeats_its_check_is_matched_to_it():
    given = [{"criteria": "Is kind", "choice": "yes"}, {"criteria": "Adds up", "choice": "no"}]
    assert [one.choice for one in read("judge", given, "verdicts").verdicts] == ["no", "yes"]


@pytest.mark.parametrize("more", [{"reply": "It is 1240"}, {"files": {"a.csv": "1240"}}])
def test_no_part_of_a_tasks_answer_is_dropped(more):
    with pytest.raises(UserError):
        read_answer(Row(Place(""), {"output": "done", **more}), "task", FORM)


def test_a_run_that_says_it_failed_is_not_graded():
    row = Row(Place(""), {"output": "API Error: 529", "is_error": True})
    assert read_answer(row, "task", FORM).error == "API Error: 529"


@pytest.mark.parametrize(
    ("name", "text", "is_whole"),
    [
        ("a.md", "# A\nNew.\n[... rest of the file unchanged ...]", False),
        ("a.md", "# A\nNew.\n(Remaining sections as before)", False),
        ("a.md", "# A\nNew.\n*The rest is unchanged.*", False),
        ("a.py", "x = 2\n# ... existing code ...", False),
        ("a.md", "# A\n[No changes to this section]", False),
        ("a.md", "# A\n[...]", False),
        ("a.py", "# ... (previous code)", False),
        ("a.md", '{"a": 1}\nOther columns stay the same.', True),
        ("a.md", "- [x] Existing tests pass", True),
        ("a.py", 'print("Checking remaining files...")', True),
        ("a.md", "<file>\n# A\n</file>", False),
        ("a.md", "@@ -1 +1 @@\n+New.", False),
        ("a.md", "Here is the file:\n```markdown\n# A\n```", False),
        ("a.json", '{"a": 2,}', False),
        ("a.json", '{"a": 2}', True),
        ("a.md", "# A\nLeave the remaining rows unchanged when one fails to add up.", True),
        ("a.md", "# A\n- [ ] Check the remaining rows\n[Existing bills](b.md)", True),
    ],
)
def test_a_rewrite_must_be_the_whole_file(name, text, is_whole):
    assert (why_not_whole(name, text, '{"a": 1}') is None) == is_whole


def test_a_rewrite_that_drops_most_of_a_skill_is_not_adopted(cli, write_adapter):
    path = make_skill(body="Never pay a bill twice.\n" * 100, tasks=BILLS) / "SKILL.md"
    original = path.read_text()
    adapter = write_adapter(ECHO + PROPOSER % "request['current'][:200] + ' Say EUR.'")
    ran = cli("improve", "invoices", "--adapter", adapter, "--rounds", 1, "--apply")
    assert ("more than half" in ran.out, path.read_text()) == (True, original)


def test_a_rubrics_verdicts_may_name_their_dimensions():
    questions = [{"text": text, "choices": ["1", "9"]} for text in QUESTIONS.values()]
    given = [{"dimension": name, "choice": 9 if name == "workflow" else 1} for name in QUESTIONS]
    answer = read("judge", given[::-1], "verdicts", questions=questions)
    assert [one.choice for one in answer.verdicts] == list("91111")
