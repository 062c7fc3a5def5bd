"""An answer, a download, an incumbent and a checkpoint count only for what they were given for."""

import shutil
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
    printed_command,
    read,
    rightly,
    sheet,
    write,
)

SKILL = Path("invoices/SKILL.md")
BY_MODEL = """
    def run_query_with_skill(query, name, description):
        seen(query)
        return {"triggered": os.environ.get("MODEL") != "deaf" and "invoice" in query}
"""
IDENTITY = """
    def identity():
        return {"model": os.environ.get("MODEL", "sharp")}
"""
TUNER = BY_KEYWORD + PROPOSER % repr(DESCRIPTION)


@pytest.fixture(autouse=True)
def skill(cli):
    make_skill(queries=QUERIES)


def measured(cli, *flags):
    """The accuracy, and how many answers were new and reused."""
    data = cli("eval", "invoices", "--json", *flags).data
    return (
        data["summary"]["accuracy"],
        data["answered_by"][0]["new"],
        data["answered_by"][0]["reused"],
    )


def test_an_adapter_that_says_who_it_is_is_reused_until_anything_changes(
    cli, write_adapter, monkeypatch
):
    write("helper.py", "WORD = 'invoice'")
    source = BY_MODEL.replace('"invoice"', "helper.WORD") + IDENTITY + "\n    import helper"
    flags = ("--adapter", write_adapter(source))
    assert [measured(cli, *flags), measured(cli, *flags)] == [(1, 20, 0), (1, 0, 20)]
    assert "0 new, 20 reused" in cli("eval", "invoices", *flags).out
    write("helper.py", "WORD = 'receipt'")
    assert measured(cli, *flags) == (0.5, 20, 0)
    write("helper.py", "WORD = 'invoice'")
    monkeypatch.setenv("MODEL", "deaf")
    assert measured(cli, *flags) == (0.5, 20, 0)
    monkeypatch.delenv("MODEL")
    write_adapter(source.replace("!=", "=="))
    assert measured(cli, *flags) == (0.5, 20, 0)


def test_an_unknown_model_is_resumed_but_never_reused(cli, write_adapter, monkeypatch):
    flags = ("--adapter", write_adapter(BY_MODEL))
    assert cli("eval", "invoices", *flags, "--max-calls", 7).status == 3
    assert measured(cli, *flags) == (1, 13, 7)
    monkeypatch.setenv("MODEL", "deaf")
    assert measured(cli, *flags) == (0.5, 20, 0)


def test_an_edited_filter_does_not_resume_its_old_run(cli, write_adapter):
    source = (
        "for line in sys.stdin: print(json.dumps({'id': json.loads(line)['id'], 'triggered': %s}))"
    )
    flags = ("--adapter", write_adapter(source % True, is_filter=True))
    cli("eval", "invoices", *flags, "--max-calls", 7)
    write_adapter(source % False)
    assert measured(cli, *flags) == (0.5, 20, 0)


def test_a_label_vouches_for_the_model_but_not_for_another_adapter(cli, write_adapter):
    flags = ("--label", "m", "--adapter")
    measured(cli, *flags, write_adapter(BY_MODEL))
    assert measured(cli, *flags, write_adapter(BY_MODEL + "\n    # tidied")) == (1, 0, 20)
    assert measured(cli, *flags, write_adapter(BY_MODEL.replace("!=", "=="), "other.py")) == (
        0.5,
        20,
        0,
    )
    assert cli("eval", "invoices", "--label", "m").status == 3


def test_a_persons_answers_outlast_an_unknown_judge(cli, write_adapter):
    make_skill(tasks=[{"prompt": "add", "expectations": ["Names the currency"]}])
    words = ("eval", "invoices", "--tasks", "--judge", write_adapter(ECHO), "--json")
    cli(*words)
    fill_sheet(lambda row: {"output": "7 EUR" if row["skill_text"] else "7"})
    cli(*words)
    counts = [
        (one["answerer"], one["new"], one["reused"]) for one in cli(*words).data["answered_by"]
    ]
    assert counts == [("worksheet", 0, 2), ("adapter.py", 2, 0)]


def test_answers_that_an_adapter_left_to_a_person_are_credited_to_the_worksheet(cli, write_adapter):
    words = ("eval", "invoices", "--prompt", "hi", "--adapter", write_adapter(BY_KEYWORD), "--json")
    cli(*words)
    fill_sheet(lambda row: {"output": "hello"})
    for _ in range(2):
        assert [one["answerer"] for one in cli(*words).data["answered_by"]] == ["worksheet"]


def test_a_person_can_answer_what_an_adapter_failed_on(cli, write_adapter):
    adapter = write_adapter(BY_MODEL.replace("seen(query)", "assert query[-1] != '0'"))
    flags = ("--adapter", adapter, "--label", "m", "--runs", 1, "--json")
    failed = [run for run in cli("eval", "invoices", *flags).data["results"] if run["error"]]
    write("mine.json", [{"id": run["id"], "triggered": run["should_trigger"]} for run in failed])
    assert cli("eval", "invoices", *flags, "--answers", "mine.json").data["summary"]["passed"] == 10


def test_a_paused_batch_does_not_start_its_finished_loops_again(cli, write_adapter):
    for name in "ab":
        make_skill(f"lib/{name}", tasks=BILLS[:2])
    words = (
        "improve",
        "lib",
        "--adapter",
        write_adapter(ECHO + PROPOSER % ADD_EUR),
        "--max-calls",
        25,
    )
    assert 0 in [cli(*words).status for _ in range(4)]


@pytest.mark.parametrize("second", ["{'error': 'crashed'}", "{'triggered': False}"])
def test_an_answer_that_the_adapter_takes_back_is_an_error(cli, write_adapter, second):
    adapter = write_adapter(
        f"""
        for request in map(json.loads, sys.stdin):
            print(json.dumps({{"id": request["id"], "triggered": True}}))
            if request["query"].endswith("invoice number 0"):
                print(json.dumps({{"id": request["id"], **{second}}}))
        """,
        is_filter=True,
    )
    assert (
        cli("eval", "invoices", "--adapter", adapter, "--json").data["summary"]["unmeasured"] == 1
    )


def test_a_run_gets_the_content_that_its_answer_is_logged_under(cli, write_adapter):
    make_skill(tasks=BILLS[:2])
    write("invoices/guide.md", "first")
    adapter = write_adapter("""
        def run_task(request):
            Path("invoices/guide.md").write_text("edited meanwhile")
            if request["skill_dir"]:
                seen(Path(request["skill_dir"], "guide.md").read_text())
            return {"output": request["task"]}
    """)
    cli("eval", "invoices", "--tasks", "--adapter", adapter, "--jobs", 1)
    assert calls() == ["first"] * 6


def test_a_challenger_meets_its_own_answerers_incumbent(cli, write_adapter):
    good = ("--label", "a", "--adapter", write_adapter(BY_MODEL))
    cli("eval", "invoices", *good)
    cli(
        "eval",
        "invoices",
        "--label",
        "b",
        "--adapter",
        write_adapter(BY_MODEL.replace("in query", "not in query"), "b.py"),
    )
    comparing = printed_command(cli("eval", "invoices", *good, "--description", "New."), "Next: ")
    assert cli(*comparing, "--json").data["comparison"]["verdict"] == "tie"


@pytest.mark.parametrize("change", ["version", "folder", "library"])
def test_no_incumbent_is_better_than_the_wrong_one(cli, write_adapter, change):
    flags = ["--label", "a", "--adapter", write_adapter(BY_MODEL)]
    cli("eval", "invoices", *flags)
    skill = "invoices"
    if change == "version":
        make_skill(description=WEAK)
    elif change == "folder":
        skill = shutil.copytree("invoices", "invoices-old")
    else:
        flags += ["--library", make_skill("letters")]
    ran = cli("eval", skill, *flags, "--description", "New.")
    assert printed_command(ran, "Next: ")[:2] == ["eval", str(skill)]


def test_two_skills_with_one_name_keep_their_results_and_drafts_apart(cli, write_adapter):
    shutil.copytree("invoices", "invoices-old")
    write("cases.csv", "request,triggered,should_trigger\nadd,no,yes\n")
    cli("eval", "invoices", "--adapter", write_adapter(BY_MODEL))
    used = [
        cli("calibrate", skill, "cases.csv", "--json").data["results"]
        for skill in ("invoices", "invoices-old")
    ]
    assert list(map(len, used)) == [1, 0]
    drafter = write_adapter(PROPOSER % repr('[{"prompt": "add"}]'), "drafter.py")
    drafts = {
        cli("improve", skill, "--adapter", drafter, "--json").data["file"]
        for skill in ("invoices", "invoices-old")
    }
    assert len(drafts) == 2


def test_the_next_command_keeps_who_answers_and_the_neighbours(cli, write_adapter):
    make_skill(description=WEAK)
    flags = [
        "--library",
        ".",
        "--adapter",
        write_adapter(TUNER),
        "--label",
        "m",
        "--method",
        "observed",
        "--workspace",
        "w",
    ]
    assert printed_command(cli("eval", "invoices", *flags), "Next: ") == [
        "tune",
        "invoices",
        *flags,
    ]
    make_skill()
    assert printed_command(cli("eval", "invoices", *flags), "Next: ") == [
        "eval",
        "invoices",
        "--tasks",
        *flags[2:],
    ]


@pytest.mark.parametrize("flags", [("--method", "observed"), ("--label", "other")])
@pytest.mark.parametrize("has_own_sheet", [False, True])
def test_a_download_is_refused_for_another_label_or_method(cli, flags, has_own_sheet):
    cli("eval", "invoices")
    write("answers.json", [{"id": row["id"], **rightly(row)} for row in sheet()])
    if has_own_sheet:
        cli("eval", "invoices", *flags)
    ran = cli("eval", "invoices", *flags, "--answers", "answers.json")
    assert (ran.status, "opinion" in ran.err, flags[1] in ran.err) == (2, True, True)
    assert measured(cli, "--answers", "answers.json") == (1, 20, 0)


def test_a_download_belongs_to_the_workspace_that_asked(cli):
    cli("eval", "invoices")
    first = sheet()
    write(
        "answers.json",
        [{"id": row["id"], "workspace": row["workspace"], **rightly(row)} for row in first],
    )
    shutil.rmtree("invoices-workspace")
    cli("eval", "invoices")
    assert (
        sheet()[0]["workspace"] != first[0]["workspace"]
    )  # the page keeps its progress under this
    ran = cli("eval", "invoices", "--answers", "answers.json")
    assert (ran.status, "another workspace" in ran.err) == (2, True)


def test_each_answerers_checkpoint_waits_for_its_own_apply(cli, write_adapter):
    make_skill(description=WEAK)
    first = cli("tune", "invoices", "--label", "m1", "--adapter", write_adapter(TUNER))
    other = write_adapter(
        BY_KEYWORD + PROPOSER % repr("Adds invoice and letterhead a."), "other.py"
    )
    cli("tune", "invoices", "--label", "m2", "--adapter", other)
    spent = len(calls())
    assert cli("tune", "invoices", "--label", "m2", "--apply").out == "There is nothing to apply.\n"
    assert cli(*printed_command(first, "To accept: ")).status == 0
    assert (DESCRIPTION in SKILL.read_text(), len(calls())) == (True, spent)


def test_a_checkpoint_is_checked_again_when_a_neighbours_queries_change(cli, write_adapter):
    make_skill(description=WEAK)
    make_skill(
        "billing", "Sends bills.", queries=[{"query": "send a bill", "should_trigger": True}]
    )
    words = ("tune", "invoices", "--library", ".", "--adapter", write_adapter(TUNER), "--json")
    assert cli(*words).data["adopted"]
    write(
        "billing/evals/triggers.json", [{"query": "send invoice to Acme", "should_trigger": True}]
    )
    assert "a neighbouring skill changed" in cli("tune", "invoices", "--apply").err
    assert (cli(*words, "--apply").data["verdict"], WEAK in SKILL.read_text()) == ("steals", True)


def test_a_checkpoint_is_checked_again_when_the_adapter_changes(cli, write_adapter):
    make_skill(description=WEAK)
    cli("tune", "invoices", "--adapter", write_adapter(TUNER))
    cli(
        "tune",
        "invoices",
        "--adapter",
        write_adapter(TUNER.replace("query.split()[1] in words", "True")),
        "--apply",
    )
    cli("tune", "invoices", "--apply")
    assert WEAK in SKILL.read_text()


def test_a_checkpoint_belongs_to_one_version_of_the_whole_skill(cli, write_adapter):
    make_skill(tasks=BILLS)
    cli("improve", "invoices", "--adapter", write_adapter(ECHO + PROPOSER % ADD_EUR))
    write("invoices/references/new.md", "Never name a currency.")
    assert "other files changed" in cli("improve", "invoices", "--apply").err
    assert "EUR" not in SKILL.read_text()


def test_a_checkpoint_moves_with_its_skill_and_workspace(cli, write_adapter):
    make_skill("here/invoices", tasks=BILLS)
    cli("improve", "here/invoices", "--adapter", write_adapter(ECHO + PROPOSER % ADD_EUR))
    shutil.move("here", "there")
    assert cli("improve", "there/invoices", "--apply").status == 0


@pytest.mark.parametrize(
    ("run_id", "folder"),
    [("eval-0-with_skill", "eval-0"), ("big-bill-with_skill-run-1", "big-bill")],
)
@pytest.mark.parametrize("place", ["invoices-workspace/iteration-1/feedback.json", "feedback.json"])
def test_anthropics_feedback_is_matched_through_its_metadata(
    cli, write_adapter, run_id, folder, place
):
    make_skill(tasks=BILLS)
    write(
        place,
        {
            "reviews": [
                {"run_id": run_id, "feedback": "Be brief"},
                {"run_id": "eval-1-with_skill", "feedback": ""},
            ]
        },
    )
    words = (
        "improve",
        "invoices",
        "--feedback",
        place,
        "--adapter",
        write_adapter(ECHO + PROPOSER % ADD_EUR),
    )
    assert "eval_metadata.json" in cli(*words).err
    write(
        f"invoices-workspace/iteration-1/{folder}/eval_metadata.json",
        {"eval_id": 0, "prompt": "add up bill 4"},
    )
    cli(*words)
    judged = [call["prompt"] for call in calls() if call["kind"] == "judge"]
    assert judged and all("add up bill 4" in prompt for prompt in judged)
    assert read(place)["reviews"][0]["feedback"] in judged[0]


@pytest.mark.parametrize(("rewrite", "is_applied"), [(DESCRIPTION, True), ("An invoice.", False)])
def test_apply_writes_only_the_rewrite_that_was_shown(cli, write_adapter, rewrite, is_applied):
    make_skill(description=WEAK)
    accept = printed_command(cli("tune", "invoices", "--adapter", write_adapter(TUNER)), "accept:")
    write_adapter(BY_KEYWORD + PROPOSER % f"{rewrite!r} + ''")
    ran = cli(*accept)
    assert "the adapter or its model changed" in ran.err
    assert (WEAK not in SKILL.read_text(), "To accept" not in ran.out) == (is_applied, is_applied)
    cli(*accept)
    assert rewrite in SKILL.read_text()


def test_a_later_experiment_leaves_an_adopted_rewrite_waiting(cli, write_adapter):
    make_skill(description=WEAK)
    tune = ("tune", "invoices", "--adapter", write_adapter(TUNER))
    accept = printed_command(cli(*tune), "accept:")
    for text in ("Still weak.", "Any invoice."):
        cli(*tune, "--candidate", write("mine.txt", text))
    cli(*accept)
    assert DESCRIPTION in SKILL.read_text()


def test_an_unknown_models_incumbent_is_measured_again(cli, write_adapter, monkeypatch):
    words = ("eval", "invoices", "--adapter", write_adapter(BY_MODEL))
    monkeypatch.setenv("MODEL", "deaf")
    cli(*words)
    monkeypatch.setenv("MODEL", "sharp")
    compare = printed_command(cli(*words, "--description", WEAK), "Next:")
    assert cli(*compare, "--json").data["comparison"]["verdict"] == "tie"


def test_keys_that_steer_triggering_reach_an_adapter_and_are_part_of_the_question(
    cli, write_adapter
):
    adapter = write_adapter("""
        def run_query_with_skill(query, skill_name, skill_description, skill_frontmatter):
            seen(skill_frontmatter)
            return {"triggered": "invoice" in query}
    """)
    for when in ("For bills", "For bills", "For receipts"):
        make_skill(
            description=f"Adds.\nwhen_to_use: {when}\npaths: ['*.pdf']", queries=QUERIES[4:6]
        )
        cli("eval", "invoices", "--adapter", adapter, "--label", "m", "--runs", 1)
    expected = [{"when_to_use": when, "paths": ["*.pdf"]} for when in ("For bills", "For receipts")]
    assert calls() == [expected[0]] * 2 + [expected[1]] * 2
