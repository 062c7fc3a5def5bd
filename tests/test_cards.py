"""What a case's card says of its runs, and which of their files a report holds."""

import base64
import gzip
import html
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from pathlib import Path

import pytest

from making import TOKEN
from skill_creator.common.snapshots import load_file, text_file
from skill_creator.common.steps import Step
from skill_creator.render.page import MAX_TEXT, as_page, folder_hider
from skill_creator.tasks import cards, previews
from skill_creator.tasks.grading import grade_tasks
from skill_creator.tasks.report import task_report
from skill_creator.tasks.runs import OLD_SKILL, CaseResult, Grade, Message, TaskResults, TaskRun
from test_documents import said, word, workbook

STEP = Step(tool="sh", kind="shell", input="make", output="built")
SECRET = f"key {TOKEN} ".encode()


def page_of(*cases, **names):
    return as_page(task_report(grade_tasks(TaskResults(skill_name="s", cases=cases, **names))))


def case(*runs, name="1", **fields):
    return CaseResult(id=name, prompt="p", candidate=runs, **fields)


def run(passed=True, **fields):
    return TaskRun(**{"grades": [Grade("check", passed)], **fields})


def words(page):
    markup = page[page.index("<article") : page.rindex("</article>")]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def embedded(page):
    return [base64.b64decode(data) for data in re.findall(r'="data:[^,"]*,([^"]*)"', page)]


def stored(folder, name, content):
    (folder / name).write_bytes(content)
    return load_file(folder / name, name)


def zipped(content, name="a.txt"):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return stream.getvalue()


def tarred(content, name):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        entry = tarfile.TarInfo(name)
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


def pdf(stream):
    return b"%PDF-1.4\nstream\n" + stream + b"\nendstream\n"


def test_failures_come_first_and_are_open_unless_they_repeat():
    runs = [run(), run(False), TaskRun(error="timed out"), run(False)]
    page = page_of(case(run(), name="fine"), case(*runs, name="mixed"))
    assert re.findall(r"Case (\w+)</h3>", page) == ["mixed", "fine"]
    folds = re.findall(r"<details( open)?[^>]*><summary>Run (\d)", page)
    assert folds == [(" open", "2"), ("", "4"), ("", "3"), ("", "1")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"loaded": True}, ["loaded"]),
        ({"loaded": False}, ["not loaded"]),
        ({"steps": [STEP]}, ["load not seen"]),
        ({}, []),
    ],
)
def test_only_a_side_with_a_skill_says_whether_it_was_loaded(fields, expected):
    both = case(run(**fields), baseline=[run(**fields)])
    loads = "not loaded|loaded|load not seen"
    assert re.findall(loads, words(page_of(both))) == expected
    assert re.findall(loads, words(page_of(both, baseline_name=OLD_SKILL))) == expected * 2


def test_a_run_shows_what_is_known_of_it():
    grades = [Grade("a", True, required=True), Grade("b", False), Grade("c", True, scored=False)]
    steps = [STEP, Step(tool="fetch", kind="other", input={"n": [1]}, error="refused")]
    known = run(
        grades=grades, steps=steps, steps_self_reported=True, deleted=["x"], cost_usd=2, model="m"
    )
    shown = words(page_of(case(known, history=[Message("user", "Hello")], notes=["No `cap`."])))
    for expected in (
        "1 earlier message user Hello",
        "note No cap .",
        "1 of 2 checks · $2.00 · m pass a required fail b pass c not scored",
        "Deleted 1 file x",
        "2 steps 1 failed self-reported shell make Input to sh make Output built",
        "fetch 1 failed Input to fetch n: [1] Error refused",
    ):
        assert expected in shown
    assert "step" not in words(page_of(case(run())))
    assert "No steps" in words(page_of(case(run(steps=[]))))


def test_a_case_that_was_not_run_has_its_reason_and_checks():
    skipped = case(not_run="It needs a server.", checks_not_run=[Grade("Calls it", None)])
    assert words(page_of(skipped)) == "Case 1 p not run It needs a server. not run Calls it"


def test_a_large_report_keeps_its_detail_for_the_failures(monkeypatch):
    monkeypatch.setattr(cards, "ROOM_IN_FULL", 1)
    page = words(page_of(case(run(steps=[STEP]), run(False, steps=[STEP]))))
    failed, passed = page.split("Run 1 of 2")
    assert "Output built" in failed
    assert "1 step shell make" in passed
    assert ("Output built" in passed, cards.IN_BRIEF in passed) == (False, True)
    monkeypatch.setattr(cards, "ROOM_FOR_STEPS", 1)
    page = words(page_of(case(run(False), run(steps=[STEP]))))
    assert ("1 step" in page, "shell make" in page) == (True, False)


def test_a_failures_files_get_the_room_and_the_rest_are_named(monkeypatch, tmp_path):
    monkeypatch.setattr(previews, "MAX_EMBEDDED", 150)
    first, second = (stored(tmp_path, name, name.encode() + bytes(99)) for name in "ab")
    page = page_of(case(run(files=[first]), run(False, files=[second]), run(files=[second])))
    assert embedded(page) == [b"b" + bytes(99)]
    assert re.search("a 100 bytes Not in this report: .* did not fit", words(page))


def test_tables_are_drawn_and_say_where_they_are_cut(tmp_path):
    long = text_file("a.tsv", "a\tb\n" + '"1\t2"\t3\n' * 101)
    book = workbook(tmp_path / "b.xlsx", "<row><c><f>A2</f></c></row>")
    page = page_of(case(run(files=[long, book, text_file("c.csv", '"a"b,c')])))
    assert page.count("<td>1\t2</td>") == 100
    assert "first 100 of 101 rows" in page
    assert "<td>[=A2, not computed]</td>" in page
    assert '>"a"b,c</div>' in page


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"\0" + SECRET, "looks like"),
        (SECRET.decode().encode("utf-16"), "looks like"),
        (zipped(zipped(SECRET * 9)), "looks like"),
        (gzip.compress(SECRET * 9, mtime=0), "looks like"),
        (pdf(zlib.compress(SECRET * 9)), "looks like"),
        (pdf(base64.a85encode(zlib.compress(SECRET)) + b"~>"), "looks like"),
        (zipped("A=1", "app/.env"), "holds a credential file"),
        (gzip.compress(tarred(b"A=1", ".env"), mtime=0), "holds a credential file"),
        (lzma.compress(SECRET), "could not be unpacked"),
        (zipped(SECRET)[:-30], "could not be unpacked"),
        (zipped(bytes(20_001)), "could not be unpacked"),
        (zipped(f"at {Path.cwd()}/a"), "names a folder"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_masked_is_left_out(tmp_path, monkeypatch, content, why):
    monkeypatch.setattr(previews, "MAX_UNPACKED", 20_000)
    page = page_of(case(run(files=[stored(tmp_path, "a.png", content)])))
    assert embedded(page) == []
    assert why in words(page)


def test_a_secret_in_pieces_in_an_office_file_keeps_it_out(tmp_path):
    split = f"<w:p><w:t>key {TOKEN[:9]}</w:t><w:t>{TOKEN[9:]}</w:t></w:p>"
    clean = word(tmp_path / "clean.docx", said("Total"))
    page = page_of(case(run(files=[word(tmp_path / "a.docx", split), clean])))
    assert embedded(page) == [clean.path.read_bytes()]
    assert "key [hidden]" in words(page)


def test_text_is_embedded_masked_and_a_credential_file_not_at_all(tmp_path):
    padding = "a b\n" * 300_000  # too large to be held as text
    files = [
        stored(tmp_path, "a.html", f"{padding}{TOKEN} file://{Path.cwd()}/a".encode()),
        text_file("copy.txt", "PASSWORD=swordfish"),
        text_file(".env", "PASSWORD=swordfish"),
    ]
    page = page_of(case(run(files=files)))
    assert embedded(page) == [f"{padding}[hidden] file://a".encode()]
    assert "hidden here and in the download" in page
    assert "swordfish" not in page


def test_no_part_of_a_secret_is_left_by_a_cut_or_in_an_attribute():
    def ending(limit):
        return " " * (limit - 20) + TOKEN

    step = Step(tool="sh", kind="read", input=ending(160), output=ending(cards.MAX_STEP_TEXT))
    files = [text_file(f"{TOKEN}.svg", "a"), text_file("a.csv", ending(previews.MAX_CELL))]
    leaky = run(output=ending(MAX_TEXT), steps=[step], files=files)
    page = page_of(CaseResult(id="1", prompt=f"Read {Path.cwd()}/a", candidate=[leaky]))
    assert TOKEN[:12] not in page
    assert f"{Path.cwd()}/" not in page


def test_a_folder_is_hidden_with_nothing_after_it(monkeypatch):
    monkeypatch.setenv("HOME", "/home/jane")
    hidden = folder_hider()(r'cd /home/jane && ls; "a\n/home/jane/b" /home/janet')
    assert hidden == r'cd ~ && ls; "a\n~/b" /home/janet'
