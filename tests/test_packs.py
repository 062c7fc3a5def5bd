"""Several rows to one context: what a pack holds, how its reply is read, and what it may prove."""

import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from making import (
    DESCRIPTION,
    QUERIES,
    TOKEN,
    WEAK,
    Agent,
    fill_sheet,
    make_skill,
    marked,
    printed_command,
    read,
    rightly,
    sheet,
    write,
)
from packs import by_version
from simulated import play
from skill_creator import Paused, evaluate
from skill_creator.asking.packs import MAX_CHARACTERS, into_packs, label_of
from skill_creator.asking.plan import Packing, Request, Sample
from skill_creator.loops.search import TUNE_BY_HAND, TUNE_IN_PACKS
from worlds import trigger_worlds

ITEM = re.compile(r"(?s)<(r[0-9a-f]{6})>\n(.*?)\n</\1>")
JUDGED = [{"prompt": f"add up bill {n}", "expectations": ["It says EUR"]} for n in range(6)]


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home/Downloads"


def briefs():
    """Each line's prompt, and the file for its reply."""
    lines = Path("invoices-workspace/briefs.txt").read_text(encoding="utf-8").splitlines()
    paths = [re.fullmatch(r"Read (.+) and do .* to (.+)", line).groups() for line in lines]
    return [(Path(prompt).read_text(encoding="utf-8"), Path(reply)) for prompt, reply in paths]


def choices(prompt):
    """What a sensible model makes of a pack of queries."""
    is_clear = "invoices: Reads" in prompt
    return [
        {"id": label, "skill": "invoices" if is_clear and "invoice" in query else "none"}
        for label, query in ITEM.findall(prompt)
    ]


def reply_to(prompt):
    if "<new-text>" in prompt:
        return marked(DESCRIPTION)
    if "Grade " in prompt:
        items = ITEM.findall(prompt)
        said = [(label, "EUR" in item.partition("The checks")[0]) for label, item in items]
        return {"answers": [{"id": label, "verdicts": [has]} for label, has in said]}
    return {"answers": choices(prompt)}


def answer_briefs(reply=reply_to):
    open_briefs = briefs()
    for prompt, path in open_briefs:
        write(path, reply(prompt))
    return len(open_briefs)


@pytest.fixture
def paused(cli):
    make_skill(queries=QUERIES)
    return cli("eval", "invoices")


# What a pack holds.


def test_queries_take_two_contexts_in_opposite_orders_and_with_no_labels(cli, paused):
    first, second = ([query for _, query in ITEM.findall(prompt)] for prompt, _ in briefs())
    written = [query["query"] for query in QUERIES]
    assert (first, sorted(first)) == (second[::-1], sorted(written))
    assert written not in (first, second)
    assert all("should" not in prompt for prompt, _ in briefs())
    answer_briefs()
    ran = cli("eval", "invoices")
    assert "10 of 10 queries" in ran.out
    assert "20 were packed" in ran.out
    assert "20 were packed" in cli("grade", "invoices-workspace/results.json").out
    assert not list(Path("../temp").rglob("prompt.md"))


def test_what_two_packs_disagree_on_is_asked_alone(cli, paused):
    answer_briefs()
    prompt, path = briefs()[0]
    answers = choices(prompt)
    answers[0]["skill"] = "invoices" if answers[0]["skill"] == "none" else "none"
    write(path, answers)
    cli("eval", "invoices")
    (row,) = fill_sheet(rightly)
    assert (row["query"], briefs()[0][0]) == (ITEM.search(prompt)[2], row["prompt"])
    (answered_by,) = cli("eval", "invoices", "--json").data["answered_by"]
    assert (answered_by["answers"], answered_by["packed"]) == (21, 20)


@pytest.mark.parametrize("flags", [["--no-packs"], ["--method", "observed"]])
def test_some_rows_are_never_packed(cli, flags):
    make_skill(queries=QUERIES)
    cli("eval", "invoices", *flags)
    assert len(briefs()) == len(sheet()) == 20


def test_rows_that_are_answered_one_by_one_are_not_said_to_be_packed(cli, paused):
    fill_sheet(rightly)
    assert "packed" not in cli("eval", "invoices").out


def test_no_packs_asks_again_for_what_was_packed(cli, paused):
    answer_briefs()
    cli("eval", "invoices")
    assert cli("eval", "invoices", "--no-packs").status == 3
    assert len(fill_sheet(rightly)) == 20
    (answered_by,) = cli("eval", "invoices", "--no-packs", "--json").data["answered_by"]
    assert (answered_by["new"], "packed" in answered_by) == (20, False)


@pytest.mark.parametrize("seed", range(20))
def test_every_request_is_in_one_pack_of_its_own_group_within_the_limits(seed):
    rng = Random(seed)
    requests = []
    for number in range(rng.randint(1, 120)):
        text = f"{number} " + "x" * rng.choice([5, 5, 5, 9000, 60_000])
        packing = rng.choice([None, Packing(text, group=1), Packing(text, group=2)])
        sample = Sample("phase", rng.randrange(2))
        requests.append(
            Request(kind="trigger", sample=sample, prompt=text, fields={}, packing=packing)
        )
    packs = into_packs(requests)
    assert sorted(one.id for pack in packs for one in pack) == sorted(one.id for one in requests)
    for pack in (pack for pack in packs if len(pack) > 1):
        assert len({one.packing.group for one in pack}) == 1
        assert len({label_of(one.id) for one in pack}) == len(pack) <= 25
        assert sum(len(one.prompt) for one in pack) <= MAX_CHARACTERS


# Reading its reply.


def as_lines(answers):
    return "\n".join(map(json.dumps, answers))


def renamed(answers, name, none):
    return [one | {"skill": name if one["skill"] == "invoices" else none} for one in answers]


@pytest.mark.parametrize(
    "form",
    [
        lambda answers: f"Here you are:\n```json\n{json.dumps({'answers': answers})}\n```\nEnjoy!",
        lambda answers: (
            f"<think>{as_lines(renamed(answers, 'none', 'invoices'))}</think>" + json.dumps(answers)
        ),
        lambda answers: as_lines(answers[::-1]),
        lambda answers: answers + answers,
        lambda answers: [one | {"reasoning": "it fits"} for one in answers],
        lambda answers: "".join(f"**{one['id']}**\n{json.dumps(one)}\n" for one in answers),
        lambda answers: renamed(answers, "`Invoices`", None),
        lambda answers: renamed(answers, ["invoices"], []),
        lambda answers: [one | {"id": f"<{one['id'].upper()}>"} for one in answers],
    ],
)
def test_a_reply_is_read_as_models_write_it(cli, paused, form):
    answer_briefs(lambda prompt: form(choices(prompt)))
    assert cli("eval", "invoices", "--json").data["summary"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("spoil", "reopened", "said"),
    [
        (lambda a: a[1:], 1, "leaves out"),
        (lambda a: [a[0] | {"skill": "invoice"}, *a[1:]], 1, '"invoice" is not one of'),
        (lambda a: [a[0] | {"skill": ""}, *a[1:]], 1, "is not one of"),
        (lambda a: [a[0] | {"skill": ["invoices", "none"]}, *a[1:]], 1, "both a skill and none"),
        (lambda a: [a[0] | {"load": False}, *a[1:]], 1, "does not just name"),
        (lambda a: [*renamed(a[:1], "none", "invoices"), *a], 1, "disagree"),
        (lambda a: json.dumps({"answers": a})[:-30], 10, "cut off"),
        (lambda a: f"{json.dumps(a)}\nFor {a[0]['id']}, take the other.", 1, "names an id again"),
        (lambda a: f"{as_lines(a[:5])}\nOops, flip those.\n{as_lines(a[5:])}", 10, "goes on after"),
        (lambda a: f"CANNOT: read them, so I guess.\n{json.dumps(a)}", 10, "cannot answer"),
        (lambda a: {"answers": a, "corrections": a[:1]}, 1, "names an id again"),
        (lambda a: f"{json.dumps(a)}\nDo not use {TOKEN}", 10, "use [hidden"),
        (lambda a: [*a, a[0] | {"id": a[0]["id"][1:]}], 10, "not in this pack"),
        (lambda a: [a[0] | {"id": "r0"}, *a[1:]], 1, "leaves out"),
        (lambda a: [a[0] | {"error": "cut off"}, *a[1:]], 1, "does not just name"),
        (lambda a: as_lines([*a, a[0] | {"evidence": "@"}]).replace("@", '"'), 1, "broken JSON"),
        (lambda a: json.dumps(a) + "\nWait, the first is wrong.", 10, "goes on after"),
        (lambda a: [one | {"id": n} for n, one in enumerate(a, 1)], 10, "another pack"),
    ],
)
def test_what_a_reply_leaves_in_doubt_is_asked_again(cli, paused, spoil, reopened, said):
    answer_briefs()
    prompt, path = briefs()[0]
    write(path, spoil(choices(prompt)))
    ran = cli("eval", "invoices")
    assert (ran.status, len(sheet()), len(briefs())) == (3, reopened, 1)
    assert ran.err.count(said) == 1
    fill_sheet(rightly)
    assert cli("eval", "invoices", "--json").data["summary"]["accuracy"] == 1


def test_a_reply_in_the_other_packs_file_answers_nothing(cli, paused):
    (prompt, _), (_, path) = briefs()
    write(path, choices(prompt))
    assert "another pack" in cli("eval", "invoices").err
    assert len(sheet()) == 20


def test_a_program_answers_a_pack_under_its_id(cli, paused):
    (one, file), (other, _) = {row["pack"]: row["pack_file"] for row in sheet()}.items()
    reply = json.dumps(choices(Path(file).read_text(encoding="utf-8")))
    write("given.json", [{"id": one, "reply": reply}, {"id": other, "error": "offline"}])
    cli("eval", "invoices", "--answers", "given.json")
    assert [len(briefs()), len(fill_sheet(rightly))] == [10, 10]
    assert cli("eval", "invoices").status == 0
    runs = read("invoices-workspace/results.json")["results"]
    assert sum(run.get("error") == "offline" for run in runs) == 10


def test_a_corrected_reply_counts(cli, paused):
    answer_briefs()
    prompt, path = briefs()[0]
    cli("eval", "invoices")
    write(path, renamed(choices(prompt), "none", "none"))
    assert (cli("eval", "invoices").status, len(sheet())) == (3, 5)


def test_mending_one_row_of_a_reply_leaves_the_others_as_they_now_stand(cli, paused):
    answer_briefs()
    prompt, path = briefs()[0]
    _, slip, other, *rest = choices(prompt)
    wrong = {"skill": "invoices" if slip["skill"] == "none" else "none"}
    write(path, [slip | wrong, other, *rest])
    rows = {label_of(row["id"]): row for row in sheet()}
    cli("eval", "invoices")
    fill_sheet(rightly)
    write("fix.json", answered([rows[slip["id"]]]))
    assert cli("eval", "invoices", "--answers", "fix.json").status == 0
    write(path, [slip | wrong, other | {"evidence": "now with a reason"}, *rest])
    ran = cli("eval", "invoices")
    assert (ran.status, ran.err) == (0, "")


def test_a_late_pack_does_not_displace_answers_that_were_given_alone(cli, paused):
    late = briefs()
    cli("eval", "invoices", "--no-packs")
    fill_sheet(rightly)
    cli("eval", "invoices", "--no-packs")
    for prompt, path in late:
        write(path, choices(prompt))
    assert cli("eval", "invoices", "--no-packs").status == 0


def test_a_pack_that_was_unreadable_at_first_does_not_displace_them_either(cli, paused):
    late = briefs()
    answer_briefs(lambda prompt: "I was rate limited.")
    cli("eval", "invoices")
    fill_sheet(rightly)
    cli("eval", "invoices")
    for prompt, path in late:
        write(path, renamed(choices(prompt), "none", "none"))
    ran = cli("eval", "invoices")
    assert ("10 of 10" in ran.out, ran.err.count("given alone, which stands (5 rows)")) == (True, 2)


def test_saving_a_reply_again_does_not_answer_a_row_that_was_sent_back(cli, paused):
    answer_briefs()
    prompt, path = briefs()[0]
    first, second, *rest = choices(prompt)
    (sent_back,) = [row["id"] for row in sheet() if label_of(row["id"]) == first["id"]]
    cli("eval", "invoices")
    cli("eval", "invoices", "--answers", write("back.json", [{"id": sent_back, "redo": True}]))
    write(path, [first, second | {"evidence": "now with a reason"}, *rest])
    assert (cli("eval", "invoices").status, [row["id"] for row in sheet()]) == (3, [sent_back])


def test_a_row_that_must_be_asked_alone_says_why_a_packed_answer_will_not_do(cli):
    cli("eval", make_skill(queries=QUERIES), "--no-packs")
    fill_sheet(lambda row: {**rightly(row), "packed": True})
    assert "needs a context of its own" in cli("eval", "invoices", "--no-packs").err


# Judges.


def run_tasks(row):
    return {"output": f"{row['task']} comes to 7 {'EUR' if row['skill_text'] else 'of them'}"}


def test_one_judge_takes_both_sides_and_each_verdict_finds_its_output(cli):
    make_skill(tasks=JUDGED)
    cli("eval", "invoices")
    assert len(briefs()) == len(fill_sheet(run_tasks)) == 12
    cli("eval", "invoices")
    ((prompt, _),) = briefs()
    sides = ["7 EUR" in item for _, item in ITEM.findall(prompt)]
    assert sides not in (sorted(sides), sorted(sides)[::-1], sides[:2] * 6)
    answer_briefs()
    assert cli("eval", "invoices", "--json").data["delta"] == 1


def test_both_sides_of_a_run_go_to_one_judge_even_after_an_edit(cli):
    tasks = [{"prompt": f"add up bill {n}", "expectations": ["It says EUR"]} for n in range(9)]
    for body in ("Add.\n", "Add. Thanks.\n"):
        cli("eval", make_skill(body=body, tasks=tasks))
        fill_sheet(lambda row: {"output": run_tasks(row)["output"] + str(row["skill_text"])})
        cli("eval", "invoices")
        bills = [re.findall(r"<request>\n(.*)", prompt) for prompt, _ in briefs()]
        assert sorted(map(len, bills)) == [8, 10]
        assert all(pack.count(bill) == 2 for pack in bills for bill in pack)
        answer_briefs()
        assert cli("eval", "invoices", "--json").data["verdict"] == "better"


@pytest.fixture
def judging(cli):
    cli("eval", make_skill(tasks=JUDGED))
    fill_sheet(run_tasks)
    cli("eval", "invoices")
    return sheet()


def test_a_side_that_a_reply_leaves_out_takes_the_other_with_it(cli, judging):
    ((prompt, path),) = briefs()
    write(path, [one for one in reply_to(prompt)["answers"] if not one["verdicts"][0]])
    assert "they go to one judge" in cli("eval", "invoices").err
    assert (len(briefs()), len(sheet())) == (1, 12)
    answer_briefs()
    assert cli("eval", "invoices", "--json").data["delta"] == 1


def test_a_verdict_can_be_corrected_alone_but_is_redone_with_the_other_side(cli, judging):
    answer_briefs()
    cli("eval", "invoices")
    row = next(row for row in judging if "7 EUR" in row["prompt"])
    write("change.json", [{"id": row["id"], "verdicts": ["no"]}])
    data = cli("eval", "invoices", "--answers", "change.json", "--json").data
    assert data["delta"] == pytest.approx(5 / 6)
    cli("eval", "invoices", "--answers", write("back.json", [{"id": row["id"], "redo": True}]))
    assert (len(briefs()), len(sheet())) == (1, 2)


@pytest.mark.parametrize("flags", [[], ["--no-packs"]])
def test_verdicts_given_row_by_row_are_kept_and_their_other_sides_asked_alone(cli, judging, flags):
    fill_sheet(lambda row: None if "7 EUR" in row["prompt"] else {"verdicts": ["no"]})
    assert cli("eval", "invoices", *flags).err == ""
    assert len(briefs()) == len(fill_sheet(lambda row: {"verdicts": ["yes"]})) == 6
    assert cli("eval", "invoices", *flags, "--json").data["delta"] == 1


def test_max_calls_does_not_part_two_sides(cli, judging):
    cli("eval", "invoices", "--max-calls", 5)
    assert len({row["prompt"].partition("<output>")[0] for row in sheet()}) * 2 == len(sheet()) == 4


def test_sides_that_had_packed_judges_of_their_own_get_no_verdict(cli):
    for name, says in (("strict", False), ("lenient", True)):
        cli("eval", make_skill(tasks=JUDGED), "--label", name)
        fill_sheet(run_tasks)
        cli("eval", "invoices", "--label", name)
        fill_sheet(lambda row, says=says: {"verdicts": [says], "packed": True})
        cli("eval", "invoices", "--label", name)
        shutil.copy("invoices-workspace/results.json", f"{name}.json")
    compare = ["grade", "lenient.json", "--against", "strict.json"]
    data = cli(*compare, "--json").data
    assert (data["delta"], data["verdict"], data["p_value"]) == (1, "too-few", None)
    assert "--baseline OLD" in cli(*compare).out


def test_a_pair_is_judged_alone_if_one_side_was_before(cli):
    cli("eval", make_skill(tasks=JUDGED), "--no-packs")
    fill_sheet(run_tasks)
    cli("eval", "invoices", "--no-packs")
    fill_sheet(lambda row: None if "7 EUR" in row["prompt"] else {"verdicts": ["no"]})
    cli("eval", "invoices")
    assert len(briefs()) == len(sheet()) == 6


def test_comparisons_and_outputs_that_must_be_opened_are_judged_alone(cli):
    make_skill(tasks=[*JUDGED[:2], {"prompt": "word it well"}, {"prompt": "word it better"}])
    cli("eval", "invoices")
    for row in fill_sheet(run_tasks):
        if row["skill_text"]:
            write(Path(row["output_dir"], "chart.png"), b"\x89PNG\x00\xff")
    cli("eval", "invoices")
    assert len(briefs()) == len(sheet()) == 6


def test_judging_is_packed_where_the_adapter_leaves_it_to_the_worksheet(cli):
    agent = Agent(lambda request, folder: None)
    agent.judge = lambda request: {"error": "unsupported"}
    with pytest.raises(Paused):
        evaluate(make_skill(tasks=JUDGED), adapter=agent, runs=1)
    assert len(briefs()) == 1


# What packs may prove.


def test_a_tune_takes_few_contexts_and_no_pack_shows_two_versions(cli):
    make_skill(description=WEAK, queries=QUERIES)
    contexts = []
    while (ran := cli("tune", "invoices", "--json")).status == 3:
        assert not any(WEAK in prompt and DESCRIPTION in prompt for prompt, _ in briefs())
        contexts.append(answer_briefs())
    assert (ran.data["verdict"], ran.data["after"], contexts) == ("adopted", 1, [2, 3, 2, 12])


def test_one_lucky_context_does_not_get_a_rewrite_adopted(cli):
    make_skill(description=WEAK, queries=QUERIES)
    write("mine.txt", DESCRIPTION)
    cli("tune", "invoices", "--candidate", "mine.txt")
    lucky = next(prompt for prompt, _ in briefs() if DESCRIPTION in prompt)
    answer_briefs(
        lambda prompt: choices(prompt if prompt == lucky else prompt.replace("Reads", ""))
    )
    assert cli("tune", "invoices", "--candidate", "mine.txt", "--json").data["verdict"] == "too-few"


def test_the_bound_holds_when_a_contexts_answers_share_a_bias():
    def adoptions(budget, packer):
        worlds = (trigger_worlds(seed, cases=12)["null"] for seed in range(100))
        biased = (replace(world, context_spread=4, unseen=0) for world in worlds)
        return sum(play(world, budget, packer).version != 0 for world in biased)

    assert adoptions(TUNE_IN_PACKS, into_packs) <= 5 < adoptions(TUNE_BY_HAND, by_version)


@pytest.mark.parametrize(("is_packed", "verdict"), [(True, "too-few"), (False, "won")])
def test_packed_evals_name_no_winner(cli, is_packed, verdict):
    more = [{"query": f"check invoice {n}", "should_trigger": True} for n in range(3)]
    make_skill(description=WEAK, queries=QUERIES + more)
    for flags in ([], ["--description", DESCRIPTION]):
        cli("eval", "invoices", *flags)
        if is_packed:
            answer_briefs()
        else:
            fill_sheet(rightly)
        ran = cli("eval", "invoices", *flags)
    compare = printed_command(ran, "Next: ")
    assert cli(*compare, "--json").data["comparison"]["verdict"] == verdict
    assert ("tune --candidate" in cli(*compare).out) == is_packed


# The cost.


def test_the_first_pause_forecasts_the_cost_and_later_ones_say_what_is_left(cli):
    make_skill(description=WEAK, queries=QUERIES)
    first = cli("tune", "invoices").out
    assert re.match(r"This will probably take 29 contexts on 6 sheets, and [\d,]+ tokens", first)
    answer_briefs()
    second = cli("tune", "invoices").out
    assert second.startswith("Sheet 2 of about 6 for invoices (round 1 of 2: rewriting).")
    assert "2 of about 29 contexts" in second


def test_the_forecast_of_tokens_is_near_what_is_sent_and_replied(cli):
    make_skill(description=DESCRIPTION * 12, queries=QUERIES)
    said = re.search(r"([\d,]+) tokens", cli("eval", "invoices", "--runs", 4).out)[1]
    sent = sum(len(prompt) + len(json.dumps(reply_to(prompt))) for prompt, _ in briefs()) / 4
    assert 0.7 < int(said.replace(",", "")) / sent < 1.5


# Downloads.


def save(path, rows, at):
    os.utime(write(path, rows), (at, at))


def answered(rows, **more):
    return [
        {"id": row["id"], "workspace": row["workspace"], **rightly(row), **more} for row in rows
    ]


def test_the_printed_command_takes_the_newest_copy_of_its_download(cli, paused, downloads):
    command = printed_command(paused, "To go on: ")
    path = Path(command[-1])
    again = path.with_stem(f"{path.stem} (1)")
    assert path.parent == downloads
    save(path, answered(sheet(), triggered=False), at=1000)
    save(again, answered(sheet()), at=2000)
    assert cli(*command, "--json").data["summary"]["accuracy"] == 1
    again.unlink()
    assert cli(*command, "--json").data["summary"]["accuracy"] == 1


def test_each_sheet_has_its_own_name_in_the_folder_that_was_last_given(cli, paused):
    name = Path(printed_command(paused, "To go on: ")[-1]).name
    write(f"saved/{name}", answered(sheet()[:3]))
    ran = cli("eval", "invoices", f"--answers=saved/{name}")
    command = printed_command(ran, "To go on: ")
    path = Path(command[-1])
    assert (len(command), path.parent, path.name != name) == (4, Path("saved").absolute(), True)
    write(path, answered(sheet()))
    assert cli("eval", "invoices", "--answers", f"saved/{name}").status == 0  # from the history


def test_a_download_that_is_absent_or_brings_nothing_is_named(cli, paused):
    command = printed_command(paused, "To go on: ")
    assert f"{command[-1]} is not there" in cli(*command).err
    write(command[-1], answered(sheet()[:3]))
    write("part.json", answered(sheet()[3:6]))
    assert cli(*command, "--answers", "part.json").err == ""
    assert cli(*command, "--answers", "part.json").err.count("no new answer") == 2
    answer_briefs()
    assert cli(*command).err == ""


def test_a_rows_latest_edit_counts_whichever_download_it_is_in(cli, paused):
    command = printed_command(paused, "To go on: ")
    path = Path(command[-1])
    rows = sheet()
    save(path, answered(rows[:12], edited=20), at=1000)
    save(path.with_stem(f"{path.stem} (1)"), answered(rows[12:], edited=20), at=2000)
    save(
        path.with_stem(f"{path.stem} old tab"), answered(rows, edited=10, triggered=False), at=3000
    )
    assert cli(*command, "--json").data["summary"]["accuracy"] == 1


def test_downloads_that_are_both_named_must_agree(cli, paused):
    name = Path(printed_command(paused, "To go on: ")[-1]).name
    mine = write(f"mine/{name}", answered(sheet()))
    yours = write(f"yours/{name}", answered(sheet(), triggered=False))
    ran = cli("eval", "invoices", "--answers", mine, "--answers", yours)
    assert (ran.status, "conflicting" in ran.err) == (2, True)


def test_a_token_in_the_reason_for_not_running_is_masked(cli):
    cli("eval", make_skill(tasks=JUDGED[:1]))
    fill_sheet(lambda row: {"reply": f"CANNOT: {TOKEN} was rejected"})
    ran = cli("eval", "invoices")
    written = [Path("invoices-workspace", name) for name in ("results.json", "worksheet.html")]
    assert "was rejected" in ran.out
    assert TOKEN not in ran.out + "".join(path.read_text(encoding="utf-8") for path in written)


def test_another_skills_download_is_refused_by_name(cli, paused):
    path = printed_command(paused, "To go on: ")[-1]
    write(path, answered(sheet(), skill="invoices"))
    ran = cli("eval", make_skill("letters", queries=QUERIES), "--answers", path)
    assert (ran.status, "given for invoices" in ran.err) == (2, True)


def test_a_task_that_is_sent_back_starts_in_a_new_folder(cli):
    check = {"rule": "file_exists", "path": "total.txt"}
    make_skill(tasks=[{"prompt": "add up", "expectations": [check]}])
    command = ["eval", "invoices", "--no-baseline", "--json"]
    cli(*command)
    (first,) = fill_sheet(run_tasks)
    written = write(Path(first["output_dir"], "total.txt"), "7")
    assert cli(*command).data["candidate"]["pass_rate"] == 1
    write("back.json", [{"id": first["id"], "redo": True}])
    assert cli(*command, "--answers", "back.json").status == 3
    assert cli(*command, "--answers", "back.json").status == 3
    (second,) = fill_sheet(run_tasks)
    assert cli(*command).data["candidate"]["pass_rate"] == 0
    assert (second["output_dir"] != first["output_dir"], written.exists()) == (True, True)
