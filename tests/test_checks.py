"""Each field of a check is honoured, or refused by name."""

import threading
from dataclasses import dataclass

import pytest

from making import contains, make_skill
from skill_creator.common import patterns
from skill_creator.common.errors import Place, UserError
from skill_creator.common.rows import as_number
from skill_creator.common.snapshots import File, text_file
from skill_creator.tasks import rules
from skill_creator.tasks.checks import read_check
from skill_creator.tasks.outputs import Outcome, Output

FILES = [
    text_file("out.json", '{"a": 1}'),
    text_file("deep/layout.json", "{}"),
    text_file("src/a/b.js", "let x"),
    text_file("a.csv", "total,150\r\n"),
    File("report.docx", "ab"),
]


def passes(check, reply=""):
    return read_check(check, Place("evals.json")).apply(Output(reply, FILES)).passed


@pytest.mark.parametrize(
    ("check", "reply", "passed"),
    [
        ({"rule": "regex", "pattern": "^b$"}, "a\r\nb\r\nc", True),
        ({"rule": "regex", "pattern": "B"}, "b", False),
        ({"rule": "regex", "pattern": "B", "flags": "i"}, "b", True),
        ({"rule": "regex", "pattern": "a.b", "flags": "s"}, "a\nb", True),
        ({"rule": "regex", "pattern": "B", "ignoreCase": True}, "b", True),
        ({"rule": "regex", "pattern": "x*"}, "b", True),
        ({"type": "regex", "pattern": "x", "match": "not_contains"}, "x", False),
        ({"type": "regex", "pattern": "x", "match": "not_contains"}, "y", True),
        ({"type": "regex", "pattern": "x", "match": "contains"}, "x", True),
        ({"type": "regex", "pattern": "x", "negate": True}, "x", False),
        ({"type": "regex", "pattern": "x", "negate": "no"}, "x", True),
        ({"type": "not_contains_pattern", "pattern": "b+"}, "abb", False),
        ({"type": "not-contains", "value": "b"}, "abb", False),
        ({"rule": "contains", "values": ["X", "y"]}, "x", True),
        ({"rule": "contains", "values": ["X", "y"], "match": "all"}, "x", False),
        ({"rule": "contains", "values": ["X", "y"], "match": "all"}, "yx", True),
        ({"rule": "contains", "value": 150}, "150", True),
        (contains("X", case_sensitive=True), "x", False),
        ({"rule": "banned_phrases", "phrases": ["Delve"]}, "we delve", False),
        ({"rule": "banned_phrases", "phrases": ["let's"]}, "Let’s go", False),
        ({"rule": "banned_phrases", "phrases": ["let’s"]}, "Let's go", False),
        ({"rule": "banned_phrases", "phrases": ["’"]}, "Let's go", True),
        (contains("caf\u00e9 9 am"), "cafe\u0301 9\u202fAM", True),
        ({"rule": "not_contains", "value": "z"}, "a", True),
        ({"rule": "not_contains", "path": "a.csv", "value": "150"}, "", False),
        ({"rule": "not_contains", "path": "a.csv", "value": "99"}, "99", True),
        ({"rule": "not_contains", "path": "gone.csv", "value": "99"}, "", False),
        ({"rule": "not_contains", "path": "*.docx", "value": "99"}, "", None),
        ({"rule": "regex", "file": "./a.csv", "pattern": "150$"}, "", True),
        ({"rule": "word_count", "min": 6, "max": 6}, "读取发票，two words。", True),
        ({"rule": "word_count", "min": 3}, "two words", False),
        ({"rule": "word_count", "max": 0}, "a", False),
        ({"rule": "word_count", "max": "2", "path": "src/a/b.js"}, "a b c", True),
        ({"rule": "file_exists", "path": "**/out.json"}, "", True),
        ({"rule": "file_exists", "path": "deep/**/out.json"}, "", False),
        ({"rule": "file_exists", "path": "**/yout.json"}, "", False),
        ({"rule": "file_exists", "path": "layout.json"}, "", False),
        ({"rule": "file_exists", "path": "*.js"}, "", True),
        ({"rule": "file_exists", "path": "src/*.js"}, "", False),
        ({"rule": "file_exists", "path": "src"}, "", True),
        ({"rule": "file_exists", "path": "src\\a\\"}, "", True),
        ({"rule": "file_exists", "path": "a.csv", "negate": True}, "", False),
        ({"rule": "json_schema", "path": "out.json", "schema": {"required": ["a"]}}, "", True),
        ({"rule": "json_schema", "path": "*.json", "schema": {"required": ["a"]}}, "", False),
        ({"rule": "json_schema", "path": "gone.json", "schema": {}}, "", False),
        ({"rule": "json_schema", "schema": {"type": "array"}}, "```json\n[]\n```", True),
        ({"rule": "json_schema", "schema": {}}, "Here you are", False),
        ({"rule": "json_schema", "schema": {"type": "number"}}, "NaN", False),
        ({"rule": "json_schema", "schema": {"pattern": "^a"}}, '"b"', False),
        (contains("a", notes="why", id=3, _mine=True, required=False), "a", True),
    ],
)
def test_rules(check, reply, passed):
    assert passes(check, reply) is passed


@pytest.mark.parametrize(
    ("check", "named"),
    [
        ({"rule": "max_words"}, "no rule `max_words`"),
        ({"rule": "max_words", "text": "Is short"}, "no rule `max_words`"),
        ({"rule": "contians", "values": ["a"]}, "`contains`?"),
        ({"type": "rule", "check": "tone", "name": "Is warm"}, "no rule `tone`"),
        ({"type": "max_words", "value": 5, "name": "is short"}, "`max_words`"),
        ({"rule": "contains", "type": "not_contains", "value": "a"}, "different rules"),
        ({}, "`text`"),
        ({"rule": "contains"}, "`values`"),
        ({"rule": "contains", "values": [True]}, "`values[0]`"),
        ({"rule": "contains", "values": ["a"], "value": "b"}, "`value`"),
        (contains("a", target="trace"), "`target`"),
        (contains("a", match="count:2"), "`match`"),
        (contains("a", required="perhaps"), "`required`"),
        (contains("a", weight=0), "`weight`"),
        (contains("a", negate="maybe"), "`negate`"),
        ({"rule": "not_contains", "values": ["a", "b"], "match": "all"}, "`match: all`"),
        ({"rule": "word_count"}, "`min`"),
        ({"rule": "word_count", "min": 5, "max": 4}, "`min`"),
        ({"rule": "word_count", "max": 4, "maximum": 2}, "`maximum`"),
        ({"rule": "file_exists", "path": "a", "content_pattern": "x"}, "`content_pattern`"),
        ({"rule": "regex", "pattern": "("}, "pattern"),
        ({"rule": "regex", "pattern": ["a"]}, "`pattern`"),
        ({"rule": "regex", "pattern": "a{99999999999999999999}"}, "pattern"),
        ({"rule": "regex", "pattern": "[[:alpha:]]"}, "pattern"),
        ({"rule": "regex", "pattern": "\bword"}, "backspace"),
        ({"rule": "regex", "pattern": "a", "flags": "x"}, "`flags`"),
        ({"rule": "json_schema", "schema": {"type": "text"}}, "`schema`"),
        ({"rule": "json_schema", "schema": {"$schema": []}}, "`schema`"),
        ({"rule": "json_schema", "schema": {"pattern": "("}}, "`schema`"),
        ({"rule": "json_schema", "schema": {"items": {"$ref": "#/$defs/gone"}}}, "/$defs/gone"),
        ({"rule": "json_schema", "schema": {"$ref": "other.json"}}, "other.json"),
        ({"text": "Is kind", "pattern": "x"}, "`pattern`"),
        ({"type": "tone", "text": "Is kind", "skip": True}, "`skip`"),
    ],
)
def test_a_check_that_cannot_be_honoured_is_refused_by_name(check, named):
    with pytest.raises(UserError) as refusal:
        read_check(check, Place("evals.json"))
    assert named in refusal.value.cause
    assert refusal.value.path == "evals.json"


def test_another_tools_check_goes_to_the_judge_with_its_fields():
    given = {"type": "command_succeeds", "command": "make", "description": "It builds", "weight": 2}
    check = read_check(given, Place("evals.json"))
    assert (check.rule, check.weight) == (None, 2)
    assert check.text == "It builds (type: command_succeeds; command: make)"


def test_weights_and_a_negated_sentence_reach_the_pass_rate(cli, write_adapter):
    checks = [contains("7", weight=3), {"text": "Apologises", "negate": True}]
    make_skill(tasks=[{"prompt": "add", "expectations": checks}])
    adapter = write_adapter("""
        def run_task(request): return {"output": "Sorry, 7"}
        def judge(request): return {"reply": "yes"}
    """)
    assert (
        cli("eval", "invoices", "--adapter", adapter, "--json").data["candidate"]["pass_rate"]
        == 0.75
    )
    assert cli("grade", "invoices-workspace", "--json").data["candidate"]["pass_rate"] == 0.75


def test_a_schema_that_refers_to_itself_gets_a_message():
    with pytest.raises(UserError, match="cannot be applied"):
        passes({"rule": "json_schema", "schema": {"$ref": "#"}}, "1")


@pytest.mark.parametrize("is_in_thread", [False, True])
@pytest.mark.parametrize(
    "check",
    [
        {"rule": "regex", "pattern": "(a+)+$"},
        {"rule": "json_schema", "schema": {"pattern": "(a+)+$"}},
    ],
)
def test_a_runaway_pattern_is_stopped_and_named(monkeypatch, check, is_in_thread):
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.2)
    errors = []

    def try_it():
        with pytest.raises(UserError) as error:
            passes(check, f'"{"a" * 60}."')
        errors.append(str(error.value))

    thread = threading.Thread(target=try_it)
    if is_in_thread:
        thread.start()
        thread.join()
    else:
        try_it()
    assert "/(a+)+$/ ran for over" in errors[0]


def test_a_new_rule_is_one_class(monkeypatch):
    monkeypatch.setitem(rules.RULES, "max_lines", None)  # so that it is taken out again

    @rules.register("max_lines")
    @dataclass(frozen=True, kw_only=True)
    class MaxLines(rules.TextRule):
        max: float = rules.option({"type": "number"}, as_number)

        def test(self, output):
            lines = len(self.text_of(output).splitlines())
            return Outcome(lines <= self.max, f"{lines} lines")

        def describe(self):
            return f"Has at most {self.max} lines"

    assert passes({"rule": "max_lines", "max": "1"}, "a\nb") is False
    assert passes({"rule": "max_lines", "max": 1, "path": "a.csv", "negate": True}) is False
    with pytest.raises(UserError, match="`max` is missing"):
        passes({"rule": "max_lines"})


@pytest.mark.parametrize(
    ("check", "reply", "passed"),
    [
        (contains("hope this helps"), "I hope this\nhelps", True),
        ({"rule": "word_count", "max": 3}, "# Sums\n| a | 1 |\n| --- | --- |", True),
        ({"rule": "file_not_exists", "path": "node_modules"}, "", None),
    ],
)
def test_a_rule_sees_what_a_reader_would(check, reply, passed):
    assert passes(check, reply) is passed


@pytest.mark.parametrize(
    ("check", "named"),
    [
        (contains("sorry", type="must_not"), "must_not"),
        (contains("NaN", file_name="out.csv"), "file_name"),
        ({"rule": "not_regex", "pattern": "/sorry/i"}, "write /pattern/i as"),
        ({"rule": "file_exists", "path": "*.{png,svg}"}, "a check for each"),
        ({"rule": "json_schema", "schema": {"items": {"requried": ["a"]}}}, "requried"),
        ({"rule": "json_schema", "schema": {"schema": {"type": "object"}}}, "no keyword"),
    ],
)
def test_a_check_that_would_test_something_else_is_refused(check, named):
    with pytest.raises(UserError, match=named):
        passes(check)
