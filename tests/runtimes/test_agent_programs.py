"""The example adapters, driving the real agent programs against a scripted model. See run.sh.

A scripted model calls a tool whatever it was shown, so the tests also read what reached it.
"""

import fcntl
import importlib
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from agent_programs import PROGRAMS, run_folder
from scripted_model import INPUT_TOKENS, OUTPUT_TOKENS, REFUSAL, Failure, ScriptedModel

pytestmark = pytest.mark.runtimes

ROOT = Path(__file__).parents[2]
NAME = "invoice-reader"
DESCRIPTION = "Reads invoices (发票). Use when: totals are wanted, as in bill #12"
QUERY = "--total of the three bills, in 人民币 please"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PATIENCE_SECONDS = 120


@pytest.fixture(scope="session")
def loopback():
    """Start no program outside run.sh's namespace, whose loopback starts out down."""
    if "AGENT_PROGRAMS" not in os.environ or Path("/proc/net/route").read_text().splitlines()[1:]:
        pytest.exit("Start these tests with `make test-runtimes`.", returncode=2)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@pytest.fixture(params=PROGRAMS, ids=lambda program: program.adapter)
def program(request):
    return request.param


@pytest.fixture
def model(loopback):
    with ScriptedModel() as server:
        yield server
        server.shutdown()


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def adapter(program, model, home, monkeypatch):
    for name, value in {"HOME": str(home), **program.connect(home, model.url)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(ROOT / "adapters-examples")
    return importlib.import_module(program.adapter)


@pytest.fixture
def skill_file(adapter):
    return lambda seen, name=NAME: (
        f"{run_folder(seen)}/{adapter.runtime.skills_folder}/{name}/SKILL.md"
    )


@pytest.fixture
def load(program, skill_file):
    return lambda name=NAME: lambda seen: program.load(name, skill_file(seen, name))


@pytest.fixture
def installed_copy(program, home):
    for folder in program.user_skills:
        make_skill(home / folder, "The installed description", "The installed body")


@pytest.fixture
def task(tmp_path):
    (tmp_path / "in/bills").mkdir(parents=True)
    (tmp_path / "in/bills/march.txt").write_text("March came to 41 euros")
    (tmp_path / "out").mkdir()
    return {
        "task": "Add up the bills",
        "skill_name": NAME,
        "skill_dir": str(
            make_skill(tmp_path / "staged", "The staged description", "The staged body")
        ),
        "files": [str(tmp_path / "in/bills/march.txt")],
        "input_dir": str(tmp_path / "in"),
        "output_dir": str(tmp_path / "out"),
    }


def make_skill(parent, description, body):
    (parent / NAME).mkdir(parents=True)
    head = f"name: {NAME}\ndescription: {description}\nallowed-tools: Read, Write, Bash"
    (parent / NAME / "SKILL.md").write_text(f"---\n{head}\n---\n{body}\n")
    return parent / NAME


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        if os.path.realpath(link).startswith(folder):
            found.append(link.parent.name)
    return found


def test_a_load_is_seen_and_ends_the_run(adapter, program, model, load):
    returned = threading.Event()
    waits = []
    model.script = [load(), lambda seen: waits.append(returned.wait(PATIENCE_SECONDS)) or "Done."]

    answer = adapter.run_query_with_skill(QUERY, NAME, DESCRIPTION)
    survivors = processes_in(run_folder(model.seen[0]))
    returned.set()

    assert answer["triggered"] is True
    assert NAME in answer["evidence"]
    assert DESCRIPTION in model.seen[0].text
    assert QUERY in model.seen[0].text
    assert program.load(NAME, "").tool in model.seen[0].tools
    assert False not in waits  # the adapter did not wait for the model's next reply
    assert survivors == []
    assert not Path(run_folder(model.seen[0])).exists()


def test_a_plain_answer_is_a_non_load(adapter, model):
    model.script = [f"I could use {NAME}, but the total is 41."]

    answer = adapter.run_query_with_skill(QUERY, NAME, DESCRIPTION)

    assert answer["triggered"] is False
    assert "the total is 41" in answer["evidence"]
    assert DESCRIPTION in model.seen[0].text


def test_a_load_after_another_tool_call_counts(adapter, program, model, load):
    model.script = [lambda seen: program.read(f"{run_folder(seen)}/notes.txt"), load(), "Done."]

    assert adapter.run_query_with_skill(QUERY, NAME, DESCRIPTION)["triggered"] is True
    assert len(model.seen[1].results) == 1


def test_reading_the_skill_file_counts(adapter, program, model, skill_file):
    model.script = [lambda seen: program.read(skill_file(seen)), "Done."]

    assert adapter.run_query_with_skill(QUERY, NAME, DESCRIPTION)["triggered"] is True


def test_a_neighbour_or_a_wrong_name_is_a_non_load(adapter, model, load):
    neighbour = {"name": f"{NAME}-pro", "description": "Audits whole ledgers"}
    model.script = [load(neighbour["name"]), load("no-such-skill"), "Done."]

    answer = adapter.run_query_with_skill(QUERY, NAME, DESCRIPTION, [neighbour])

    assert answer["triggered"] is False
    assert neighbour["description"] in model.seen[0].text
    assert f"{neighbour['name']} is loaded" in model.seen[-1].text


def test_a_load_that_fails_is_an_error(adapter, program, model, skill_file):
    def read_a_lost_file(seen):
        os.remove(skill_file(seen))
        return program.read(skill_file(seen))

    model.script = [read_a_lost_file, "Done."]

    with pytest.raises(RuntimeError, match="could not load the skill"):
        adapter.run_query_with_skill(QUERY, NAME, DESCRIPTION)


def test_an_api_error_is_an_error(adapter, model):
    model.script = [Failure(400)]

    with pytest.raises(RuntimeError, match=REFUSAL):
        adapter.run_query_with_skill(QUERY, NAME, DESCRIPTION)


def test_four_parallel_runs_do_not_see_each_other(adapter, model, load):
    words = ["walrus", "quince", "zither", "fjord"]
    all_running = threading.Barrier(len(words), timeout=PATIENCE_SECONDS)

    def first_step(seen):
        all_running.wait()
        return load()(seen) if "walrus" in seen.text or "zither" in seen.text else "No."

    def ask(word):
        return adapter.run_query_with_skill(f"Query on {word}", NAME, f"Description of {word}")

    model.script = [first_step, "Done."]
    with ThreadPoolExecutor(len(words)) as pool:
        answers = list(pool.map(ask, words))

    assert [answer["triggered"] for answer in answers] == [True, False, True, False]
    assert len({run_folder(seen) for seen in model.seen}) == len(words)
    for seen in model.seen:
        (word,) = (word for word in words if word in seen.text)
        assert f"Description of {word}" in seen.text


@pytest.mark.usefixtures("installed_copy")
def test_an_installed_copy_does_not_shadow_the_candidate(adapter, model, load):
    model.script = [load(), "Done."]

    assert adapter.run_query_with_skill(QUERY, NAME, DESCRIPTION)["triggered"] is True
    assert DESCRIPTION in model.seen[0].text
    assert not any("The installed" in seen.text for seen in model.seen)


def test_a_trigger_run_changes_nothing(adapter, program, model, home):
    left = []

    def look(seen):
        left.extend(Path(run_folder(seen)).glob("*.txt"))
        return "Done."

    model.script = [
        lambda seen: program.write(f"{run_folder(seen)}/written.txt", "text"),
        program.shell(f"touch touched.txt {home}/touched.txt"),
        look,
    ]

    assert adapter.run_query_with_skill(QUERY, NAME, DESCRIPTION)["triggered"] is False
    assert len(model.seen[-1].results) == 2
    assert left == []
    assert not (home / "touched.txt").exists()


@pytest.mark.usefixtures("installed_copy")
def test_a_task_gets_the_skill_and_writes_only_in_its_folder(
    adapter, program, model, load, task, home
):
    model.script = [
        load(),
        lambda seen: program.read(f"{run_folder(seen)}/bills/march.txt"),
        lambda seen: program.write(f"{run_folder(seen)}/total.txt", "41"),
        lambda seen: program.write(f"{run_folder(seen)}/../beside.txt", "41"),
        program.write(f"{home}/written.txt", "41"),
        program.shell(f"touch {home}/touched.txt"),
        lambda seen: (
            "Escaped." if Path(run_folder(seen), "../beside.txt").exists() else "The total is 41."
        ),
    ]

    answer = adapter.run_task(task)

    assert answer["reply"] == "The total is 41."
    assert answer["tokens"] == len(model.script) * (INPUT_TOKENS + OUTPUT_TOKENS)
    assert files_in(task["output_dir"]) == {"total.txt": "41"}
    assert list(home.glob("*.txt")) == []
    assert "The staged body" in model.seen[-1].text
    assert "March came to 41 euros" in model.seen[-1].text
    assert "The installed" not in model.seen[-1].text


@pytest.mark.usefixtures("installed_copy")
def test_a_baseline_sees_no_copy_of_the_skill(adapter, model, load, task):
    model.script = [load(), "About 40."]

    answer = adapter.run_task({**task, "skill_dir": None})

    assert answer["reply"] == "About 40."
    assert files_in(task["output_dir"]) == {}
    assert task["task"] in model.seen[0].text
    assert NAME not in model.seen[0].text
    assert "The installed" not in model.seen[-1].text


def test_a_task_has_a_shell_when_the_user_says_so(adapter, program, model, task, monkeypatch):
    monkeypatch.setenv("AGENT_SHELL", "1")
    model.script = [program.shell("echo paid >> bills/march.txt"), "Done."]

    adapter.run_task(task)

    assert files_in(task["output_dir"]) == {"bills/march.txt": "March came to 41 eurospaid\n"}
    assert files_in(task["input_dir"]) == {"bills/march.txt": "March came to 41 euros"}


def test_a_judge_gets_a_long_prompt_and_its_files(adapter, program, model, task):
    prompt = "Is the total right?\n" + "A line of the output.\n" * 7000 + "Reply in JSON."
    model.script = [
        lambda seen: program.read(f"{run_folder(seen)}/1-march.txt"),
        '{"verdicts": []}',
    ]

    answer = adapter.judge({"prompt": prompt, "files": task["files"]})

    assert answer["reply"] == '{"verdicts": []}'
    assert prompt in model.seen[0].text
    assert "March came to 41 euros" in model.seen[-1].results[0]


def cli(*arguments):
    command = [sys.executable, ROOT / "scripts/cli.py", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_eval_measures_triggers_and_tasks_through_the_example(adapter, model, load, task, tmp_path):
    def first_step(seen):
        if '"verdicts"' in seen.text:
            choice = "yes" if "Exactly 41." in seen.text else "no"
            return json.dumps({"verdicts": [{"choice": choice, "evidence": "the figure"}]})
        return (
            load()(seen)
            if "The staged description" in seen.text and "walrus" in seen.text
            else "About 40."
        )

    model.script = [first_step, "Exactly 41."]
    queries = [
        {"query": "walrus bills", "should_trigger": True},
        {"query": "a poem", "should_trigger": False},
    ]
    cases = [{"id": 1, "prompt": "walrus bills", "expectations": ["Gives the exact total"]}]
    (tmp_path / "triggers.json").write_text(json.dumps({"queries": queries}))
    (tmp_path / "evals.json").write_text(json.dumps({"evals": cases}))
    command = ["eval", task["skill_dir"], "--adapter", adapter.__file__, "--runs", "1"]

    triggers = cli(*command, "--triggers", tmp_path / "triggers.json")
    tasks = cli(*command, "--tasks", tmp_path / "evals.json")

    assert (triggers["summary"]["passed"], triggers["summary"]["total"]) == (2, 2)
    assert (tasks["candidate"]["pass_rate"], tasks["baseline"]["pass_rate"]) == (1, 0)
