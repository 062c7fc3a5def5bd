"""When something outside the user's files goes wrong, there is a message and no traceback."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from making import BILLS, ECHO, LAUNCHER, QUERIES, fill_sheet, make_skill, read, read_lines, write

WORKSPACE = Path("invoices-workspace")


def launch(*words, stdout=subprocess.PIPE, **env):
    ran = subprocess.run(
        [*LAUNCHER, *words], stdout=stdout, stderr=subprocess.PIPE, text=True, env=os.environ | env
    )
    assert "Traceback" not in ran.stderr
    return ran


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no full device")
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_stdout_on_a_full_disk(cli, flags):
    with open("/dev/full", "w") as full:
        ran = launch("validate", make_skill(), *flags, stdout=full)
    assert (ran.returncode, ran.stderr) == (
        2,
        "error: the result cannot be printed: No space left on device.\n",
    )


@pytest.mark.parametrize("module", ["dataclasses", "argparse", "yaml"])
def test_ctrl_c_at_start_up(cli, module):
    write(f"slow/{module}.py", "raise KeyboardInterrupt")
    ran = launch("validate", make_skill(), PYTHONPATH="slow")
    assert (ran.returncode, "interrupted" in ran.stderr) == (130, True)


def test_deep_yaml_without_libyaml(cli):
    write("plain/sitecustomize.py", "import sys; sys.modules['yaml._yaml'] = None")
    make_skill(description="Reads bills. Use when asked.\nlicense: " + "[" * 900 + "]" * 900)
    write("invoices/evals/evals.yaml", "[" * 900 + "]" * 900)
    ran = launch("validate", "invoices", PYTHONPATH="plain")
    assert (ran.returncode, "[too-large]" in ran.stdout, "deeper" in ran.stdout) == (1, True, True)


@pytest.mark.parametrize(
    "change",
    [
        {"jobs": {"tasks: m": 5}},
        {"jobs": {"tasks: m": {"epoch": "1", "fresh": False, "retry": False}}},
        {"staging": 7},
        {"results": [{}]},
        {"loops": {"a": []}},
    ],
)
def test_a_wrong_type_in_the_state_file(cli, change):
    make_skill(queries=QUERIES)
    cli("eval", "invoices")
    write(WORKSPACE / "skill-workspace.json", read(WORKSPACE / "skill-workspace.json") | change)
    ran = cli("eval", "invoices")
    assert (ran.status, f"skill-workspace.json: `{next(iter(change))}" in ran.err) == (2, True)


@pytest.mark.parametrize(
    "change",
    [
        {"verdicts": [{"choice": "yes", "score": 1}]},
        {"verdicts": ["yes"]},
        {"files": [{}]},
        {"method": "guess"},
    ],
)
def test_a_damaged_line_in_the_log(cli, write_adapter, change):
    make_skill(tasks=[BILLS[0] | {"expectations": ["Is right"]}])
    words = ("eval", "invoices", "--adapter", write_adapter(ECHO), "--label", "m", "--runs", 1)
    cli(*words)
    *lines, last = read_lines(WORKSPACE / "answers.jsonl")
    write(
        WORKSPACE / "answers.jsonl",
        "".join(json.dumps(line) + "\n" for line in (*lines, last | change)),
    )
    ran = cli(*words)
    assert (ran.status, f"answers.jsonl: line 4: `{next(iter(change))}" in ran.err) == (2, True)


@pytest.mark.parametrize("name", ["skill-workspace.json", "checkpoints.json"])
def test_a_later_releases_workspace_is_refused(cli, name):
    make_skill(queries=QUERIES)
    write(WORKSPACE / name, {"format_version": 3})
    assert "needs a newer" in cli("tune", "invoices").err


def test_a_spreadsheets_false_is_no_error_and_a_tiny_duration_is_a_number(cli):
    write("r.csv", "query,should_trigger,triggered,error\na,yes,yes,FALSE\nb,yes,yes,TRUE\n")
    summary = cli("grade", "r.csv", "--json").data["summary"]
    assert (summary["passed"], summary["unmeasured"]) == (1, 1)
    make_skill(tasks=BILLS[:1])
    cli("eval", "invoices")
    fill_sheet(
        lambda row: {"output": "7", "error": "FALSE", "duration_ms": 5e-05, "tokens": "1E+3"}
    )
    side = cli("eval", "invoices", "--json").data["candidate"]
    assert (side["errors"], side["duration_ms"], side["tokens"]) == (0, 5e-05, 1000)
