"""The chat examples against loopback servers, the home-made runtime, and the harness's guards."""

import importlib
import json
import runpy
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "adapters-examples"
RATE_LIMIT = (429, {"error": {"type": "rate_limit_error", "message": "slow down"}})


def openai_reply(text, cut=False):
    message = {"role": "assistant", "content": text, "reasoning_content": "Let me think."}
    choice = {"index": 0, "message": message, "finish_reason": "length" if cut else "stop"}
    usage = {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42}
    return 200, {"choices": [choice], "usage": usage}


def anthropic_reply(text, cut=False):
    content = [{"type": "thinking", "thinking": "Let me think.", "signature": ""}]
    content += [{"type": "text", "text": text}] if text else []
    usage = {"input_tokens": 20, "cache_read_input_tokens": 10, "output_tokens": 12}
    return 200, {
        "content": content,
        "stop_reason": "max_tokens" if cut else "end_turn",
        "usage": usage,
    }


REPLIES = {"openai": openai_reply, "anthropic": anthropic_reply}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        chat = self.server.chat
        chat.head = f"{self.path}\n{self.headers}"
        chat.seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        status, body = chat.respond(chat.seen[-1]["messages"][0]["content"])
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(params=REPLIES)
def chat(request, monkeypatch):
    """A chat example and its server, which answers with `chat.respond(prompt)`."""
    vendor = request.param
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("CHAT_BASE_URL", url)
        monkeypatch.setenv("CHAT_API_KEY", "dummy-key")
        monkeypatch.setenv("CHAT_MODEL", "scripted")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("CHAT_MAX_TOKENS", raising=False)
        for name in ("API_KEY", "AUTH_TOKEN"):
            monkeypatch.setenv(f"{vendor.upper()}_{name}", "the-agents-key")
        monkeypatch.setenv(f"{vendor.upper()}_BASE_URL", f"{url}/the-agents-server")
        path = str(EXAMPLES / f"{vendor}_chat.py")
        server.chat = SimpleNamespace(
            **runpy.run_path(path), path=path, reply=REPLIES[vendor], seen=[]
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.chat
        server.shutdown()


def test_chat_answers_all_four_kinds_with_the_prompt_alone(chat):
    chat.respond = lambda prompt: chat.reply(f"Re: {prompt}")

    answers = [
        chat.run_query_with_skill("query", "name", "description", prompt="触发"),
        chat.run_task({"prompt": "task", "needs_tools": False}),
        chat.judge({"prompt": "judge"}),
        chat.propose({"prompt": "propose"}),
    ]

    assert [answer["reply"] for answer in answers] == [
        "Re: 触发",
        "Re: task",
        "Re: judge",
        "Re: propose",
    ]
    assert {(answer["method"], answer["tokens"]) for answer in answers} == {("opinion", 42)}
    assert {(body["model"], len(body["messages"])) for body in chat.seen} == {("scripted", 1)}


def test_chat_outlasts_a_passing_rate_limit(chat):
    chat.respond = lambda prompt: RATE_LIMIT if len(chat.seen) == 1 else chat.reply("yes")

    assert chat.judge({"prompt": "?"})["reply"] == "yes"


def test_chat_raises_on_a_lasting_rate_limit(chat):
    chat.respond = lambda prompt: RATE_LIMIT

    with pytest.raises(Exception, match="429"):
        chat.judge({"prompt": "?"})
    assert len(chat.seen) == 3


@pytest.mark.parametrize(
    ("text", "cut", "cause"),
    [
        (None, False, "only reasoning"),
        (None, True, "cut short"),
        ('{"triggered": false}', True, "cut short"),
    ],
)
def test_chat_reports_a_reasoning_only_or_truncated_reply(chat, text, cut, cause):
    chat.respond = lambda prompt: chat.reply(text, cut)

    answer = chat.judge({"prompt": "?"})

    assert list(answer) == ["error"]
    assert cause in answer["error"]


@pytest.mark.parametrize("chat", ["openai"], indirect=True)
@pytest.mark.parametrize(
    ("text", "reply"),
    [("<think>No?\nNo.</think>\nyes", "yes"), ("<think>yes</think>", None), ("<think>yes", None)],
)
def test_chat_drops_inline_reasoning(chat, text, reply):
    chat.respond = lambda prompt: chat.reply(text)

    assert chat.judge({"prompt": "?"}).get("reply") == reply


def test_chat_leaves_unreported_tokens_null(chat):
    chat.respond = lambda prompt: (200, {**chat.reply("yes")[1], "usage": None})

    assert chat.judge({"prompt": "?"})["tokens"] is None


def test_chat_spends_nothing_on_a_task_that_needs_tools(chat):
    assert chat.run_task({"prompt": "Run the tests", "needs_tools": True}) == {
        "error": "needs tools"
    }
    assert chat.seen == []


@pytest.mark.parametrize("variable", ["CHAT_MODEL", "CHAT_BASE_URL", "CHAT_API_KEY"])
def test_chat_guesses_no_model_server_or_key(chat, monkeypatch, variable):
    monkeypatch.delenv(variable)

    with pytest.raises(RuntimeError, match=f"set {variable}"):
        runpy.run_path(chat.path)


def test_chat_leaves_an_agents_key_and_server_alone(chat):
    chat.respond = lambda prompt: chat.reply("yes")

    assert chat.judge({"prompt": "?"})["model"] == "scripted"
    assert "dummy-key" in chat.head
    assert "the-agents" not in chat.head


@pytest.mark.parametrize("chat", ["openai"], indirect=True)
def test_chat_reads_a_list_of_parts_that_ends_with_eos(chat):
    parts = [{"type": "thinking", "thinking": "No?"}, {"type": "text", "text": "yes"}]
    choice = {"message": {"role": "assistant", "content": parts}, "finish_reason": "eos"}
    chat.respond = lambda prompt: (200, {"choices": [choice]})

    assert chat.judge({"prompt": "?"})["reply"] == "yes"


def test_the_homemade_runtime_answers_triggers_and_declines_the_rest():
    trigger = {"kind": "trigger", "skill_description": "Extract totals from invoices"}
    requests = [
        {"id": "hit", "query": "TOTALS of these invoices (发票)", **trigger},
        {"id": "miss", "query": "a poem on invoices", **trigger},
        {"id": "other", "kind": "judge"},
    ]
    lines = "".join(json.dumps(request, ensure_ascii=False) + "\n" for request in requests)

    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "homemade.py"], input=lines.encode()
    )

    observed = {"method": "observed"}
    assert [json.loads(line) for line in output.splitlines()] == [
        {
            "id": "hit",
            "triggered": True,
            "evidence": "shared words: ['invoices', 'totals']",
            **observed,
        },
        {"id": "miss", "triggered": False, "evidence": "shared words: ['invoices']", **observed},
        {"id": "other", "error": "unsupported"},
    ]


@pytest.fixture
def example(monkeypatch):
    """Imports an example with nothing on PATH, so that no real program can start."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("AGENT_ARGS", raising=False)
    return importlib.import_module


@pytest.fixture
def toy_runtime(example):
    """The harness around a Python program whose every event is a finished turn."""
    harness = example("harness")

    def watch(events, run):
        return (harness.Finished(event["text"], None) for event in events)

    return lambda code: harness.Runtime(
        ".toy/skills", lambda run: ([sys.executable, "-c", code], {}), watch
    )


def test_a_crash_is_an_error_that_quotes_the_program(toy_runtime):
    runtime = toy_runtime("print('a notice'); print(3); raise SystemExit('please log in')")

    with pytest.raises(RuntimeError, match=r"without finishing.*please log in"):
        runtime.run_query_with_skill("query", "name", "description")


def test_an_empty_reply_is_not_a_no(toy_runtime):
    runtime = toy_runtime("""print('{"text": " "}')""")

    assert list(runtime.run_query_with_skill("query", "name", "description")) == ["error"]


def test_a_silent_task_that_leaves_a_file_is_an_answer(toy_runtime, tmp_path):
    runtime = toy_runtime("""open("total.txt", "w").write("41"); print('{"text": ""}')""")
    request = {"task": "Add up", "skill_name": "name", "skill_dir": None, "files": []}

    assert runtime.run_task({**request, "output_dir": str(tmp_path)})["output"] == ""
    assert (tmp_path / "total.txt").read_text() == "41"


@pytest.mark.parametrize("query", ["/pdf now", "/skill:pdf now", "use $pdf here"])
def test_a_query_that_calls_the_skill_as_a_command_is_not_measured(example, query):
    assert (
        "as a command" in example("codex").run_query_with_skill(query, "pdf", "Reads PDFs")["error"]
    )


def test_a_name_cannot_leave_the_run_folder(example):
    with pytest.raises(ValueError, match="cannot be the name"):
        example("pi").run_query_with_skill("query", "../pdf", "Reads PDFs")


def test_a_missing_program_is_named(example):
    with pytest.raises(RuntimeError, match="pi is not on PATH"):
        example("pi").run_query_with_skill("use $pdf-tools on a/pdf", "pdf", "Reads PDFs")


def test_opencode_refuses_to_run_beside_a_copy_that_it_cannot_hide(example, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    (tmp_path / ".opencode/skills/pdf").mkdir(parents=True)
    (tmp_path / ".opencode/skills/pdf/SKILL.md").touch()

    with pytest.raises(RuntimeError, match="cannot be hidden"):
        example("opencode").run_query_with_skill("query", "pdf", "Reads PDFs")


def cli(*arguments):
    command = [sys.executable, ROOT / "scripts/cli.py", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_the_homemade_runtime_passes_check_adapter():
    checks = cli("check-adapter", f'"{sys.executable}" "{EXAMPLES / "homemade.py"}"')["checks"]

    assert [check["result"] for check in checks] == ["ok", "ok", *["unsupported"] * 3]


def test_eval_measures_triggers_through_a_chat_example(chat, tmp_path):
    (tmp_path / "pdf").mkdir()
    (tmp_path / "pdf/SKILL.md").write_text(
        "---\nname: pdf\ndescription: Use when reading PDFs\n---\nRead.\n"
    )
    queries = [
        {"query": "walrus.pdf", "should_trigger": True},
        {"query": "a poem", "should_trigger": False},
    ]
    (tmp_path / "queries.json").write_text(json.dumps({"queries": queries}))
    chat.respond = lambda prompt: chat.reply(
        json.dumps({"triggered": "walrus" in prompt, "evidence": "-"})
    )
    options = [
        "--triggers",
        tmp_path / "queries.json",
        "--adapter",
        chat.path,
        "--runs",
        "1",
        "--jobs",
        "1",
    ]

    summary = cli("eval", tmp_path / "pdf", *options)["summary"]

    assert (summary["passed"], summary["total"]) == (2, 2)
