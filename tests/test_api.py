"""The Python API: records in place of output, from any thread, with adapters as objects."""

import asyncio
import dataclasses
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import skill_creator as api
from making import BILLS, DESCRIPTION, ECHO, QUERIES, ROOT, WEAK, make_skill, results, write


class Keyword:
    def __init__(self):
        self.queries = []

    def identity(self):
        return "keyword"

    async def run_query_with_skill(self, query, skill_name, skill_description):
        self.queries.append(query)
        return {"triggered": "invoice" in query and "invoice" in skill_description}

    def propose(self, request):
        return {"text": DESCRIPTION}


def test_the_examples_on_the_api_page_run(cli, capsys):
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    examples = re.findall(r"(?s)```python\n(.*?)```", page)
    cli(
        "new",
        "minutes",
        "--template",
        "basic",
        "--description",
        "Writes up meetings. Use when the user wants minutes.",
    )
    names = {}
    for example in examples:
        exec(example, names)
    shown = re.findall(r"(?m)^ *print\(.*\)  # (.*)$", "".join(examples))
    assert len(shown) > 5
    assert capsys.readouterr().out.splitlines() == shown


def test_each_function_returns_the_frozen_record_that_json_prints_and_prints_nothing(cli, capsys):
    make_skill(description="Short.", queries=QUERIES)
    write("r.json", results([("a", True, True)]))
    write("cases.csv", "request,outcome_good\nadd,yes\n")
    for command in (
        ["validate", "invoices"],
        ["package", "invoices"],
        ["grade", "r.json"],
        ["audit", "."],
        ["calibrate", "invoices", "cases.csv"],
    ):
        record = getattr(api, command[0])(*command[1:])
        assert capsys.readouterr() == ("", "")
        assert api.as_json(record) == cli(*command, "--json").out
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(record, dataclasses.fields(record)[0].name, None)


def test_a_loop_takes_an_object_as_its_adapter(cli, capsys):
    skill = make_skill(description=WEAK, queries=QUERIES)
    adapter = Keyword()
    result = api.tune(skill, adapter=adapter)
    assert (result.adopted, result.applied, result.calls["trigger"]) == (
        True,
        False,
        len(adapter.queries),
    )
    assert api.tune(skill, adapter=Keyword(), apply=True).applied
    assert api.tune(skill, undo=True).undone
    assert (result.calls["trigger"], capsys.readouterr()) == (len(adapter.queries), ("", ""))


@pytest.mark.parametrize("place", ["thread", "event loop"])
def test_it_works_from_a_thread_and_inside_an_event_loop(write_adapter, place):
    make_skill(
        tasks=[BILLS[0] | {"expectations": [{"rule": "regex", "pattern": "lines"}]}],
        queries=QUERIES,
    )
    adapter = write_adapter(ECHO)

    def work():
        triggers = api.evaluate("invoices", adapter=Keyword())
        return triggers.summary.accuracy, api.evaluate(
            "invoices", tasks=True, adapter=adapter
        ).delta

    async def inside():
        return work()

    with ThreadPoolExecutor() as threads:
        assert threads.submit(
            work if place == "thread" else lambda: asyncio.run(inside())
        ).result() == (1, 1)


def test_an_object_that_hangs_is_left_behind(cli):
    adapter = SimpleNamespace(run_task=lambda request: time.sleep(30))
    result = api.evaluate(make_skill(), prompt="hi", adapter=adapter, timeout=0.05)
    assert "no answer within" in result.cases[0].candidate[0].error


def test_a_pause_and_an_error_say_where(cli):
    with pytest.raises(api.Paused) as pause:
        api.evaluate(make_skill(queries=QUERIES))
    assert (pause.value.worksheet, pause.value.open) == (
        Path("invoices-workspace/worksheet.json"),
        20,
    )
    for path, line in ((write("r.json", "[\n,]"), 2), (Path("absent.json"), None)):
        with pytest.raises(api.UserError) as error:
            api.grade(path)
        assert (error.value.path, error.value.line) == (path.name, line)
    with pytest.raises(api.UserError, match="--runs"):
        api.evaluate("invoices", runs=0)


def test_the_three_everyday_jobs_load_no_loops_adapters_or_worksheets(cli):
    make_skill(queries=QUERIES, tasks=BILLS)
    write("r.json", results([("a", True, True)]))
    code = (
        "import sys, skill_creator as api\n"
        "api.validate('invoices', 'r.json'), api.grade('r.json'), api.package('invoices')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], text=True, env={"PYTHONPATH": str(ROOT / "scripts")}
    )
    assert "skill_creator.skills.package" in loaded
    assert re.findall(r"skill_creator\.(?:asking|loops|cli)\S*|\bargparse\b", loaded) == []


def test_an_async_adapter_may_share_its_state_between_calls(cli):
    class Limited:
        places = asyncio.Semaphore(1)

        async def run_query_with_skill(self, query, skill_name, skill_description):
            async with self.places:
                await asyncio.sleep(0.001)
            return {"triggered": "invoice" in query}

    make_skill(queries=QUERIES)
    for _ in range(2):
        summary = api.evaluate("invoices", adapter=Limited()).summary
        assert (summary.accuracy, summary.unmeasured) == (1, 0)


def test_wrong_keywords_are_named(cli):
    make_skill(queries=QUERIES)
    with pytest.raises(TypeError, match=r"^unexpected keyword argument 'adaptor'"):
        api.evaluate("invoices", adaptor=Keyword())
    with pytest.raises(api.UserError, match="only one of"):
        api.evaluate("invoices", triggers=True, tasks=True)
