import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from making import (
    ADD_EUR,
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
    read,
    write,
)
from simulated import answer, loop_for, play
from skill_creator.loops.search import IMPROVE, IMPROVE_BY_HAND, TUNE, TUNE_BY_HAND
from worlds import TaskWorld, TriggerWorld

SKILL = Path("invoices/SKILL.md")


def proposals():
    return [call for call in calls() if call.get("kind") == "propose"]


@pytest.fixture
def tuner(write_adapter):
    make_skill(description=WEAK, queries=QUERIES)
    return (
        "tune",
        "invoices",
        "--adapter",
        write_adapter(BY_KEYWORD + PROPOSER % repr(DESCRIPTION)),
        "--label",
        "m",
    )


@pytest.mark.parametrize("budget", [TUNE, TUNE_BY_HAND, IMPROVE, IMPROVE_BY_HAND])
def test_a_rewrite_that_changes_nothing_is_seldom_adopted(budget):
    def world(seed):
        if budget in (TUNE, TUNE_BY_HAND):
            return TriggerWorld(seed, 10, 1, shift=(0, 0), scatter=0, overfit=0, sharpness=0.1)
        return TaskWorld(seed, 3, 1, helpful=0, harmful=0)

    assert sum(play(world(seed), budget).version != 0 for seed in range(100)) <= 5


@pytest.mark.parametrize(("world", "budget"), [(TriggerWorld(1), TUNE), (TaskWorld(1), IMPROVE)])
def test_the_proposer_never_sees_a_held_out_case_and_the_ceiling_holds(world, budget):
    loop, asked = loop_for(world, budget), {}
    plan, answers = loop.run(), None
    with pytest.raises(StopIteration):
        while True:
            batch = plan.send(answers)
            answers = [
                asked.setdefault(request.id, (request, answer(world, request)))[1]
                for request in batch
            ]
    seen = " ".join(
        r.prompt + json.dumps(r.fields) for r, _ in asked.values() if r.kind == "propose"
    )
    words = seen.replace('"', " ").replace("\n", " ")
    assert any(f"{loop.prompts[case]} " in words for case in loop.train)
    assert loop.held_out
    assert not any(f"{loop.prompts[case]} " in words for case in loop.held_out)
    assert len(asked) <= sum(loop.most_calls().values())


def test_tune_waits_at_a_checkpoint_then_applies_and_undoes(cli, tuner):
    original = write(SKILL, SKILL.read_bytes().replace(b"\n", b"\r\n")).read_bytes()
    data = cli(*tuner, "--json").data
    assert (data["adopted"], data["before"], data["after"], data["held_out_cases"]) == (
        True,
        0.5,
        1,
        4,
    )
    assert (sum(data["calls"].values()), SKILL.read_bytes()) == (len(calls()), original)
    assert read("invoices-workspace/history.json")["current_best"] == "v1"
    for _ in range(2):
        assert cli("tune", "invoices", "--apply").status == 0
        assert SKILL.read_bytes() == original.replace(WEAK.encode(), DESCRIPTION.encode())
    assert (cli("tune", "invoices", "--undo").status, SKILL.read_bytes()) == (0, original)
    assert cli(*tuner, "--json").data | {"answered_by": None} == data | {"answered_by": None}
    assert sum(data["calls"].values()) == len(calls())


def test_apply_and_undo_refuse_a_file_that_was_edited_meanwhile(cli, tuner):
    original = SKILL.read_text()
    cli(*tuner)
    write(SKILL, original + "Mine.\n")
    assert (cli(*tuner, "--apply").status, SKILL.read_text()) == (2, original + "Mine.\n")
    write(SKILL, original)
    cli(*tuner, "--apply")
    edited = write(SKILL, SKILL.read_text() + "Mine.\n").read_text()
    assert (cli("tune", "invoices", "--undo").status, SKILL.read_text()) == (2, edited)


def test_apply_never_takes_another_loops_checkpoint(cli, tuner):
    cli(*tuner)
    data = cli(*tuner, "--candidate", write("mine.txt", "Still weak."), "--apply", "--json").data
    assert (data["adopted"], data["earlier_loops"], data["calls"]["propose"]) == (False, 1, 0)
    assert WEAK in SKILL.read_text()


def test_a_loop_resumes_from_any_point_to_the_same_result(cli, tuner):
    expected = cli(*tuner, "--json").data
    log = Path("invoices-workspace/answers.jsonl")
    whole = log.read_bytes()
    for size in random.Random(6).sample(range(len(whole)), 4):
        log.write_bytes(whole[:size])
        data = cli(*tuner, "--json").data
        assert [data[key] for key in ("adopted", "diff", "calls")] == [
            expected[key] for key in ("adopted", "diff", "calls")
        ]


def test_tune_stops_early_when_nothing_fails(cli, tuner):
    make_skill()
    ran = cli(*tuner, "--json")
    assert (ran.status, ran.data["verdict"], proposals()) == (0, "nothing-fails", [])


@pytest.mark.parametrize(("text", "said"), [("x " * 600, "1,024"), ("Use for: ", "quotes")])
def test_tune_refuses_long_and_quoting_rewrites_without_a_run(cli, write_adapter, text, said):
    make_skill(description=WEAK, queries=QUERIES)
    source = BY_KEYWORD + PROPOSER % (repr(text) + " + request['failures'][0]['query']")
    steps = cli(
        "tune", "invoices", "--adapter", write_adapter(source), "--rounds", 1, "--json"
    ).data["iterations"]
    assert all(step["outcome"] == "refused" and said in step["reason"] for step in steps[1:])
    assert {call["description"] for call in calls() if "description" in call} == {WEAK}


def test_a_rewrite_that_takes_a_neighbours_queries_is_not_a_gain(cli, tuner):
    make_skill(
        "billing",
        "Sends bills.",
        queries=[{"query": "send invoice to Acme", "should_trigger": True}],
    )
    data = cli(*tuner, "--library", ".", "--json").data
    assert (data["adopted"], data["verdict"], data["stolen"]) == (
        False,
        "steals",
        ["send invoice to Acme"],
    )


@pytest.mark.parametrize("queries", [QUERIES[:5], QUERIES[4:7]])
def test_tune_refuses_a_set_that_it_cannot_split(cli, queries):
    make_skill(queries=queries)
    ran = cli("tune", "invoices")
    assert ran.status == 2
    assert "at least 2" in ran.err


def test_a_failing_proposer_is_not_reported_as_no_gain(cli, write_adapter):
    make_skill(description=WEAK, queries=QUERIES)
    ran = cli(
        "tune",
        "invoices",
        "--adapter",
        write_adapter(BY_KEYWORD + PROPOSER % "1 / 0"),
        "--rounds",
        1,
        "--json",
    )
    assert (ran.status, ran.data["verdict"]) == (2, "unmeasured")


@pytest.mark.parametrize(("method", "bound"), [("opinion", 0.05), ("self-assessed", None)])
def test_tune_by_worksheet_drafts_queries_and_pauses_for_review(cli, method, bound):
    make_skill(description=WEAK)

    def reply(row):
        if row["kind"] == "propose":
            is_draft = row["target"] == "queries"
            return {"reply": json.dumps(QUERIES) if is_draft else marked(DESCRIPTION)}
        return {"triggered": "invoice" in row["query"] and "invoice" in row["skill_description"]}

    pauses = []
    while (ran := cli("tune", "invoices", "--method", method, "--json")).status == 3:
        pauses.append(ran.data["paused"])
        fill_sheet(reply)
        assert len(pauses) <= 12
    assert pauses[:3] == ["answers", "review", "answers"]
    assert (ran.data["adopted"], ran.data["false_adoption_bound"]) == (True, bound)
    assert not Path("invoices/evals").exists()


@pytest.mark.parametrize(
    "tasks", [BILLS, BILLS[:2], [{"prompt": task["prompt"]} for task in BILLS]]
)
def test_improve_adopts_a_plain_gain_and_writes_it_as_a_patch(cli, write_adapter, tasks):
    make_skill(tasks=tasks)
    shutil.copytree("invoices", "copy")
    ran = cli(
        "improve", "invoices", "--adapter", write_adapter(ECHO + PROPOSER % ADD_EUR), "--apply"
    )
    assert SKILL.read_text().endswith("Add up the lines.\nSay EUR.\n")
    assert ("nothing was held out" in ran.out) == (len(tasks) == 2)
    assert "Add up the lines" in proposals()[0]["failures"][0]["output"]
    subprocess.run(
        ["git", "apply", "../invoices-workspace/patches/improve-01.patch"], cwd="copy", check=True
    )
    assert Path("copy/SKILL.md").read_text() == SKILL.read_text()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (".replace('name: invoices', 'name: other')", "name"),
        (".replace('---', '', 1)", "validate"),
        (" + 'Run `scripts/convert.py`.'", "does not exist"),
        (" + request['failures'][0]['task']", "pastes"),
        (" + 'EUR ' * 300", "limit"),
        (".replace('Reads', 'EUR')", "same"),
    ],
)
def test_improve_refuses_before_spending_a_run(cli, write_adapter, change, said):
    original = (make_skill(tasks=BILLS) / "SKILL.md").read_text()
    adapter = write_adapter(ECHO + PROPOSER % f"request['current']{change}")
    data = cli("improve", "invoices", "--adapter", adapter, "--rounds", 1, "--json").data
    assert said in data["iterations"][1]["reason"]
    assert {call["skill_text"] for call in calls() if call["kind"] == "task"} == {original}


def test_improve_can_rewrite_another_file(cli, write_adapter):
    make_skill(tasks=BILLS)
    guide = write("invoices/references/guide.md", "Guess.\n")
    source = """
    def run_task(request):
        return {"output": Path(request["skill_dir"], "references/guide.md").read_text()}
    """
    cli(
        "improve",
        "invoices",
        "--adapter",
        write_adapter(source + PROPOSER % ADD_EUR),
        "--file",
        "references/guide.md",
        "--apply",
    )
    assert guide.read_text() == "Guess.\nSay EUR.\n"


@pytest.mark.parametrize("place", [{"case": "3"}, {"prompt": "add up bill 2"}])
def test_feedback_is_aimed_at_and_measured(cli, write_adapter, place):
    make_skill(
        tasks=[{**task, "expectations": [{"rule": "word_count", "min": 1}]} for task in BILLS]
    )
    words = ("improve", "invoices", "--adapter", write_adapter(ECHO + PROPOSER % ADD_EUR), "--json")
    assert cli(*words).data["verdict"] == "nothing-fails"
    write("feedback.json", {"reviews": [{**place, "feedback": "Name the currency"}]})
    assert cli(*words, "--feedback", "feedback.json").data["adopted"]
    assert "Name the currency" in proposals()[0]["prompt"]


def test_a_library_is_improved_weakest_first_past_a_broken_skill(cli, write_adapter):
    make_skill("lib/sound", tasks=BILLS)
    make_skill("lib/terse", "Adds.", tasks=BILLS)
    make_skill("lib/broken", "a: b", tasks=BILLS)
    words = ("improve", "lib", "--adapter", write_adapter(ECHO + PROPOSER % ADD_EUR), "--json")
    data = cli(*words).data
    assert [(row["skill_name"], row["adopted"]) for row in data] == [
        ("terse", True),
        ("sound", True),
        ("broken", False),
    ]
    assert data[0]["batch_size"] == 2
    assert "weakest here. Workflow" in proposals()[0]["prompt"]
    spent = len(calls())
    assert cli("improve", "lib/terse", "--apply").status == 0
    assert ["EUR" in Path(f"lib/{name}/SKILL.md").read_text() for name in ("terse", "sound")] == [
        True,
        False,
    ]
    assert [row.get("applied") for row in cli(*words, "--apply").data] == [True, True, None]
    assert len(calls()) == spent


def test_a_second_candidate_meets_fresh_runs_of_the_original(cli, tuner):
    for text in ("Still weak.", "Weak as well."):
        cli(*tuner, "--candidate", write("mine.txt", text))
    assert sum(call["description"] == WEAK for call in calls()) == 2 * len(QUERIES)


def test_cases_that_share_a_prompt_do_not_share_a_run(cli, write_adapter):
    candidate = write(
        "mine.md", (make_skill(tasks=[BILLS[0]] * 8) / "SKILL.md").read_text() + "Say nothing.\n"
    )
    data = cli(
        "improve", "invoices", "--adapter", write_adapter(ECHO), "--candidate", candidate, "--json"
    ).data
    assert data["calls"]["task"] == 16


def test_a_finalist_that_often_crashes_is_not_adopted(cli, write_adapter):
    make_skill(description=WEAK, queries=QUERIES)
    crash = "        assert 'money' in skill_description or query[-1] != '0'\n        seen("
    adapter = write_adapter(BY_KEYWORD.replace("        seen(", crash))
    ran = cli(
        "tune",
        "invoices",
        "--adapter",
        adapter,
        "--candidate",
        write("mine.txt", DESCRIPTION),
        "--json",
    )
    assert (ran.data["verdict"], ran.data["errors"]["finalist"]) == ("unmeasured", 2)


def test_a_checkpoint_belongs_to_one_folder_and_outlives_a_change_to_the_cases(cli, tuner):
    copy = shutil.copytree("invoices", "backup")
    cli(*tuner)
    assert cli("tune", copy, "--apply").status == 3
    write("invoices/evals/triggers.json", QUERIES[1:])
    assert cli("tune", "invoices", "--apply").status == 0
    assert [WEAK in Path(folder, "SKILL.md").read_text() for folder in ("invoices", copy)] == [
        False,
        True,
    ]
    assert cli("tune", copy, "--undo").status == 2


def test_apply_does_not_write_what_a_correction_overturns(cli):
    make_skill(description=WEAK, queries=QUERIES)
    words, rows = ("tune", "invoices", "--candidate", write("mine.txt", DESCRIPTION), "--json"), []
    while (ran := cli(*words)).status == 3:
        rows += fill_sheet(
            lambda row: {
                "triggered": "invoice" in row["query"] and row["skill_description"] != WEAK
            }
        )
    assert ran.data["adopted"]
    write("fix.json", [{"id": row["id"], "triggered": False} for row in rows])
    assert not cli(*words, "--answers", "fix.json", "--apply").data["adopted"]
    assert WEAK in SKILL.read_text()


def test_a_finished_batch_is_applied_without_its_adapter(cli, write_adapter):
    skills = [make_skill(f"lib/{name}", tasks=BILLS[:2]) for name in "ab"]
    cli("improve", "lib", "--adapter", write_adapter(ECHO + PROPOSER % ADD_EUR))
    assert cli("improve", "lib", "--apply").status == 0
    assert all("EUR" in (skill / "SKILL.md").read_text() for skill in skills)
