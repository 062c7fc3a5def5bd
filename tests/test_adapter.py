import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from making import BY_KEYWORD, LAUNCHER, QUERIES, calls, make_skill, read, read_lines, write

FILTER = """
    requests = [json.loads(line) for line in sys.stdin]
    print("starting up")
    for request in reversed(requests):
        seen(request)
        print(json.dumps({"id": request["id"], "triggered": "invoice" in request["query"]}))
"""


@pytest.fixture(autouse=True)
def skill(cli):
    return make_skill(queries=QUERIES)


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("it never happened")


def is_running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.mark.parametrize(
    ("source", "is_filter", "method"), [(BY_KEYWORD, False, "observed"), (FILTER, True, "opinion")]
)
def test_both_forms_answer_and_a_repeat_is_free(cli, write_adapter, source, is_filter, method):
    words = ("eval", "invoices", "--adapter", write_adapter(source, is_filter=is_filter), "--json")
    words += ("--label", "m")
    ran = cli(*words)
    assert (ran.data["summary"]["accuracy"], ran.data["answered_by"][0]["method"]) == (1, method)
    assert "At most 30 calls" in ran.err
    assert cli(*words).data["results"] == ran.data["results"]
    assert len(calls()) == 20
    cli(*words, "--fresh")
    assert len(calls()) == 40


def test_neighbours_go_along_and_change_the_question(cli, write_adapter):
    adapter = write_adapter(BY_KEYWORD)
    make_skill("letters", "Designs letters.")
    cli("eval", "invoices", "--adapter", adapter)
    cli("eval", "invoices", "--adapter", adapter, "--library", ".")
    assert [call["others"] for call in calls()[19:21]] == [
        [],
        [{"name": "letters", "description": "Designs letters."}],
    ]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise ValueError('no key')", "no key"),
        ("os._exit(7)", "status 7"),
        ("return {'triggered': 'maybe'}", "maybe"),
    ],
)
def test_a_dead_adapter_stops_within_a_few_calls(cli, write_adapter, body, said):
    adapter = write_adapter(
        f"def run_query_with_skill(query, name, description):\n    seen(query)\n    {body}"
    )
    ran = cli("eval", "invoices", "--adapter", adapter, "--jobs", 1)
    assert (ran.status, len(calls())) == (2, 6)
    assert "nothing measured" in ran.err
    assert said in ran.err


def test_errors_are_retried_reported_and_asked_again_next_time(cli, write_adapter):
    adapter = write_adapter("""
        def run_query_with_skill(query, name, description):
            seen(query)
            if query == "total invoice number 0" and not Path("mended").exists():
                raise OSError("down")
            return {"triggered": "invoice" in query}
    """)
    words = ("eval", "invoices", "--adapter", adapter, "--label", "m", "--json")
    summary = cli(*words).data["summary"]
    assert (summary["unmeasured"], summary["accuracy"], len(calls())) == (1, 1, 18 + 2 * 3)
    write("mended", "")
    assert cli(*words).data["summary"]["unmeasured"] == 0
    assert len(calls()) == 26


def test_max_calls_holds_and_the_same_command_goes_on(cli, write_adapter):
    words = ("eval", "invoices", "--adapter", write_adapter(BY_KEYWORD), "--max-calls", 7, "--json")
    assert (cli(*words).data["paused"], len(calls())) == ("max-calls", 7)
    assert (cli(*words).status, cli(*words).status, len(calls())) == (3, 0, 20)


def test_a_time_out_ends_the_children_too(cli, write_adapter):
    adapter = write_adapter("""
        import subprocess
        def run_query_with_skill(query, name, description):
            seen(subprocess.Popen(["sleep", "60"]).pid)
            time.sleep(60)
    """)
    ran = cli("eval", "invoices", "--adapter", adapter, "--timeout", 1.5, "--jobs", 6)
    assert "no answer within" in ran.err
    assert calls()
    wait_until(lambda: not any(map(is_running, calls())))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_run_loses_nothing_and_resumes(cli, write_adapter, stop):
    adapter = write_adapter("""
        def run_query_with_skill(query, name, description):
            made = len(open("calls.jsonl").readlines()) if Path("calls.jsonl").exists() else 0
            if Path("hold").exists() and made == 8:
                Path("held").write_text(str(os.getpid()))
                time.sleep(60)
            seen(query)
            return {"triggered": "invoice" in query}
    """)
    write("hold", "")
    words = ["eval", "invoices", "--adapter", adapter, "--jobs", "1"]
    with subprocess.Popen([*LAUNCHER, *words], stderr=subprocess.PIPE, text=True) as process:
        log = Path("invoices-workspace/answers.jsonl")
        wait_until(
            lambda: (
                Path("held").exists()
                and Path("held").read_text()
                and log.read_bytes().count(b"\n") == 8
            )
        )
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    adapter_pid = int(Path("held").read_text())
    if stop == signal.SIGKILL:
        os.kill(adapter_pid, signal.SIGKILL)
    wait_until(lambda: not is_running(adapter_pid))
    Path("hold").unlink()
    assert (cli(*words).status, len(calls()), len(read_lines(log))) == (0, 20, 20)


def test_an_unsupported_kind_goes_to_the_worksheet(cli, write_adapter):
    assert (
        cli("eval", "invoices", "--prompt", "hi", "--adapter", write_adapter(BY_KEYWORD)).status
        == 3
    )
    assert [row["kind"] for row in read("invoices-workspace/worksheet.json")] == ["task", "task"]


def test_check_adapter_offers_a_description_that_says_when(cli, write_adapter):
    cli("check-adapter", write_adapter(BY_KEYWORD))
    assert "Use when" in calls()[0]["description"]


def test_check_adapter_wants_a_hit_told_from_a_miss(cli, write_adapter):
    source = "def run_query_with_skill(query, name, description):\n    return {'triggered': %s}"
    assert cli("check-adapter", write_adapter(source % "'tide' in query", "good.py")).status == 0
    checks = cli("check-adapter", write_adapter(source % "True", "eager.py"), "--json").data[
        "checks"
    ]
    assert [check["result"] for check in checks] == [
        "ok",
        "failed",
        "unsupported",
        "unsupported",
        "unsupported",
    ]


@pytest.mark.parametrize("adapter", ["missing.py", "no-such-program --flag", "'unclosed"])
def test_an_adapter_that_cannot_start_is_named(cli, adapter):
    ran = cli("eval", "invoices", "--adapter", adapter)
    assert ran.status == 2
    assert "adapter" in ran.err


def test_old_errors_neither_kill_a_sound_adapter_nor_stall_a_small_limit(cli, write_adapter):
    adapter = write_adapter("""
        def run_query_with_skill(query, name, description):
            assert not query.endswith("0")
            return {"triggered": "invoice" in query}
    """)
    words = ("eval", "invoices", "--adapter", adapter, "--json")
    statuses = [cli(*words, "--max-calls", 4).status for _ in range(7)]
    assert statuses == [3] * 6 + [0]
    assert cli(*words, "--runs", 4).status == cli(*words, "--runs", 4).status == 0


def test_a_key_in_the_adapters_command_is_never_repeated(cli, write_adapter):
    key = "sk-" + "ant-" + "aB3" * 9
    ran = cli(
        "eval",
        "invoices",
        "--adapter",
        f"{write_adapter(FILTER, is_filter=True)} {key}",
        "--max-calls",
        2,
    )
    assert ran.status == 3
    assert key not in ran.out + ran.err + Path("invoices-workspace/answers.jsonl").read_text()
