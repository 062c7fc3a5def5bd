"""The reports, opened from a file in headless Chromium."""

import json
import os
import re
import select
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from browsing import HOSTILE, PIXEL, download, elements, visiting
from skill_creator.common.provenance import AnsweredBy
from skill_creator.common.snapshots import File, load_file, stored_name, text_file
from skill_creator.common.steps import Step as Call
from skill_creator.library.audit import Audit, Collision, Ranked
from skill_creator.library.report import audit_report
from skill_creator.library.rubric import WEIGHTS, Rubric
from skill_creator.loops.history import CaseChange, LoopResult, Step
from skill_creator.loops.report import HEADLINES, loop_report
from skill_creator.render.markup import tag
from skill_creator.render.page import MAX_ROWS, as_page
from skill_creator.skills.rules import Problem
from skill_creator.tasks.grading import grade_tasks
from skill_creator.tasks.report import task_report
from skill_creator.tasks.runs import CaseResult, Grade, Message, Preference, TaskResults, TaskRun
from skill_creator.triggers.grading import compare_triggers, grade_triggers
from skill_creator.triggers.report import trigger_report
from skill_creator.triggers.sets import TriggerRun

CLI = Path(__file__).parents[1] / "scripts" / "cli.py"

visit = pytest.fixture(visiting, name="visit")


# Sample results, with `text` wherever somebody else's words can stand.


def trigger_grade(text, *outcomes):
    runs = [
        TriggerRun(
            query=f"{text} {n}",
            should_trigger=should,
            triggered=did,
            evidence=text,
            error=text if did is None else None,
        )
        for n, (should, did) in enumerate(outcomes)
    ]
    return grade_triggers(runs, text, who(text))


def task_run(text, passed=True, **fields):
    files = [text_file(f"{text}.{kind}", f"<svg>{text}") for kind in ("txt", "tsv", "md")]
    run = TaskRun(
        output=text,
        files=files,
        grades=[Grade(text, passed, text)],
        steps=[Call(tool=text, kind="other", input={text: text}, output=text, error=text)],
        deleted=[text],
        model=text,
    )
    return replace(run, **fields)


def task_grade(text, *cases):
    case = CaseResult(
        id=text,
        prompt=text,
        candidate=[task_run(text), task_run(text, error=text)],
        baseline=[task_run(text, False), task_run(text, None)],
        preferences=[Preference("tie", text)],
        history=[Message(text, text)],
        notes=[text],
    )
    results = TaskResults(skill_name=text, cases=cases or [case], skipped=[text])
    return grade_tasks(results, who(text))


def loop_result(text, **changes):
    first = Step(
        version="v0",
        parent=None,
        expectation_pass_rate=0.25,
        outcome="baseline",
        text=f"old {text}",
    )
    refused = Step(
        version="v1", parent="v0", outcome="refused", reason=f"too long {text}", text=text
    )
    kept = Step(
        version="v2",
        parent="v0",
        expectation_pass_rate=0.75,
        outcome="kept",
        note=text,
        text=f"new {text}",
    )
    unseen = CaseChange(prompt=f"unseen {text}", held_out=True, pairs=2, before=1.0, after=0.5)
    seen = replace(unseen, prompt=f"seen {text}", held_out=False, before=0.5, after=1.0)
    result = LoopResult(
        command="improve",
        skill_name=text,
        file=text,
        adopted=True,
        verdict="adopted",
        reasons=[text],
        current_best="v2",
        finalist="v2",
        diff=f"--- a/f\n+++ b/f\n@@\n----\n+{text}\n",
        before=0.5,
        after=0.75,
        held_out_delta=-0.5,
        held_out_cases=1,
        stolen=[text],
        cases=[replace(seen, before_run=task_run(text, False), after_run=task_run(text)), unseen],
        iterations=[first, refused, kept],
        calls={"task": 12, "judge": 7},
    )
    return replace(result, **changes)


def ranked(name, length=40, total=None, fault="it is short"):
    scores = dict.fromkeys(WEIGHTS) | {"workflow": 7}
    rubric = Rubric(scores=scores, advice={"workflow": fault}, total=total, out_of=75)
    return Ranked(
        name=name,
        path=f"lib/{name}-2",
        weakness=1,
        next_step="Lengthen it.",
        errors=0,
        warnings=1,
        has_evals=False,
        description_length=length,
        rubric=rubric if total else None,
        findings=[Problem("description-short", 3, fault).found_in(f"lib/{name}-2/SKILL.md")],
    )


def library(text, *skills):
    return Audit(
        skills=skills or [ranked(text, total=50, fault=text)],
        collisions=[Collision(skills=(text,) * 2, paths=(text,) * 2, likeness=0.6, shared=[text])],
        duplicates={text: [text]},
        listing_size=9000,
        listing_budget=8000,
        without_evals=1,
        shared_faults={},
    )


def who(text):
    return [AnsweredBy(kind="trigger", answerer=text, method="self-assessed", answers=3)]


def compared(text):
    grade = trigger_grade(text, (True, True), (False, True), (True, None))
    comparison = compare_triggers(grade, trigger_grade(text, (True, False)))
    return trigger_page(replace(grade, comparison=comparison))


def trigger_page(grade):
    return as_page(trigger_report(grade))


def task_page(grade):
    return as_page(task_report(grade))


def loop_page(result):
    return as_page(loop_report(result))


def audit_page(audit):
    return as_page(audit_report(audit))


REPORTS = {
    "triggers": compared,
    "tasks": lambda text: task_page(task_grade(text)),
    "improve": lambda text: loop_page(loop_result(text)),
    "tune": lambda text: loop_page(loop_result(text, command="tune")),
    "audit": lambda text: audit_page(library(text)),
}


# Every page.


def test_only_what_tag_made_is_markup():
    bold = tag("b.x", "<", title='"')
    assert tag("p", bold, [None, "&"]) == '<p><b class="x" title="&quot;">&lt;</b>&amp;</p>'
    assert "<b" not in tag("p", f"{bold}!")


@pytest.mark.parametrize("name", REPORTS)
def test_hostile_text_stays_text_and_fits_a_phone(visit, name):
    page = visit(REPORTS[name](HOSTILE), viewport={"width": 360, "height": 700})
    assert elements(page) == elements(visit(REPORTS[name]("harmless")))
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert HOSTILE in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_reads_without_scripts(visit, name):
    page = visit(
        REPORTS[name]("发票"), java_script_enabled=False, viewport={"width": 360, "height": 700}
    )
    assert page.inner_text("h1").endswith(".")
    assert page.locator("figure svg").first.bounding_box()["width"] > 250
    assert "发票" in "".join(page.locator("section").all_inner_texts())
    assert page.locator("button:visible, textarea:visible, input:visible").count() == 0


def test_the_policy_stops_markup_that_slips_through(visit, tmp_path):
    (tmp_path / "beside.gif").write_bytes(PIXEL)
    slipped = "<main><script>document.title = 'ran'</script><img src='beside.gif'>"
    page = visit(compared("plain").replace("<main>", slipped))
    assert page.title() != "ran"
    assert page.evaluate("document.images[0].naturalWidth") == 0
    assert any("Content Security Policy" in fault for fault in visit.faults)
    visit.faults.clear()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_enough_contrast(visit, scheme):
    page = visit(REPORTS["improve"]("plain"), color_scheme=scheme)
    pairs = page.evaluate(
        """() => {
          const pen = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
          const rgb = colour => {
            pen.fillStyle = colour;
            pen.fillRect(0, 0, 1, 1);
            return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
          };
          const behind = e => getComputedStyle(e).backgroundColor === 'rgba(0, 0, 0, 0)'
            ? behind(e.parentElement) : getComputedStyle(e).backgroundColor;
          return [...document.querySelectorAll('h1, a, small, th, .badge, .diff div')]
            .map(e => [rgb(getComputedStyle(e).color), rgb(behind(e))]);
        }"""
    )

    def light(colour):
        red, green, blue = (((part / 255 + 0.055) / 1.055) ** 2.4 for part in colour)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    ratios = [light(ink) / light(ground) for ink, ground in pairs]
    assert min(ratio if scheme == "dark" else 1 / ratio for ratio in ratios) >= 4.5


def test_pages_are_the_same_bytes_in_another_process():
    code = "import test_pages as t; print(ascii([make('x') for make in t.REPORTS.values()]))"
    paths = os.pathsep.join([str(CLI.parent), str(Path(__file__).parent)])
    other = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": paths}, text=True
    )
    assert other.strip() == ascii([make("x") for make in REPORTS.values()])


# The reports.


def test_triggers_list_misses_first_and_unmeasured_apart(visit):
    page = visit(trigger_page(trigger_grade("q", (True, True), (True, None), (False, True))))
    assert page.locator("tbody .prose").all_inner_texts() == ["q 2", "q 1", "q 0"]
    assert page.locator("h2").all_inner_texts() == [
        "Rates over queries",
        "Misses 1",
        "Unmeasured 1",
        "Went the right way 1",
    ]
    assert page.locator("td data").all_inner_texts() == ["1 of 1", "not measured", "1 of 1"]
    assert "self-assessed" in page.inner_text("header")


def test_the_chart_draws_each_rate_and_its_interval(visit):
    grade = trigger_grade("q", *[(True, True)] * 3, (True, False))
    accuracy = visit(trigger_page(grade)).locator("figure svg").first
    scale, dot, bar = (
        part.bounding_box()
        for part in (accuracy, accuracy.locator("circle"), accuracy.locator(".range"))
    )
    edges = (dot["x"] + dot["width"] / 2, bar["x"], bar["x"] + bar["width"])
    drawn = [(edge - scale["x"]) / scale["width"] for edge in edges]
    assert drawn == pytest.approx([0.75, *grade.summary.intervals["accuracy"]], abs=0.02)


def test_long_lists_are_cut_and_say_so():
    html = trigger_page(trigger_grade("q", *[(True, False)] * (MAX_ROWS + 1)))
    assert html.count('class="prose"') == MAX_ROWS
    assert f"first {MAX_ROWS} of {MAX_ROWS + 1}" in html


def test_empty_results_still_make_a_page(visit):
    assert "Nothing measured" in visit(trigger_page(grade_triggers([]))).inner_text("h1")
    empty = replace(library("x"), skills=[], collisions=[], duplicates={})
    assert "0 skills" in visit(audit_page(empty)).inner_text("h1")


def test_tasks_show_every_run_and_file_and_never_zero_for_unmeasured(visit, tmp_path):
    book, lost = (
        File("book.xlsx", "ab" * 32, None, None),
        File("lost.png", "cd" * 32, tmp_path / "gone", None),
    )
    runs = [task_run("first", files=[book, lost], tokens=1200), task_run("second")]
    case = CaseResult(id="1", prompt="p", candidate=runs, baseline=[task_run("plain", False)])
    page = visit(task_page(task_grade("s", case)))
    cells = page.locator("table").first.locator("tbody tr").last.locator("td").all_inner_texts()
    assert cells == ["No skill", "0%", "not measured", "not measured", "1", "0"]
    left, right = (page.locator(".run").nth(n).bounding_box() for n in (0, 1))
    assert left["y"] == right["y"] and left["x"] < right["x"]
    assert all(stored_name(file) in page.inner_text("article") for file in (book, lost))
    assert "second" not in page.inner_text("article")
    page.get_by_text("Run 2 of 2").press("Enter")
    assert "second" in page.inner_text("article")


def files_page(*files, reply=""):
    case = CaseResult(id="1", prompt="p", candidate=[TaskRun(output=reply, files=files)])
    return task_page(task_grade("s", case))


def test_a_step_opens_and_an_undecided_badge_keeps_to_one_line(visit):
    steps = [Call(tool="sh", kind="shell", input={"command": "make all"}, error="no rule")]
    case = CaseResult(id="1", prompt="p", candidate=[task_run("x", None, steps=steps)])
    page = visit(task_page(task_grade("s", case)))
    page.get_by_text("1 step").click()
    assert page.inner_text(".steps li") == "shell make all failed"
    page.click(".steps li summary")
    assert "no rule" in page.inner_text(".steps li")
    badge = page.locator(".grades .badge")
    assert badge.evaluate("e => e.scrollWidth <= e.clientWidth && e.clientHeight < 30")


def test_each_file_downloads_from_the_page_alone_as_it_was(visit, tmp_path):
    contents = {
        "a.gif": PIXEL + bytes(1_200_000),
        "copy.gif": PIXEL + bytes(1_200_000),
        "发票.csv": "\ufeffa,b\r\n1,é\r\n".encode(),
        "all.bin": bytes(range(256)),
        "empty.txt": b"",
        "a.pdf": b"%PDF-1.4\n",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    html = files_page(*(load_file(tmp_path / name, f"out/{name}") for name in contents))
    assert 1_600_000 < len(html) < 1_700_000
    page = visit(html)
    saved = {}
    for button in page.locator(".download").all():
        button.focus()
        file = download(page, "Enter")
        saved[file.suggested_filename] = file.path().read_bytes()
    assert saved == contents
    for image in page.locator("img").all():
        image.scroll_into_view_if_needed()
        assert image.evaluate("async image => (await image.decode(), image.naturalWidth)") == 1


def test_an_image_that_cannot_be_drawn_says_so(visit):
    page = visit(files_page(text_file("a.svg", "<svg>")))
    page.get_by_text("not an image that the browser can draw").wait_for()
    assert not page.is_visible("img")


@pytest.mark.parametrize(
    ("source", "drawn"),
    [
        (
            "# A *b*\n**c** `<d>`",
            "<p>A <em>b</em></p><p><strong>c</strong> <code>&lt;d&gt;</code></p>",
        ),
        (
            "2. a\n   - b",
            '<ol start="2"><li value="2"><p>a</p><ul><li><p>b</p></li></ul></li></ol>',
        ),
        (
            "a|b\n-|-\n1\\|2|3",
            "<table><tr><th>a</th><th>b</th></tr><tr><td>1|2</td><td>3</td></tr></table>",
        ),
        ("```py\n# *a*\n```\n> b\n---", "<pre># *a*</pre><blockquote><p>b</p></blockquote><hr>"),
        ("[a](javascript:b)", "<p><u>a</u><span> (javascript:b)</span></p>"),
        ("2*3*4, a_b_c, __init__, *.csv", "<p>2*3*4, a_b_c, __init__, *.csv</p>"),
    ],
)
def test_markdown_is_drawn_and_its_source_is_kept(visit, source, drawn):
    page = visit(files_page(reply=source))
    assert re.sub(' class="[^"]*"', "", page.inner_html(".paper")) == drawn
    assert source in page.text_content(".markdown")


def test_an_html_output_is_shown_with_its_own_files_and_reaches_nothing(visit, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        html = (
            f'<meta http-equiv="refresh" content="0;{url}"><link rel="preconnect" href="{url}">'
            f'<link rel="stylesheet" href="s.css"><style>@import "{url}";</style>'
            f'<a href="{url}" target="_top">go</a><img src="../a.gif"><img src="{url}">'
            f'<iframe src="{url}"></iframe><script>document.body.append("ran")</script>'
        )
        svg = f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{url}"/></svg>'
        (tmp_path / "a.gif").write_bytes(PIXEL)
        files = [
            text_file("site/a.html", html),
            text_file("site/s.css", f"a {{ color: rgb(1, 2, 3); background: url({url}) }}"),
            text_file("a.svg", svg),
            load_file(tmp_path / "a.gif", "a.gif"),
        ]
        page = visit(files_page(*files, reply=f"![a]({url}) ![b](a.gif) <img src={url}>"))
        page.locator(".frame").scroll_into_view_if_needed()
        frame = page.frame_locator("iframe")
        frame.locator("a").click()
        assert frame.locator("body").inner_text() == "go"
        assert frame.locator("a").evaluate("a => getComputedStyle(a).color") == "rgb(1, 2, 3)"
        assert frame.locator("img").evaluate_all("all => all.map(i => i.naturalWidth)") == [1, 0]
        assert frame.locator("a").evaluate("() => origin") == "null"
        assert (page.url[:5], page.locator(".paper img").count()) == ("file:", 1)
        assert select.select([server], [], [], 0.5)[0] == []
    visit.faults.clear()  # the policy's own refusals


def test_feedback_is_kept_and_exported_but_not_carried_to_new_outputs(visit, tmp_path):
    def report(output):
        cases = [
            CaseResult(id=name, prompt=f"{HOSTILE}\r\n{name}", candidate=[task_run(output)])
            for name in "12"
        ]
        return task_page(task_grade("bills", *cases))

    page = visit(report("old"))
    page.locator("textarea").first.fill("  ")
    page.locator("textarea").last.fill("更短一些")
    page.reload()
    page.focus("#export")
    file = download(page, "Enter")
    reviews = [{"case": "2", "prompt": f"{HOSTILE}\r\n2", "feedback": "更短一些"}]
    assert file.suggested_filename == "feedback.json"
    assert json.loads(file.path().read_bytes()) == {
        "format_version": 1,
        "skill_name": "bills",
        "reviews": reviews,
    }
    (tmp_path / "page.html").write_text(report("new"), encoding="utf-8")
    page.reload()
    assert page.locator("textarea").last.input_value() == ""


def test_two_tabs_of_a_report_keep_each_others_feedback(visit):
    cases = [CaseResult(id=name, prompt=name, candidate=[task_run("x")]) for name in "12"]
    html = task_page(task_grade("bills", *cases))
    first = visit(html)
    second = visit(html, beside=first)
    first.locator("textarea").first.fill("shorter")
    second.locator("textarea").last.fill("kinder")
    for page in (first, second):
        page.get_by_text("Feedback on 2 of 2").wait_for()
        page.focus("#export")
        reviews = json.loads(download(page, "Enter").path().read_bytes())["reviews"]
        assert [review["feedback"] for review in reviews] == ["shorter", "kinder"]


def test_a_loop_shows_its_attempts_and_what_changed(visit):
    result = loop_result("x", command="tune")
    page = visit(loop_page(result))
    assert page.inner_text("h1") == HEADLINES["adopted"]
    attempts = page.locator("#versions-with-their-training-scores")
    assert attempts.locator(".badge").all_inner_texts() == ["baseline", "refused", "kept"]
    assert attempts.locator("circle").count() == 2
    assert "too long x" in attempts.inner_text()
    assert page.locator("#before-and-after .prose").all_inner_texts() == ["old x", "new x"]
    assert page.locator(".diff .bad, .diff .good").all_text_contents() == ["----", "+x"]
    cases = page.locator("#case-by-case td:first-child").all_inner_texts()
    assert cases == ["unseen x held out", "seen x"]  # losses first


def test_a_loop_without_a_finalist_has_no_after():
    result = loop_result("x", adopted=False, verdict="no-better", finalist=None, diff="", cases=[])
    assert "Before and after" not in loop_page(result)


def test_the_audit_sorts_and_filters_by_keyboard(visit):
    skills = ranked("b", 1000), ranked("c", 9, 60, "it rambles"), ranked("a", 80, 7.5)
    page = visit(audit_page(library("x", *skills)))

    def order(column=None):
        if column:
            page.get_by_role("button", name=column).press("Enter")
        return "".join(page.locator(".sortable td > b:visible").all_inner_texts())

    assert [order("Description length"), order("Description length"), order("Skill")] == [
        "cab",
        "bac",
        "abc",
    ]
    assert [order("Rubric"), order("Rubric"), order("Rank")] == ["acb", "cab", "bca"]
    assert "60 of 75" in page.text_content(".sortable")
    page.keyboard.type("/RAMBLES")
    assert (order(), page.inner_text("#matches")) == ("c", "These words are in 1 of 3")


def test_the_audits_filter_counts_as_its_header_does(visit):
    # One is only named after the rule, and one has its finding past those that are listed.
    named = replace(ranked("long-body"), has_evals=True)
    late = Problem("long-body", 9, "it is long").found_in("lib/late-2/SKILL.md")
    many = replace(ranked("late"), findings=[*ranked("late").findings * 25, late], errors=1)
    audit = replace(library("x", named, many), shared_faults={"long-body": 1})
    page = visit(audit_page(audit))
    buttons = page.locator(".shortcuts button")
    assert buttons.all_inner_texts() == ["with errors", "without evals", "long-body"]
    for button in buttons.all():
        button.click()
        assert page.inner_text("#matches") == "1 of 2"
        assert page.locator(".sortable td > b:visible").all_inner_texts() == ["late"]
