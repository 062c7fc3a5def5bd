"""Suites that have a folder for each case, their patterns, and their results."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import skill_creator
from making import Agent, make_skill, outcomes, read, shell, step, write
from skill_creator.common.errors import UserError
from skill_creator.tasks.js_patterns import translate

FIRED = 'type: tool_used\ntool: Skill\ninput_match: \'"skill":"%s"\''
DID = "type: regex\npattern: Did"


def case(folder, prompt="Add it up", head="", **graders):
    write(f"{folder}/prompt.md", f"---\n{head}\n---\n\n{prompt}\n")
    for name, text in graders.items():
        fields, _, body = text.partition("\n\n")
        write(f"{folder}/graders/{name}.md", f"---\n{fields}\n---\n{body}")


def evaluate(act=lambda *_: None, skill="invoices", **options):
    agent = Agent(act)
    return skill_creator.evaluate(skill, adapter=agent, **{"runs": 1} | options), agent


def graded(run):
    return {grade.text: grade.passed for grade in run.grades}


def busy(request, folder):
    write(folder / "out/new.json", "a\nb\nb\n")
    steps = [step("read", "a.txt"), step("shell", 'python "x y.py"'), shell("ls")]
    return {"output": "Größe 7\n", "steps": steps, "triggered": bool(request["skill_dir"])}


@pytest.mark.parametrize(
    ("grader", "passed"),
    [
        ("type: regex\n\ngröße \\d\n", False),
        ("type: regex\nflags: i\n\ngröße \\d\n", True),
        ("type: regex\npattern: 'Größe$'", False),
        ("type: regex\npattern: '^\\w+ 7'\nmatch: not_contains", True),
        (
            "type: regex\npattern: b\nmatch: 'count:2'\ntarget: {source: file, path: out/new.json}",
            True,
        ),
        (
            "type: regex\npattern: b\nmatch: 'count:1'\ntarget: {source: file, path: out/new.json}",
            False,
        ),
        ("type: regex\npattern: given\ntarget: {source: file, path: data/a.txt}", True),
        ("type: regex\npattern: '^out/new.json$'\ntarget: files", True),
        ("type: regex\npattern: a\ntarget: trace", None),
        ("type: regex\npattern: '(?<=a+)b'", None),
        ("type: file_exists\npath: '**/*.json'", True),
        ("type: file_exists\npath: data/a.txt", False),
        ("type: file_exists\npath: '*.png'\nexists: false", True),
        ('type: tool_used\ntool: Bash\ninput_match: \'"command":"python \\\\"x\'', True),
        ("type: tool_used\ntool: Bash\nmin: 3", False),
        ("type: tool_used\ntool: Write\nmin: 0\nmax: 0", True),
        ("type: tool_used\ntool: Write\nmax: 0", None),
        ("type: tool_used\ntool: Read\ninput_match: '\"offset\":1'", None),
        ("type: tool_used\ntool: Skill\ninput_match: another\nmin: 0\nmax: 0", None),
        ("type: tool_used\ntool: mcp__x__y\nmin: 0\nmax: 0", None),
        ("type: tool_order\nbefore: Read\nafter: {tool: Bash, input_match: ls}", True),
        ("type: tool_order\nbefore: Bash\nafter: Read", False),
        ("type: llm\n\nPASS if it adds.", True),
        ("type: llm\nfocus: mock_calls\n\nPASS if it asks.", None),
    ],
)
def test_each_grader_is_run_or_named(cli, grader, passed):
    make_skill()
    case("invoices/evals/one", it=grader)
    write("invoices/evals/one/case.yaml", "name: one\ncontext: {add_dirs: [data]}")
    write("invoices/evals/one/data/a.txt", "given")
    result, _ = evaluate(busy)
    assert outcomes(result.cases[0].candidate[0]) == [passed]
    assert len(result.undecided) == (passed is None)


def test_what_that_tool_leaves_out_of_a_score_is_left_out(cli):
    make_skill()
    only = "type: regex\npattern: absent\narm: with-only"
    case("invoices/evals/a", fired=FIRED % "invoices", only=only, size="type: regex\npattern: '7'")
    case("invoices/evals/b", "Another", fired=FIRED % "invoices")
    result, agent = evaluate(busy)
    some, alone = result.cases
    assert graded(some.candidate[0]) == {"fired": True, "only": False, "size": True}
    assert graded(some.baseline[0]) == {"size": True}
    assert [run.score for run in (*some.candidate, *alone.candidate, *alone.baseline)] == [1, 1, 0]
    assert not any(request["name_skill"] for request in agent.tasks)
    assert evaluate(busy, no_baseline=True)[0].cases[0].candidate[0].score == pytest.approx(2 / 3)


def test_both_files_merge_and_the_context_is_honoured(cli):
    make_skill()
    case(
        "suite/group/one",
        "From the body",
        "runs: 2\nmodel: small",
        written="type: file_exists\npath: a",
    )
    write(
        "suite/group/one/case.yaml",
        "schema_version: '1.1'\nname: merged\nruns: 5\nexecution: {prompt: Overruled}\n"
        "context: {scaffold_script: make.sh, history_file: log.jsonl}\n"
        "graders: [{name: as-good, type: baseline, baseline_file: log.jsonl, criteria: As exact}]",
    )
    write("suite/group/one/make.sh", 'cp "$(dirname "$0")/log.jsonl" made.txt')
    said = {"role": "assistant", "content": [{"type": "text", "text": "Said before"}]}
    write("suite/group/one/log.jsonl", json.dumps({"type": "assistant", "message": said}))
    result, agent = evaluate(tasks="suite", runs=None, allow_commands=True)
    (merged,) = result.cases
    assert (merged.id, merged.prompt, len(merged.candidate)) == ("merged", "From the body", 2)
    assert list(graded(merged.candidate[0])) == ["as-good", "written"]
    assert "`model`" in merged.notes[0]
    assert "Said before" in agent.tasks[0]["task"]
    assert agent.tasks[0]["files"][0].endswith("made.txt")
    assert "As exact\n   <assistant>Said before" in agent.judged[0]["questions"][0]["text"]


def test_a_plugins_suite_is_found_and_its_other_skills_cases_are_named(cli):
    write("p/.claude-plugin/plugin.json", {"name": "money", "experimental": {"evals": "qa"}})
    make_skill("p/skills/invoices", body="Call the ledger server.")
    make_skill("p/skills/taxes")
    case("p/qa/ours", fired=FIRED % "money:invoices")
    case("p/qa/called", "/money:invoices add these", did=DID)
    case("p/qa/theirs", fired=FIRED % "taxes")
    case("p/qa/with-env", head="env: {EVAL_A: b}", did=DID)
    result, agent = evaluate(busy, "p/skills/invoices", threshold=0.1)
    called, ours, theirs, with_env = result.cases
    assert (called.prompt, called.name_skill) == ("add these", None)
    assert outcomes(ours.candidate[0]) == [True]
    assert "another skill" in theirs.not_run
    assert "`env`" in with_env.not_run
    assert (len(agent.tasks), result.threshold.met) == (4, False)

    write("p/qa/mocks/ledger/post.md", "Posted.")
    result, agent = evaluate(busy, "p/skills/invoices", case="ours")
    assert "server ledger" in result.cases[0].not_run
    assert (agent.tasks, result.candidate.pass_rate) == ([], None)


@pytest.mark.parametrize(
    ("grader", "passed"),
    [
        (FIRED % "kit:notes" + "\nmax: 1", True),
        (FIRED % "meeting-notes", True),
        ("type: tool_used\ntool: Read\ninput_match: skills/.*/SKILL", True),
        ("type: tool_used\ntool: Write\ninput_match: TODO\nmin: 0\nmax: 0", None),
        ("type: tool_used\ntool: Write\ninput_match: 'other\\.md'", False),
    ],
)
def test_another_runtimes_calls_are_matched_only_on_what_they_show(cli, grader, passed):
    write("p/.claude-plugin/plugin.json", {"name": "kit"})
    write("p/skills/notes/SKILL.md", "---\nname: meeting-notes\ndescription: Notes.\n---\nGo.")
    case("p/evals/files/one", "/tmp is full", it=grader)

    def act(request, _):
        load = step("skill", "local:meeting-notes")
        look = step("read", f"{request['skill_dir']}/SKILL.md")
        return {"steps": [load, look, step("write", "a.md")]}

    result, _ = evaluate(act, "p/skills/notes", no_baseline=True)
    assert outcomes(result.cases[0].candidate[0]) == [passed]


def test_a_judge_without_steps_decides_nothing_about_the_trace(cli):
    make_skill()
    case("invoices/evals/one", it="type: llm\nfocus: trace\n\nPASS if it reads first.")
    assert outcomes(evaluate()[0].cases[0].candidate[0]) == [None]


def test_a_history_has_its_tool_results_and_not_its_abandoned_turns(cli):
    make_skill()
    case("invoices/evals/one", did=DID)
    write("invoices/evals/one/case.yaml", "provenance: a log\ncontext: {history_file: log.jsonl}")
    result = [{"type": "tool_result", "content": "The budget is 4200"}]
    rows = [("a", None, "Look it up"), ("b", "a", "Abandoned"), ("c", "a", result)]
    lines = [
        json.dumps(
            {"uuid": own, "parentUuid": parent, "message": {"role": "user", "content": said}}
        )
        for own, parent, said in rows
    ]
    write("invoices/evals/one/log.jsonl", "\n".join(lines))
    sent = evaluate()[1].tasks[0]["task"]
    assert [words in sent for words in ("Look it up", "Abandoned", "4200")] == [True, False, True]


def test_a_plugins_suite_is_not_shipped_and_the_skills_own_prompts_are(cli):
    make_skill()
    write("invoices/.claude-plugin/plugin.json", {"experimental": {"evals": "quality/evals"}})
    write("invoices/references/prompt.md", "Ours to keep")
    case("invoices/quality/evals/one", it="type: regex\npattern: the-secret-answer")
    assert not any("quality" in name for name in cli("package", "invoices", "--json").data["files"])
    sent = str(evaluate()[1].tasks)
    assert ("Ours to keep" in sent, "the-secret-answer" in sent) == (True, False)


def test_a_suite_or_a_manifest_that_is_no_use_to_a_skill_stops_nothing(cli):
    write("p/.claude-plugin/plugin.json", '{"name": "kit",}')
    make_skill("p/skills/invoices")
    make_skill("p/skills/taxes")
    case("p/evals/taxes/one", did=DID)
    ran = cli("improve", "p/skills/invoices")
    assert (ran.status, "1 propose row" in ran.out) == (3, True)


def test_a_suite_inside_the_skill_never_reaches_a_run(cli):
    make_skill()
    case("invoices/qa/one", it="type: regex\npattern: the-secret-answer")
    case("invoices/qa/two", it="type: regex\npattern: the-secret-answer")
    for given in ("invoices/qa", "invoices/qa/one/prompt.md"):
        _, agent = evaluate(tasks=given, fresh=True)
        assert agent.tasks
        assert "the-secret-answer" not in str(agent.tasks)


def test_an_eval_file_beside_a_suite_is_used_and_the_suite_is_named(cli):
    make_skill(tasks=[{"prompt": "add"}])
    case("invoices/evals/one", did=DID)
    result, _ = evaluate()
    assert [one.id for one in result.cases] == ["1"]
    assert "--tasks" in result.skipped[0]


@pytest.mark.parametrize(
    ("head", "graders", "named"),
    [
        ("max_turn: 3", {"a": DID}, "`max_turn`"),
        ("schema_version: '2.0'", {"a": DID}, "newer"),
        ("runs: 0", {"a": DID}, "`runs`"),
        ("", {"a": f"{DID}\nnegate: true"}, "`negate`"),
        ("", {"a": f"{DID}\nmatch: absent"}, "count:N"),
        ("", {"a": f"{DID}\nweight: 0"}, "above 0"),
        ("", {"a": "type: script"}, "tool_used"),
        ("", {"a": "type: llm"}, "no criteria"),
        ("", {"a": "type: baseline\nbaseline_file: ../../SKILL.md"}, "not in the case's folder"),
    ],
)
def test_validate_and_eval_refuse_the_same(cli, head, graders, named):
    make_skill()
    case("invoices/evals/one", head=head, **graders)
    assert named in cli("eval", "invoices").err
    for path in ("invoices", "invoices/evals", "invoices/evals/one/prompt.md"):
        ran = cli("validate", path, "--strict")
        assert (ran.status, named in ran.out) == (1, True)


def test_validate_names_what_would_not_be_run(cli):
    case("suite/one", a="type: tool_used\ntool: mcp__x__y")
    ran = cli("validate", "suite")
    assert ran.status == 0
    assert "`a` is undecided" in ran.out


@pytest.mark.parametrize(
    "pattern", ["(?i)a", "(?P<a>b)", "a++", r"\p{L}", "[😀]", "(a", "[a", "a\\"]
)
def test_a_pattern_with_no_equal_is_refused(pattern):
    with pytest.raises(UserError):
        translate(pattern)


ATOMS = r"""
    a b é K s - 1 . \w \W \d \D \s \S \b \B ^ $ \n \A \Z \/ \u00e9 \x41 [^] [] [\w-.] [^\W1]
    [a-c] [\s\S] [[a] [^\d\s] (a|b) (?<n>a)\k<n> (a)?\1 (?=a) (?<!b) {,2} } ] |
"""
FIND_IN_NODE = """
    const find = ([pattern, flags, text]) => {
        try { return new RegExp(pattern, flags).exec(text)?.[0] ?? null } catch { return false }
    };
    console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0)).map(find)));
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_translated_pattern_finds_what_javascript_finds():
    rng = random.Random(5)
    atoms = ATOMS.split()
    repeats = ["", "", "", "*", "+", "?", "{2}", "+?"]
    trials = []
    for _ in range(3000):
        pattern = "".join(rng.choice(atoms) + rng.choice(repeats) for _ in range(rng.randint(1, 3)))
        text = "".join(rng.choices("aabAéÉks1٣ \xa0\x1c\n\r-./{,2}[Z", k=rng.randint(0, 8)))
        trials.append((pattern, "".join(rng.sample("ims", rng.randint(0, 2))), text))
    ran = subprocess.run(
        ["node", "-e", FIND_IN_NODE], input=json.dumps(trials).encode(), capture_output=True
    )
    compared = 0
    for (pattern, flags, text), expected in zip(trials, json.loads(ran.stdout), strict=True):
        try:
            found = re.search(translate(pattern, flags), text)
        except UserError:
            continue
        if expected is not False:
            assert (found and found[0]) == expected, (pattern, flags, text)
            compared += 1
    assert compared > 2000


def aggregate(with_runs, **top):
    def run(passed, **more):
        graders = [
            {"name": "right", "passed": passed, "weight": 3, "scored": True},
            {"name": "judged", "passed": False, "weight": 1, "explanation": "too long"},
            {"name": "fired", "passed": False, "weight": 1, "withOnly": True, "scored": False},
        ]
        return {"score": 0.1, "costUsd": 0.5, "error": None, "graders": graders, **more}

    arms = {"with": [run(True, **more) for more in with_runs], "without": [run(False)]}
    cases = [{"name": "one", "graders": [{"name": "judged", "type": "llm"}], "arms": arms}]
    return write(
        "results/aggregate-result.json",
        {"schemaVersion": 1, "cases": cases, "aggregates": {}} | top,
    )


@pytest.mark.parametrize(
    ("more", "rate"),
    [
        ({}, 0.75),
        ({"error": "rate limit"}, None),
        ({"error": "exit 1: Reached maximum number of turns (3)"}, 0.75),
        ({"graders": [{"name": "a", "passed": False, "explanation": "grader threw: 529"}]}, None),
        ({"skippedPaidGraders": True}, 1),
        ({"aborted": {"server": "a", "tool": "b", "reason": "no title"}}, 0),
    ],
)
def test_its_results_are_graded_again(cli, more, rate):
    path = aggregate([more])
    assert cli("validate", path).status == 0
    for given in (path, path.parent):
        grade = skill_creator.grade(given)
        assert (grade.candidate.pass_rate, grade.candidate.cost_usd) == (rate, 0.5)


def test_a_case_with_one_arm_counts_towards_the_threshold(cli):
    result = read(aggregate([{}]))
    failing = {"name": "two", "arms": {"with": result["cases"][0]["arms"]["without"]}}
    path = write("both.json", result | {"cases": [*result["cases"], failing]})
    assert cli("grade", path, "--threshold", 0.7).status == 1


def test_a_partial_result_meets_no_threshold(cli):
    assert cli("grade", aggregate([{}]), "--threshold", 0.5).status == 0
    path = aggregate([{}], partial=True, partialReason="cost_ceiling")
    write("again.json", cli("grade", path, "--json").out)
    for given in (path, Path("again.json")):
        ran = cli("grade", given, "--threshold", 0.5)
        assert (ran.status, "cost_ceiling" in ran.out) == (1, True)
