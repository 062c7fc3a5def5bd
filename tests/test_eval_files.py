"""Eval files in every dialect. `validate` and the commands read them alike."""

import json
import random
from contextlib import suppress
from pathlib import Path

import pytest

from making import (
    ADD_EUR,
    BILLS,
    ECHO,
    PROPOSER,
    QUERIES,
    calls,
    contains,
    fill_sheet,
    make_skill,
    read,
    write,
)
from skill_creator import validate
from skill_creator.common.errors import UserError
from skill_creator.tasks.cases import read_tasks
from skill_creator.triggers.sets import read_queries

CASE = {"prompt": "add", "expectations": [contains("7")]}
YAML = """
evals:
  - id: 010
    prompt: |
      Is it: due?
    expectations:
      - rule: contains
        values: [no, 1.50, 12:30]
"""
BOMB = "k0: &k0 [x]\n" + "".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9}]\n" for n in range(1, 30))


def tasks_of(tmp_path, content, name="evals.json"):
    return read_tasks(write(tmp_path / name, content), "invoices")


@pytest.mark.parametrize(
    "content",
    [
        {
            "evals": [
                {
                    "id": 0,
                    "prompt": "p",
                    "expected_output": "e",
                    "expectations": ["a", "b"],
                    "assertions": ["a"],
                }
            ]
        },
        [{"question": "p", "ground_truth": "e", "expected_behavior": ["a", "b"]}],
        {
            "version": "0.2.0",
            "test_cases": [
                {"input": "p", "expected": "e", "expected_behavior": "b", "assertions": ["a"]}
            ],
        },
        {
            "cases": [
                {
                    "prompt": "p",
                    "expected": "e",
                    "assertions": [{"name": "n", "text": "a"}, {"description": "b"}],
                }
            ]
        },
        {"assertions": ["a"], "evals": [{"prompt": "p", "expected": "e", "checks": ["b"]}]},
        [
            {
                "prompt": "p",
                "expected": "e",
                "checks": ["a", "b"],
                "notes": "n",
                "category": "c",
                "tags": ["t"],
                "weight": 1,
                "turns": [],
            }
        ],
    ],
)
def test_dialects_give_one_model(tmp_path, content):
    (task,) = tasks_of(tmp_path, content)
    assert (task.prompt, task.expected, [check.text for check in task.checks]) == (
        "p",
        "e",
        ["a", "b"],
    )


def test_shared_checks_apply_to_every_input(tmp_path):
    evals = [
        {"name": "short", "type": "rule", "check": "word_count", "max": 9},
        {"name": "kind", "type": "llm", "question": "Is it kind?", "pass": "warm", "fail": "cold"},
    ]
    tasks = tasks_of(
        tmp_path, {"system_context": "c", "evals": evals, "test_inputs": ["p", {"input": "q"}]}
    )
    assert [task.prompt for task in tasks] == ["c\n\np", "c\n\nq"]
    assert tasks[1].questions == ["Is it kind? (pass: warm; fail: cold)"]
    assert tasks[1].checks[0].rule.max == 9


def test_a_case_may_be_its_own_check(tmp_path):
    cases = [
        {"input": "p", "type": "rule", "rule": "contains", "expected": "hi"},
        {"input": "q", "criteria": "Is kind"},
    ]
    assert [task.checks[0].text for task in tasks_of(tmp_path, cases)] == [
        "Contains any of: hi",
        "Is kind",
    ]


def test_yaml_is_read_and_its_words_stay_words(cli):
    write(make_skill() / "evals/evals.yaml", YAML)
    (task,) = read_tasks(Path("invoices/evals/evals.yaml"))
    assert (task.id, task.prompt, task.checks[0].rule.values) == (
        "010",
        "Is it: due?",
        ["no", "1.50", "12:30"],
    )
    assert cli("validate", "invoices", "--strict").status == 0
    assert "2 task rows" in cli("eval", "invoices").out
    write("invoices/evals/evals.json", [CASE])
    assert "Keep one" in cli("eval", "invoices", "--tasks").err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: [", "line 2"),
        ("a: 1\na: 2", "twice"),
        ("[" * 100_000, "dept?h|deeper"),
        (BOMB, "limit"),
        ("&a [*a]", "itself"),
        ("", "empty"),
    ],
    ids=lambda value: value[:9],
)
def test_bad_yaml_gets_a_message(tmp_path, text, said):
    with pytest.raises(UserError, match=said):
        tasks_of(tmp_path, text, "evals.yml")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ([{"prompt": "p", "expectaions": ["a"]}], "Did you mean `expectations`?"),
        *(([CASE | {key: ["a"]}], f"`{key}`") for key in ("asserts", "must_not", "turns", "env")),
        ([CASE | {"weight": 2}], "`weight`"),
        ([CASE | {"expected_language": "fr"}], "`expected_language`"),
        ([CASE | {"input": "3 + 4"}], "`input`"),
        ([CASE | {"should_trigger": True, "expected_skill": None}], "disagree"),
        ([CASE | {"files": [{"path": "a", "content": "b", "encoding": "base64"}]}], "`encoding`"),
        ([CASE | {"files": [{"path": "a", "content": {"b": 1}}]}], "`files[0].content`"),
        ([CASE | {"files": ["absent.txt"]}], "absent.txt"),
        ([CASE | {"files": [{"path": "a", "content": ""}, {"path": "a/b", "content": ""}]}], "a/b"),
        ([CASE | {"expectations": [{"rule": "max_words"}]}], "`max_words`"),
        ({"evals": [CASE], "negative_cases": [CASE]}, "`negative_cases`"),
        ({"evals": [CASE], "defaults": {"files": ["a"]}}, "`defaults`"),
        ({"evals": [CASE], "rubric": ["Is kind"]}, "`rubric`"),
        ({"evals": [CASE], "config": {"assertions": ["Is kind"]}}, "`assertions`"),
        ([{"input": "add", **contains("sorry"), "expected": False}], "`expected: false`"),
        ([CASE | {"feedback": "Too long"}], "`feedback`"),
        ({"evals": [CASE], "system_prompt": "Be brief."}, "`system_prompt`"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_validate_and_the_commands(cli, content, named):
    path = write(make_skill() / "evals/evals.json", content)
    for words, status in (
        (("eval", "invoices", "--tasks"), 2),
        (("improve", "invoices"), 2),
        (("validate", "invoices", "--strict"), 1),
        (("validate", path), 1),
    ):
        ran = cli(*words)
        assert (ran.status, named in ran.out + ran.err) == (status, True)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ([QUERIES[0] | {"weight": 3}], "`weight`"),
        ({"queries": QUERIES, "near_misses": ["a"]}, "`near_misses`"),
    ],
)
def test_a_trigger_set_is_held_to_the_same_rule(cli, content, named):
    make_skill(queries=content)
    assert named in cli("eval", "invoices").err
    assert named in cli("validate", "invoices").out


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tasks.json", [CASE, CASE | {"prompt": "sing", "should_trigger": False}]),
        ("tasks.json", [{"prompt": "add"}, {"prompt": "sing", "should_trigger": False}]),
        ("tasks.csv", "task,expected\nadd,7\n"),
        ("feedback.json", {"reviews": [{"case": "1", "feedback": "Shorter"}]}),
        ("cases.csv", "request,triggered,should_trigger,outcome_good\nadd,,,good\n"),
        ("cases.jsonl", '{"request": "add", "triggered": true, "should_trigger": false}'),
        ("queries.yml", "- {query: add, should_trigger: yes, rationale: plain}"),
    ],
)
def test_validate_takes_what_the_commands_take(cli, name, content):
    assert cli("validate", write(name, content), "--strict").status == 0


def test_only_our_own_placeholders_are_placeholders(cli):
    cli("new", "a", "--description", "TODO list manager. Use when the user has tasks to track.")
    assert [one["rule"] for one in cli("validate", "a", "--json").data["findings"]] == [
        "eval-file"
    ] * 2
    write("a/evals/evals.json", [{"prompt": "TODO: replace the hard-coded path in main.py"}])
    write("a/evals/triggers.json", [{"query": 'find each "TODO: replace"', "should_trigger": True}])
    assert cli("validate", "a", "--strict").status == 0
    assert "task rows" in cli("improve", "a").out
    assert "trigger rows" in cli("eval", "a").out


@pytest.mark.parametrize(
    "negative",
    [
        {"should_trigger": False},
        {"expected_skill": None},
        {"expected_skill": "letters"},
        {"type": "should_not_trigger"},
    ],
)
def test_a_skill_that_must_stay_out_is_installed_and_not_named(cli, write_adapter, negative):
    make_skill(tasks=[CASE | negative])
    cli("eval", "invoices", "--adapter", write_adapter(ECHO), "--runs", 1)
    (request,) = [call for call in calls() if call["skill_dir"]]
    assert request["name_skill"] is False
    assert not any(
        words in request["prompt"] for words in ("Follow this skill", "Add up the lines")
    )


@pytest.mark.parametrize(
    ("answer", "rate", "status"),
    [
        ({"output": "7", "triggered": True}, 0, 1),
        ({"output": "7", "triggered": False}, 1, 0),
        ({"output": "7", "steps": [{"kind": "skill", "input": {"skill": "invoices"}}]}, 0, 1),
        ({"output": "7", "steps": [{"kind": "read", "input": "x/invoices/SKILL.md"}]}, 0, 1),
        ({"output": "7", "steps": [{"kind": "skill", "input": "old-invoices"}]}, 1, 0),
        ({"reply": "**SKILL: loaded**\n7"}, 0, 1),
        ({"reply": "SKILL: not loaded\n\n7"}, 1, 0),
        ({"output": "7"}, 1, 1),
    ],
)
def test_loading_it_fails_the_case_and_not_knowing_meets_no_threshold(
    cli, write_adapter, answer, rate, status
):
    checks = [{"rule": "regex", "pattern": r"\A7\Z", "text": f"Is 7, take {n}"} for n in range(12)]
    make_skill(tasks=[{"prompt": "add", "should_trigger": False, "expectations": checks}])
    adapter = write_adapter(f"def run_task(request): return {answer!r}")
    ran = cli("eval", "invoices", "--adapter", adapter, "--threshold", 0.9, "--json")
    assert (ran.data["candidate"]["pass_rate"], ran.status) == (rate, status)


def test_an_expected_script_is_listed_as_undecided(cli):
    make_skill(tasks=[CASE | {"expected_script": "scripts/total.py", "expected_skill": "invoices"}])
    cli("eval", "invoices")
    fill_sheet(lambda row: {"output": "7"})
    ran = cli("eval", "invoices", "--threshold", 0.5)
    assert (ran.status, "Runs scripts/total.py (expected_script)" in ran.out) == (1, True)


def test_improve_names_the_cases_and_checks_that_it_leaves_out(cli, write_adapter):
    others = [
        BILLS[2] | {"id": "scripted", "expected_script": "a.py"},
        {"id": "song", "prompt": "sing", "should_trigger": False},
    ]
    make_skill(tasks=[*BILLS[:2], *others])
    data = cli(
        "improve", "invoices", "--adapter", write_adapter(ECHO + PROPOSER % ADD_EUR), "--json"
    ).data
    assert data["adopted"]
    assert ["case song" in data["reasons"][0], "checks on steps" in data["reasons"][1]] == [
        True,
        True,
    ]
    assert "sing" not in {call.get("task") for call in calls()}


@pytest.mark.parametrize(
    "proposal",
    [
        """{"text": request["current"] + "Done."}""",
        """{"files": {name: text + "Done." for name, text in request["skill_files"].items()}}""",
    ],
)
def test_improve_rewrites_every_file_that_is_named(cli, write_adapter, proposal):
    checks = [contains("a Done"), contains("b Done")]
    make_skill(tasks=[task | {"expectations": checks} for task in BILLS])
    files = [write(f"invoices/{name}.md", f"{name} ") for name in "ab"]
    adapter = write_adapter(f"""
        def run_task(request):
            texts = [Path(request["skill_dir"], name).read_text() for name in ("a.md", "b.md")]
            return {{"output": request["task"] + "".join(texts)}}

        def propose(request):
            return {proposal}
    """)
    cli("improve", "invoices", "--file", "a.md", "--file", "b.md", "--adapter", adapter)
    write(files[1], "mine")
    assert (cli("improve", "invoices", "--apply").status, files[0].read_text()) == (2, "a ")
    write(files[1], "b ")
    cli("improve", "invoices", "--apply")
    assert [file.read_text() for file in files] == ["a Done.", "b Done."]
    cli("improve", "invoices", "--undo")
    assert [file.read_text() for file in files] == ["a ", "b "]


def test_misses_take_the_place_of_the_placeholders(cli):
    cli("new", "a")
    write("cases.csv", "request,triggered,should_trigger\nsum my bill,no,yes\n")
    cli("calibrate", "a", "cases.csv", "--add-misses")
    assert read("a/evals/triggers.json")["queries"] == [
        {"query": "sum my bill", "should_trigger": True}
    ]


KEYS = [
    "prompt",
    "query",
    "input",
    "files",
    "path",
    "content",
    "expectations",
    "assertions",
    "rule",
    "type",
    "check",
    "values",
    "pattern",
    "schema",
    "min",
    "max",
    "match",
    "negate",
    "weight",
    "text",
    "name",
    "should_trigger",
    "triggered",
    "triggers",
    "runs",
    "error",
    "expected",
    "expected_skill",
    "evals",
    "queries",
    "results",
    "reviews",
    "feedback",
    "request",
    "outcome",
    "candidate",
    "cases",
    "test_inputs",
    "format_version",
    "answered_by",
    "$ref",
    "id",
]
ATOMS = [
    None,
    True,
    False,
    0,
    -1,
    1.5,
    10**400,
    float("nan"),
    "",
    " ",
    "(",
    "yes",
    "a b",
    "\ud800",
    "\0",
    "../x",
]
ATOMS += ["contains", "regex", "word_count", "json_schema", "file_exists", "rule", "llm"]


def noise(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.35:
        return rng.choice(ATOMS)
    if kind < 0.55:
        return [noise(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return {key: noise(rng, depth - 1) for key in rng.sample(KEYS, rng.randint(0, 4))}


def test_any_file_gives_a_result_or_a_message(tmp_path):
    rng = random.Random(9)
    make_skill(tmp_path / "invoices")
    refused = 0
    for _ in range(1500):
        check = {"rule": rng.choice(ATOMS), **{key: noise(rng, 2) for key in rng.sample(KEYS, 1)}}
        case = rng.choice([CASE, QUERIES[0], {"prompt": "p", "expectations": [check]}])
        case = case | {key: noise(rng, 3) for key in rng.sample(KEYS, rng.randint(0, 2))}
        text = json.dumps(
            rng.choice([[case], {"evals": [case], rng.choice(KEYS): noise(rng, 2)}, noise(rng, 4)])
        )
        if rng.random() < 0.1:
            text = text[: rng.randrange(len(text))]
        path = write(
            tmp_path / f"invoices/mine.{rng.choice(['json', 'json', 'yaml', 'jsonl', 'csv'])}", text
        )
        refused += bool(validate(path).findings)
        for reader in (read_tasks, read_queries):
            with suppress(UserError):
                reader(path)
    assert 100 < refused < 1450


@pytest.mark.parametrize(
    ("name", "content", "values"),
    [
        ("e.csv", 'prompt,rule,values\nadd,contains,"[""a"", ""b""]"\n', ["a", "b"]),
        ("e.json", '[{"prompt": "add", "rule": "contains", "value": 1240.50}]', ["1240.50"]),
        (
            "e.yaml",
            "- prompt: add\n  rule: contains\n  value: a  # the sum\n  id: 1 #easy\n",
            ["a"],
        ),
    ],
)
def test_a_value_is_looked_for_as_it_was_written(tmp_path, name, content, values):
    (task,) = read_tasks(write(tmp_path / name, content))
    assert task.checks[0].rule.values == values


def test_yaml_that_would_lose_the_end_of_a_value_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 2.*quotes"):
        read_tasks(write(tmp_path / "e.yaml", "- id: 发票\n  prompt: 修复 issue #42\n"))


def test_a_skill_may_be_expected_under_its_command(tmp_path):
    path = write(tmp_path / "e.json", [CASE | {"expected_skill": "/invoices"}])
    assert read_tasks(path, "invoices")[0].names_skill


def test_misses_join_the_drafted_cases_that_are_in_use(cli):
    make_skill()
    queries = [{"query": "total this", "should_trigger": True}]
    write("invoices-workspace/triggers.json", {"queries": queries})
    write("cases.csv", "request,triggered,should_trigger\nsum my bill,no,yes\n")
    cli("calibrate", "invoices", "cases.csv", "--add-misses")
    cli("eval", "invoices", "--runs", 1)
    assert len(read("invoices-workspace/worksheet.json")) == 2


def test_adding_misses_keeps_numbers_as_they_were_written(cli):
    text = '[{"prompt": "add", "checks": [{"rule": "contains", "value": 19.90, "weight": 0.50}]}]'
    path = write(make_skill() / "evals/evals.json", text)
    write("cases.csv", "request,outcome_good,Notes\nsum my bill,no,In EUR\n")
    cli("calibrate", "invoices", "cases.csv", "--add-misses")
    old, new = read_tasks(path)
    assert (old.checks[0].rule.values, new.expected) == (["19.90"], "In EUR")
    assert '"weight": 0.50' in path.read_text()
