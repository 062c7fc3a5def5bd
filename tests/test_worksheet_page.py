"""The worksheet page, as the commands make it, in headless Chromium."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from browsing import (
    CLIPBOARD,
    HOSTILE,
    NO_STORAGE,
    PHONE,
    PIXEL,
    copied,
    download,
    elements,
    paste,
    press,
    visiting,
)
from making import (
    BILLS,
    DESCRIPTION,
    LAUNCHER,
    QUERIES,
    WEAK,
    fill_sheet,
    make_skill,
    marked,
    printed_command,
    read,
    rightly,
    sheet,
    write,
)
from skill_creator.loops.rewrites import size_limit

visit = pytest.fixture(visiting, name="visit")

PAGE = Path("invoices-workspace/worksheet.html")
# The page times its guards by this clock, which moves only when a test says so.
STOPPED_CLOCK = "window.clock = 0; performance.now = () => window.clock;"
ALONE = ("--no-packs", "--runs", 1)
TASKS = [{"id": 1, "prompt": "Total 3 and 4", "expectations": ["It says 7", "It is kind"]}]


class Person:
    """Somebody with the page in one window, and the terminal in another."""

    def __init__(self, cli, page, ran):
        self.cli = cli
        self.page = page
        self.ran = ran

    def pause(self):
        self.page.evaluate("window.clock += 2000")

    def press(self, keys):
        for key in keys.split():
            self.pause()
            press(self.page, key)

    def paste(self, text):
        self.pause()
        paste(self.page, text)

    def click(self, name):
        self.pause()
        self.page.get_by_role("button", name=name).first.click()

    def sees(self, selector):
        return self.page.inner_text(selector) if self.page.is_visible(selector) else ""

    def pressed(self):
        buttons = self.page.locator(".question [aria-pressed=true]")
        return buttons.evaluate_all("all => all.map(button => button.value)")

    def download(self):
        self.press("Escape")
        self.pause()
        file = download(self.page)
        path = Path.home() / "Downloads" / file.suggested_filename
        if path.exists():
            path = path.with_stem(f"{path.stem} ({len(list(path.parent.iterdir()))})")
        file.save_as(path)
        return read(path)

    def answers(self):
        about = ("format_version", "id", "workspace", "skill", "output_dir", "edited")
        return {
            record.pop("shown_as"): {key: record[key] for key in record if key not in about}
            for record in self.download()
        }

    def run(self):
        """Once the job is finished, the last command that was printed is the one to run."""
        if "To go on: " in self.ran.out:
            self.words = printed_command(self.ran, "To go on: ")
        self.ran = self.cli(*self.words)
        self.page.reload()
        return self.ran

    def go_on(self):
        self.download()
        return self.run()


@pytest.fixture
def start(cli, visit, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def run(*words, before="", **options):
        ran = cli(*words)
        assert ran.status == 3, ran.err
        return Person(cli, visit(PAGE, STOPPED_CLOCK + before, **options), ran)

    return run


@pytest.fixture
def rows(start):
    return start("eval", make_skill(queries=QUERIES[3:7]), *ALONE)


@pytest.fixture
def tasks(start):
    return start("eval", make_skill(tasks=TASKS), "--tasks", "--runs", 1)


@pytest.fixture
def rewriting(cli, start):
    make_skill(description=WEAK, queries=QUERIES)
    while cli("tune", "invoices") and sheet()[0]["kind"] == "trigger":
        fill_sheet(rightly)
    return start("tune", "invoices")


def chat(prompt):
    """A model that loads the skill when the request and its description both say "invoice"."""
    if "<new-text>" in prompt:
        return f"Here it is:\n{marked(DESCRIPTION)}"
    knows = "totals them" in prompt
    answers = [
        {"id": label, "skill": "invoices" if knows and "invoice" in query else "none"}
        | {"evidence": f"about {query}"}
        for label, query in re.findall(r"<(r\w{6})>\n(.*)\n</\1>", prompt)
    ]
    return f"```json\n{json.dumps({'answers': answers})}\n```"


def said(triggered, evidence=""):
    return {"triggered": triggered, "evidence": evidence}


def with_judges(cli, start, *options):
    make_skill(tasks=TASKS)
    words = ("eval", "invoices", "--tasks", "--runs", 1, *options)
    cli(*words)
    fill_sheet(lambda row: {"output": "seven" if row["skill_dir"] else "eight"})
    return start(*words)


# Where one is, and what to do next.


def test_the_header_names_the_job_and_how_much_is_left(start, rewriting):
    where = re.search(r"(Sheet \d of about \d+) for invoices \((.*)\)", rewriting.ran.out)
    done, total = re.search(r"so far: (\d+) of about (\d+)", rewriting.ran.out).groups()
    header = rewriting.sees("header")
    assert header.startswith("invoices tune") and "worksheet" not in header
    assert f"{where[1]} · {where[2]}" in header
    assert re.search(rf"0 of \d on this sheet · {done} of about {total} in all", header)
    assert start("eval", "invoices", "--label", "model-b").sees("#label").startswith("model-b")


def test_the_printed_command_takes_the_download_and_the_page_says_each_step(rows):
    rows.press("y y y")
    assert not rows.sees("#to-download")
    rows.press("n")
    assert "Download the answers" in rows.sees("#to-download")
    first = rows.download()[0]
    assert abs(first.pop("edited") / 1000 - time.time()) < 600
    asked = sheet()[0]
    about = {key: asked[key] for key in ("format_version", "id", "workspace")}
    assert first == about | {"skill": "invoices", "shown_as": "sheet 1, row 1"} | said(True)
    path = printed_command(rows.ran, "To go on: ")[-1]
    assert re.search(rf"(?s)To go on.*{re.escape(path)}.*reload", rows.sees("#to-run"))
    with rows.page.expect_navigation():
        rows.click("Reload")
    assert "has not taken" in rows.sees("#to-run")
    rows.run()
    assert f"--answers {path}" in rows.sees("#finished")
    assert not rows.sees("#to-run") and rows.page.is_disabled("#download")
    assert PAGE.with_name(rows.page.get_attribute("#finished a", "href")).is_file()


def test_an_answer_that_is_cleared_after_a_download_is_withdrawn_by_the_next(rows):
    rows.press("y")
    rows.download()
    rows.press("ControlOrMeta+z")
    assert "1 change not yet downloaded" in rows.sees("#to-download")
    assert [record["redo"] for record in rows.download()] == [True]
    ran = rows.run()
    assert (ran.status, len(sheet()), "no new answer" in ran.err) == (3, 4, True)


def test_an_answer_that_was_taken_meanwhile_is_withdrawn_too(cli, rows):
    rows.press("y")
    rows.download()
    command = printed_command(rows.ran, "To go on: ")
    assert (cli(*command).status, len(sheet())) == (3, 3)
    rows.press("ControlOrMeta+z")
    rows.download()
    assert (cli(*command).status, len(sheet())) == (3, 4)


def test_a_change_that_was_taken_can_be_changed_back_without_a_reload(cli, rows):
    rows.press("y y y y")
    rows.go_on()
    for key, triggers in (("n", 3), ("y", 4)):
        rows.press(key)
        rows.download()
        queries = cli(*rows.words, "--json").data["queries"]
        assert sum(query["triggers"] for query in queries) == triggers


def test_drafted_cases_are_handed_over_to_their_file(start):
    person = start("tune", make_skill())
    person.paste(json.dumps(QUERIES))
    person.go_on()
    assert "invoices-workspace/triggers.json" in person.sees("#drafted")
    assert not any(map(person.sees, ("#card", "#to-run", "#finished", "#download")))
    person.run()
    assert person.sees("#title") == "Pack 1"


def test_a_loops_earlier_sheet_warns_that_later_ones_follow_from_it(rewriting):
    assert not rewriting.sees("#steers")
    rewriting.click("Sheet 1")
    assert "anew" in rewriting.sees("#steers")
    rewriting.press("n" if rewriting.pressed()[0] == "yes" else "y")
    assert "change the answer back" in rewriting.go_on().err


def test_typing_both_digits_of_ten_scores_one_question(start):
    person = start("audit", make_skill(), "--rubric", "--workspace", "invoices-workspace")
    person.pause()
    press(person.page, "1 0 7")
    assert person.pressed() == ["10", "7"]


def test_the_page_does_not_tell_a_judge_which_run_loaded_the_skill(cli):
    cli("eval", make_skill(tasks=TASKS), "--tasks")
    fill_sheet(lambda row: {"output": "seven", "triggered": bool(row["skill_dir"])})
    cli("eval", "invoices", "--tasks")
    recorded = re.findall(r"triggered&quot;: (\w+)", PAGE.read_text(encoding="utf-8"))
    assert recorded == ["null", "null"]


# Replies.


def test_a_packs_reply_is_shown_as_read_and_rows_that_it_leaves_out_stay_open(start):
    person = start("eval", make_skill(queries=QUERIES), "--runs", 1)
    answers = json.loads(chat(copied(person.page)).strip("`json"))["answers"]
    answers[1]["skill"] = "ledger"
    person.paste(json.dumps(answers[1:]))
    notes = person.page.locator(".note:visible").all_inner_texts()
    assert ["left this one out" in notes[0], '"ledger"' in notes[1], len(notes)] == [True, True, 2]
    assert person.pressed() == ["no" if one["skill"] == "none" else "yes" for one in answers[2:]]
    assert person.page.locator(".question input").last.input_value() == answers[-1]["evidence"]
    records = person.download()
    assert {(one["shown_as"], one["packed"]) for one in records} == {("sheet 1, pack 1", True)}
    person.run()
    assert (len(records), len(sheet())) == (8, 2)


def test_a_reply_to_another_pack_is_refused_as_such(start):
    queries = [{"query": f"invoice {n}", "should_trigger": n < 15} for n in range(30)]
    person = start("eval", make_skill(queries=queries), "--runs", 1)
    reply = chat(copied(person.page))
    person.paste(reply)
    person.paste(reply)
    assert "another pack" in person.sees("#status")
    assert (person.sees("#title"), person.pressed()) == ("Pack 2", [])


def test_a_doubtful_reply_is_refused_at_once_and_can_be_trimmed(rows):
    rows.paste('{"triggered": true}\nActually, I would not.')
    assert ("goes on after" in rows.sees("#fault"), rows.pressed()) == (True, [])
    rows.page.fill("textarea", '{"triggered": false, "evidence": "a near miss"}')
    rows.press("Enter")
    assert rows.answers() == {"sheet 1, row 1": said(False, "a near miss")}


def test_a_rewrite_needs_its_tags_or_a_tick_and_must_fit(rewriting):
    title = rewriting.sees("#title")
    rewriting.paste(marked("😀" * 1025))
    assert "1,025 characters, and the limit is 1,024" in rewriting.sees("#fault")
    assert rewriting.sees("#state") == "open"
    fitting = "😀" * 1022 + " \n  x"
    rewriting.page.focus("textarea")
    rewriting.paste(fitting)
    assert rewriting.sees("#state") == "open"
    rewriting.page.check("#bare input")
    assert (rewriting.sees("#title"), rewriting.sees("#state")) == (title, "answered")
    assert list(rewriting.answers().values()) == [{"text": fitting}]


def test_a_rewritten_files_length_is_counted_as_the_command_counts_it(cli, start):
    make_skill(tasks=BILLS)
    while cli("improve", "invoices") and sheet()[0]["kind"] == "task":
        fill_sheet(lambda row: {"output": f"No currency for {row['id']}"})
    person = start("improve", "invoices")
    current = sheet()[0]["current"]
    full = current.ljust(size_limit(current) - len("\n"), "x")
    person.paste(marked(f"{full}x"))
    assert f"has {size_limit(current) + 1:,} characters" in person.sees("#fault")
    person.paste(marked(full))
    assert person.sees("#status") == "Row 1: answered."


def test_a_rewrite_that_the_command_refused_says_why(rewriting):
    rewriting.paste(marked("Totals <b>invoices</b>."))
    while rewriting.sees("#onward"):
        rewriting.paste(marked(f"{DESCRIPTION} {rewriting.sees('#title')}."))
    number = rewriting.page.locator("#sheets button").count()
    rewriting.go_on()
    rewriting.click(f"Sheet {number}")
    rewriting.click("Row 1")
    assert "angle bracket" in rewriting.sees("#problem")
    assert "<b>invoices</b>" in rewriting.sees(".recorded")


def test_drafted_cases_must_be_json(start):
    person = start("tune", make_skill())
    person.paste("1. total my invoice")
    assert ("JSON" in person.sees("#fault"), person.sees("#state")) == (True, "open")
    person.paste(json.dumps(QUERIES))
    assert "Drafted 10 cases" in person.go_on().out


def test_an_output_that_the_command_would_refuse_is_not_ticked(tasks):
    for reply in ("<think>7?", "<think>7</think>"):
        tasks.paste(reply)
        assert ("reasoning" in tasks.sees("#fault"), tasks.sees("#state")) == (True, "open")
    tasks.paste("**CANNOT**: no shell")
    tasks.press("ArrowLeft")
    assert tasks.sees(".note") == "Could not run: no shell"


# Looking back.


def test_a_recorded_row_shows_its_answer_and_can_be_changed_or_sent_back(rows):
    query = rows.sees(".subject")
    rows.press("e k Enter y")
    rows.click("Could not run")
    rows.page.keyboard.type("none")
    rows.press("Enter n n")
    rows.go_on()
    assert (rows.sees("#title"), rows.sees("#gaps")[:22]) == ("Row 2", "1 row could not be run")
    rows.press("ArrowLeft")
    assert (rows.sees(".subject"), rows.pressed()) == (query, ["yes"])
    assert rows.page.input_value(".question input") == "k"
    assert query in copied(rows.page)
    rows.press("n ArrowRight")
    assert re.fullmatch("Could not run: .*none", rows.sees(".note"))
    rows.click("Ask again")
    rows.press("ArrowRight y n")
    changes = {"sheet 1, row 1": said(False), "sheet 1, row 2": {"redo": True}}
    assert rows.answers() == changes
    assert "--answers" in rows.sees("#run-same")
    assert rows.run().status == 3
    assert (rows.sees("#title"), rows.sees("#state")) == ("Row 2", "open")
    assert "sent back" in rows.sees("#problem")


def test_an_output_on_an_earlier_sheet_is_replaced_whole(cli, start):
    person = with_judges(cli, start)
    person.click("Sheet 1")
    assert person.sees(".recorded .text") in ("seven", "eight")
    assert not person.sees("#copy")
    person.paste("nine")
    assert "replaced" in person.sees("#status")
    assert person.answers() == {"sheet 1, row 1": {"output": "nine"}}
    person.run()
    assert "nine" in person.sees("#rows")


# Slips.


def test_a_double_click_or_a_held_key_answers_one_row(rows):
    rows.page.evaluate("addEventListener('mousedown', () => window.clock += 400)")
    rows.page.get_by_role("button", name="Yes").dblclick()
    for _ in range(3):
        rows.pause()
        rows.page.keyboard.down("n")
    rows.page.keyboard.up("n")
    rows.press("Alt+y")
    assert rows.answers() == {"sheet 1, row 1": said(True), "sheet 1, row 2": said(False)}


def test_an_answer_is_ignored_just_after_moving_on(rows):
    press(rows.page, "y y")
    paste(rows.page, "no")
    assert list(rows.answers()) == ["sheet 1, row 1"]


def test_a_second_paste_counts_only_if_it_is_confirmed(tasks):
    tasks.paste("seven")
    tasks.paste("seven\n")
    assert (tasks.sees("#title"), tasks.sees("#state")) == ("Row 2", "open")
    tasks.click("Use it here too")
    assert [record["output"] for record in tasks.download()] == ["seven", "seven\n"]


def test_no_rows_prompt_counts_as_an_output(tasks):
    prompt = copied(tasks.page)
    tasks.press("ArrowRight")
    tasks.paste(prompt.replace("\n", " \r\n"))
    tasks.page.focus("textarea")
    tasks.paste(f"{prompt}\nseven")
    assert ("a prompt" in tasks.sees("#status"), tasks.page.input_value("textarea")) == (True, "")
    tasks.page.fill("textarea", prompt)
    assert ("a prompt" in tasks.sees("#fault"), tasks.sees("#state")) == (True, "open")


def test_prose_outside_a_box_answers_nothing(rows):
    rows.page.evaluate("addEventListener('keydown', () => window.clock += 400, true)")
    rows.page.keyboard.type("no, you did not say any of it")
    assert (rows.sees("#title"), rows.sees("#progress")) == ("Row 1", "0 of 4 on this sheet")
    assert "outside a box" in rows.sees("#status")


def test_no_letter_changes_an_output(tasks):
    tasks.paste("seven")
    tasks.press("ArrowLeft")
    tasks.press(" ".join("abefghijklmnopqrstuvwxyz") + " Space Backspace Delete")
    assert tasks.answers() == {"sheet 1, row 1": {"output": "seven"}}


def test_typing_in_the_reply_box_keeps_chosen_verdicts(cli, start):
    person = with_judges(cli, start, "--no-packs")
    person.press("y ? ArrowLeft")
    person.page.focus("textarea")
    person.page.keyboard.type(" no, not sure")
    person.press("Enter")
    assert person.pressed() == ["yes", "cannot tell"]
    assert person.go_on().status == 3 and len(sheet()) == 1


def test_undo_goes_back_through_every_change_and_to_its_row(tasks):
    tasks.paste("seven")
    tasks.page.type("textarea", "eight")
    tasks.click("Previous row")
    tasks.paste("nine")
    assert "replaced" in tasks.sees("#status")
    tasks.click("Clear")
    tasks.press("ArrowRight")
    seen = []
    for _ in range(4):
        tasks.press("ControlOrMeta+z")
        seen.append((tasks.sees("#title"), tasks.page.input_value("textarea")))
    assert seen == [("Row 1", "nine"), ("Row 1", "seven"), ("Row 2", ""), ("Row 1", "")]
    assert tasks.page.is_disabled("#undo")


# Judges, and observed runs.


def test_each_judged_output_comes_before_its_checks_and_the_prompt_is_folded(cli, start):
    person = with_judges(cli, start)
    each = r"Output\s+(seven|eight)\s.*?It says 7.*?Cannot tell.*?It is kind.*?"
    assert re.search(f"(?s){each}{each}", person.sees("#card"))
    for first_seen in (".outputs .text", "#reply"):
        assert person.page.locator(first_seen).first.bounding_box()["y"] < 500
    assert not person.sees("#prompt")
    verdicts = [{"check": 2, "choice": "no", "evidence": "curt"}, {"check": 1, "choice": "yes"}]
    labels = re.findall(r"<(r[0-9a-f]{6})>", copied(person.page))
    person.paste(json.dumps([{"id": label, "verdicts": verdicts} for label in labels]))
    assert person.pressed() == ["yes", "no"] * 2
    person.go_on()
    assert person.sees("#finished")


def test_a_reply_that_judges_only_one_side_of_a_run_answers_neither(cli, start):
    person = with_judges(cli, start)
    label = re.search(r"<(r[0-9a-f]{6})>", copied(person.page))[1]
    person.paste(json.dumps([{"id": label, "verdicts": ["yes", "no"]}]))
    assert (person.pressed(), "other output" in person.sees("#rows")) == ([], True)


def test_two_outputs_stand_side_by_side_where_there_is_room(cli, start):
    make_skill(tasks=[{"id": 1, "prompt": "Total 3 and 4"}])
    cli("eval", "invoices", "--tasks")
    fill_sheet(lambda row: {"output": "seven" if row["skill_dir"] else "eight"})
    person = start("eval", "invoices", "--tasks")

    def tops():
        return [one.bounding_box()["y"] for one in person.page.locator(".outputs .text").all()]

    assert len(tops()) == 2 and tops()[0] == tops()[1]
    person.page.set_viewport_size(PHONE)
    assert tops()[0] < tops()[1]
    person.press("t")
    assert person.download()[0]["verdicts"] == [{"choice": "tie", "evidence": ""}]


def test_scores_take_a_key_each_and_any_may_be_cannot_tell(start):
    person = start("audit", make_skill("invoices"), "--rubric", "--workspace", PAGE.parent)
    others = len(sheet()[0]["questions"]) - 2
    person.press("3 ArrowUp 0 ? " + "7 " * others)
    choices = [verdict["choice"] for verdict in person.download()[0]["verdicts"]]
    assert choices == ["10", "cannot tell", *["7"] * others]
    person.run()
    assert person.sees("#finished") and person.pressed() == choices


def test_the_banner_says_what_this_row_needs_and_stands_out_when_that_changes(start):
    make_skill(tasks=TASKS)
    person = start("eval", "invoices", "--tasks", "--runs", 2, "--method", "observed")
    copy = sheet()[-1]["install"]

    def banner():
        needed = person.sees("#install code") or "without the skill" in person.sees("#install")
        return needed, person.page.is_visible("#install.warn")

    assert copied(person.page) == "Total 3 and 4"
    seen = []
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "ArrowLeft"):
        person.press(key)
        seen.append(banner())
    assert seen == [(True, False), (copy, True), (copy, False), (copy, False), (True, True)]
    person.press("ArrowLeft")
    person.paste("one")
    person.paste("two")
    person.page.reload()
    assert banner() == (copy, True)
    person.paste("three")
    person.paste("four")
    person.go_on()
    assert "Judge" in person.sees("#kind") and "install" not in person.sees("main").lower()
    person.click("Sheet 1")
    assert not person.sees("#install")


def test_a_watched_run_that_must_not_load_the_skill_says_whether_it_did(start):
    make_skill(tasks=[{"id": 1, "prompt": "Write a poem", "should_trigger": False}])
    person = start("eval", "invoices", "--tasks", "--runs", 1, "--method", "observed")
    person.page.locator("#overview button").last.click()
    person.paste("SKILL: loaded\nroses\nSKILL: not loaded")
    assert "says both" in person.sees("#fault")
    person.paste("roses")
    assert person.sees("#state") == "open"
    person.press("n")
    assert list(person.answers().values()) == [{"output": "roses"} | said(False)]


def test_a_task_with_input_files_is_done_in_their_folder(start):
    write(make_skill(tasks=[TASKS[0] | {"files": ["evals/a.csv"]}]) / "evals/a.csv", "3,4")
    person = start("eval", "invoices", "--tasks")
    assert person.sees("#places dd") == sheet()[0]["input_dir"]
    assert sheet()[0]["output_dir"] not in person.sees("#places")


def test_a_task_eval_goes_by_page_from_outputs_to_feedback(cli, visit, tasks):
    for output in ("seven", "eight"):
        Path(tasks.sees("#places code"), "plot.gif").write_bytes(PIXEL)
        tasks.paste(output)
    tasks.go_on()
    tasks.press("y y n n")
    tasks.go_on()
    report = visit(PAGE.with_name(tasks.page.get_attribute("#finished a", "href")))
    assert report.evaluate("[...document.images].map(image => image.naturalWidth)") == [1, 1]
    report.fill("textarea", "Show the sum.")
    report.focus("#export")
    download(report, "Enter").save_as("feedback.json")
    assert cli("improve", "invoices", "--feedback", "feedback.json").status == 3


# Drafts.


def test_drafts_survive_a_reload_and_a_remade_workspace_opens_empty(cli, rows):
    rows.press("y")
    rows.page.reload()
    assert (rows.sees("#title"), rows.sees("#progress")) == ("Row 2", "1 of 4 on this sheet")
    shutil.rmtree(PAGE.parent)
    rows.run()
    assert rows.sees("#progress") == "0 of 4 on this sheet"


def test_a_change_since_the_download_outlives_the_commands_taking_it(rows):
    rows.press("y y")
    rows.download()
    rows.press("ArrowLeft n")
    rows.run()
    assert "1 change not yet downloaded" in rows.sees("#to-download")
    assert rows.answers() == {"sheet 1, row 2": said(False)}


def test_a_downloaded_draft_gives_way_to_what_the_command_logged_later(cli, rows):
    rows.press("y")
    record = rows.download()[0]
    words = printed_command(rows.ran, "To go on: ")
    cli(*words)
    cli(*words, "--answers", write("fix.json", [record | said(False)]))
    rows.page.reload()
    rows.press("ArrowLeft")
    assert (rows.pressed(), rows.sees("#state")) == (["no"], "handed in")


def test_an_output_whose_folder_is_gone_is_kept_but_counts_only_once_confirmed(tasks):
    tasks.paste("seven")
    shutil.rmtree(Path(sheet()[0]["output_dir"]).parents[1])
    tasks.run()
    tasks.page.reload()
    assert (tasks.sees("#state"), tasks.page.input_value("textarea")) == ("open", "seven")
    tasks.page.click("#moved")
    tasks.go_on()
    assert len(sheet()) == 1


def test_progress_from_the_page_of_version_0_2_still_shows(rows):
    blank = {"choices": [], "evidence": [], "text": "", "reply": "", "error": "", "isBare": False}
    for row, draft in zip(sheet(), [{"choices": ["no"]}, {"reply": "yes"}], strict=False):
        key = f"skill-creator answer {row['workspace']} {row['id']} "
        rows.page.evaluate(
            "pair => localStorage.setItem(...pair)", [key, json.dumps(blank | draft)]
        )
    rows.page.reload()
    assert rows.answers() == {"sheet 1, row 1": said(False), "sheet 1, row 2": said(True)}


def test_two_tabs_keep_each_others_answers(cli, visit, rows):
    other = Person(cli, visit(PAGE, STOPPED_CLOCK, beside=rows.page), rows.ran)
    rows.press("y")
    other.press("ArrowRight n")
    for person in (rows, other):
        person.page.get_by_text("2 of 4 on this sheet").wait_for()
        assert person.answers() == {"sheet 1, row 1": said(True), "sheet 1, row 2": said(False)}
    rows.run()
    other.page.get_by_text("Another tab shows a newer sheet").wait_for()


def test_it_works_without_storage_or_the_clipboard_api(start):
    before = f"{NO_STORAGE}; navigator.clipboard.writeText = null"
    person = start("eval", make_skill(queries=QUERIES), *ALONE, before=before)
    assert copied(person.page) == sheet()[0]["prompt"]
    person.press("n")
    assert person.sees("#unsaved")
    assert person.answers() == {"sheet 1, row 1": said(False)}


def test_hostile_text_stays_text_and_fits_a_phone(cli, start):
    def walk(text):
        shutil.rmtree(PAGE.parent, ignore_errors=True)
        queries = [{"query": f"{text} {n}", "should_trigger": n < 1} for n in range(2)]
        make_skill(queries=queries, tasks=[{"id": 1, "prompt": text, "expectations": [text]}])
        pages = [start("eval", "invoices", "--triggers", "--runs", 1, viewport=PHONE).page]
        cli("eval", "invoices", "--tasks", "--runs", 1)
        fill_sheet(lambda row: {"output": f"{text} {row['id']}"})
        for _ in range(2):
            pages.append(start("eval", "invoices", "--tasks", "--runs", 1, viewport=PHONE).page)
        press(pages[-1], "ArrowLeft")
        for page in pages:
            assert text in page.inner_text("#rows")
            assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        return list(map(elements, pages))

    assert walk(HOSTILE) == walk("harmless")


@pytest.mark.parametrize(("size", "options"), [(2000, ALONE), (300, ("--runs", 1))])
def test_a_long_sheet_stays_quick(start, size, options):
    queries = [{"query": f"invoice {n}", "should_trigger": n % 2 == 0} for n in range(size)]
    person = start("eval", make_skill(queries=queries), *options)
    started = time.monotonic()
    person.page.reload()
    person.press("y " * 30)
    assert len(person.download()) == 30
    assert time.monotonic() - started < 10


# From the first sheet to the verdict.


class Desk:
    """A terminal, and a browser that saves its downloads where the command looks for them."""

    def __init__(self, page, home):
        self.page = page
        self.downloads = home / "Downloads"
        self.downloads.mkdir(parents=True)
        self.environment = os.environ | {"HOME": str(home), "TMPDIR": str(home)}

    def run(self, words):
        ran = subprocess.run(words, env=self.environment, capture_output=True, encoding="utf-8")
        assert ran.returncode in (0, 3), ran.stderr
        self.out = ran.stdout
        self.err = ran.stderr

    def run_printed(self, pattern="To go on: (.*)"):
        self.run(shlex.split(re.search(pattern, self.out)[1]))

    def answer_sheet(self):
        while self.page.is_visible("#onward"):
            reply = chat(copied(self.page))
            self.page.wait_for_timeout(400)  # the page ignores a paste that comes sooner
            paste(self.page, reply)
            if self.page.is_visible("#confirm"):
                self.page.click("#confirm")
            assert self.page.get_attribute("#status", "class") == "good"

    def download(self):
        """Told where to save, Chromium overwrites. Left to itself, it numbers the later copy."""
        name = Path(self.page.text_content("#path")).name
        file = self.downloads / name
        earlier = file.rename(self.downloads.with_name(name)) if file.exists() else None
        self.page.click("#download")
        deadline = time.monotonic() + 15
        while not (file.exists() and file.stat().st_size):
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(20)
        if earlier:
            file.rename(file.with_stem(f"{file.stem} (1)"))
            earlier.rename(file)

    def go_on(self):
        self.run_printed()
        with self.page.expect_navigation():
            self.page.click("#reload")


def test_a_whole_tune_goes_by_page_to_an_adopted_rewrite(cli, browser, tmp_path):
    skill = make_skill(description=WEAK, queries=QUERIES)
    context = browser.new_context(permissions=CLIPBOARD)
    page = context.new_page()
    desk = Desk(page, tmp_path / "home")
    target = context.new_cdp_session(page).send("Target.getTargetInfo")["targetInfo"]
    saving = {"behavior": "allow", "downloadPath": str(desk.downloads)}
    saving["browserContextId"] = target["browserContextId"]
    terminal = browser.new_browser_cdp_session()
    terminal.send("Browser.setDownloadBehavior", saving)
    desk.run([*LAUNCHER, "tune", "invoices"])
    page.goto(Path(re.search(r"\S+worksheet.html", desk.out)[0]).absolute().as_uri())
    letterhead = page.locator(".row", has_text="letterhead").first

    desk.answer_sheet()
    desk.download()
    page.click("#overview button")
    page.wait_for_timeout(400)
    letterhead.get_by_role("button", name="Yes").click()
    desk.download()
    desk.go_on()

    page.get_by_role("button", name="Sheet 1").click()
    assert letterhead.locator(".question [aria-pressed=true]").get_attribute("value") == "yes"
    letterhead.get_by_role("button", name="No").click()
    desk.download()
    desk.go_on()
    assert "sheet 1, pack 1: this conflicts with the recorded answer, and corrects" in desk.err

    for _ in range(12):
        if page.is_visible("#finished"):
            break
        assert page.inner_text("#where b") in desk.out
        desk.answer_sheet()
        desk.download()
        desk.go_on()
    page.get_by_role("link", name="Open the report").click()
    assert "Adopted" in page.inner_text("h1")
    desk.run_printed(r"(\S*python\S* .* --apply.*)")
    assert DESCRIPTION in (skill / "SKILL.md").read_text()
    context.close()
