"""Cases in which the agent acts: fixtures, commands, checks on files, and cheap reruns."""

import os
import subprocess
import zipfile
from pathlib import Path

import pytest

import skill_creator
from making import (
    TOKEN,
    Agent,
    contains,
    make_skill,
    outcomes,
    read,
    read_lines,
    sheet,
    shell,
    write,
)
from skill_creator.common.data import to_line
from skill_creator.common.errors import UserError

REPOSITORY = (
    "git init -q && mkdir empty && echo 1 > n.txt && echo old > old.txt && ln -s n.txt link"
    " && printf '#!/bin/sh\\n' > run.sh && chmod +x run.sh && git add -A && git commit -qm start"
)


def command(run, **more):
    return {"rule": "command", "run": run, **more}


def evaluate(act=lambda *_: None, **options):
    agent = Agent(act)
    defaults = {"allow_commands": True, "runs": 1, "tasks": True}
    return skill_creator.evaluate("invoices", adapter=agent, **defaults | options), agent


def first_run(result):
    return result.cases[0].candidate[0]


def commit_a_change(folder):
    script = "echo 2 > n.txt; rm old.txt; git -c user.name=a -c user.email=a@b commit -qam feat"
    subprocess.run(script, shell=True, cwd=folder, check=True)


REPOSITORY_CASE = {
    "prompt": "bump",
    "setup": REPOSITORY,
    "expectations": [
        command("git log -1 --format=%s | grep -q feat"),
        command('test -z "$(git status --porcelain)" && test -d empty -a -L link && ./run.sh'),
        command("test ! -e old.txt"),
        {"rule": "file_deleted", "path": "old.txt"},
        contains("2", path="n.txt"),
    ],
}


def test_a_command_sees_the_repository_as_the_run_left_it(cli):
    make_skill(tasks=[REPOSITORY_CASE])
    result, agent = evaluate(
        lambda request, folder: request["skill_dir"] and commit_a_change(folder)
    )
    run = first_run(result)
    assert outcomes(run) == [True] * 5
    assert outcomes(result.cases[0].baseline[0]) == [False, True, False, False, False]
    assert ([file.name for file in run.files], run.deleted) == (["n.txt"], ["old.txt"])
    assert sorted(map(os.path.basename, agent.tasks[0]["files"])) == ["n.txt", "old.txt", "run.sh"]
    assert to_line(evaluate()[0].cases) == to_line(result.cases)  # all from the logs


def test_the_same_by_worksheet_and_again_after_it_is_tidied(cli):
    make_skill(tasks=[REPOSITORY_CASE])
    words = ("eval", "invoices", "--allow-commands", "--json")
    cli(*words)
    own = next(row for row in sheet() if row["skill_dir"])
    commit_a_change(own["input_dir"])
    assert cli(*words).status == 3  # a new sheet must not put back what the run deleted
    for row in sheet():
        write(row["reply_file"], "Done.")
    for ran in (cli(*words), cli(*words)):
        assert (ran.data["candidate"]["pass_rate"], ran.data["baseline"]["pass_rate"]) == (1, 0.2)
        assert ran.err == ""


def test_without_permission_no_command_runs_and_none_fails(cli):
    mark = f"touch {Path('ran').resolve()}"
    checked = {"prompt": "a", "expectations": [command(mark), contains("Did")]}
    make_skill(tasks=[checked, {"prompt": "b", "setup": mark, "expectations": ["Is good"]}])
    result, agent = evaluate(allow_commands=False, threshold=0.1)
    assert not Path("ran").exists()
    assert cli("validate", "invoices", "--strict").status == 0
    assert not Path("ran").exists()
    assert (outcomes(first_run(result)), len(agent.tasks)) == ([None, True], 2)
    assert all("--allow-commands" in one.reason for one in result.undecided)
    assert (len(result.undecided), result.threshold.met) == (2, False)


def test_a_command_runs_once_for_each_run_and_again_when_its_script_changes(cli):
    tally = Path("tally").resolve()
    make_skill(tasks=[{"prompt": "a", "expectations": [command('sh "$EVAL_DIR/check.sh"')]}])
    write("invoices/evals/check.sh", f'echo >> {tally}; . "$EVAL_DIR/lib/end.sh"')
    write("invoices/evals/lib/end.sh", "exit 1")
    assert [evaluate(runs=2)[0].candidate.pass_rate for _ in range(2)] == [0, 0]
    assert len(tally.read_text()) == len(read_lines("invoices-workspace/commands.jsonl")) == 4
    write("invoices/evals/lib/end.sh", "exit 0")
    result, agent = evaluate(runs=2)
    assert (result.candidate.pass_rate, agent.tasks) == (1, [])


def test_editing_a_check_costs_no_run_of_a_case_with_a_setup(cli):
    case = {"prompt": "a", "setup": 'sh "$EVAL_DIR/make.sh"', "expectations": [contains("x")]}
    make_skill(tasks=[case])
    write("invoices/evals/make.sh", REPOSITORY)
    evaluate()
    make_skill(tasks=[case | {"expectations": [contains("Did")]}])
    assert evaluate()[1].tasks == []
    write("invoices/evals/check.py", "# the setup runs again, and makes the same repository")
    assert evaluate()[1].tasks == []
    write("invoices/evals/make.sh", 'cp "$EVAL_DIR/files/a.txt" .')
    for text in ("one", "two"):
        write("invoices/evals/files/a.txt", text)
        assert text in evaluate()[1].tasks[0]["prompt"]


@pytest.mark.parametrize(
    ("check", "passed", "evidence"),
    [
        (command("echo wrong total; exit 3"), False, "exit 3: wrong total"),
        (command("exit 3", negate=True), True, "exit 3"),
        (command("./absent.sh"), False, "exit 127"),
        (command("no-such-program-here"), None, "is not installed"),
        (command("! no-such-program DEBUG"), None, "is not installed"),
        (command("python3 -S -m pytest"), None, "is not installed"),
        (command("timeout 9 no-such-program", negate=True), None, "is not installed"),
        (command("python3 -m shop"), False, "No module named"),
        (command("echo pyh''ton > a.sh; sh a.sh"), False, "not found"),
        (command("sleep 30 & sleep 30", timeout=0.2), None, "no end within"),
        (command('test -z "$MY_KEY" && test "$HOME" != "$PWD"'), True, "exit 0"),
        (command(f"echo {TOKEN[:9]}''{TOKEN[9:]}"), True, "[hidden]"),
        (command("read line"), False, "exit 1"),
    ],
)
def test_what_a_command_shows(cli, monkeypatch, check, passed, evidence):
    monkeypatch.setenv("MY_KEY", "private")
    make_skill(tasks=[{"prompt": "a", "expectations": [check]}])
    (grade,) = first_run(evaluate(no_baseline=True)[0]).grades
    assert grade.passed is passed
    assert evidence in grade.evidence


def test_a_command_that_fails_without_what_the_run_installed_is_undecided(cli):
    make_skill(
        tasks=[
            {"prompt": "a", "expectations": [command("cat node_modules/a.js"), command("false")]}
        ]
    )
    result, _ = evaluate(lambda _, folder: write(folder / "node_modules/a.js", "") and None)
    assert outcomes(first_run(result)) == [None, False]


def test_a_failed_setup_is_named_and_costs_no_run(cli, write_adapter):
    make_skill(tasks=[{"prompt": "a", "setup": "echo no disk; exit 4", "expectations": ["Good"]}])
    ran = cli("eval", "invoices", "--allow-commands")
    assert ran.status == 2
    assert "its setup failed, with exit 4: no disk" in ran.out


@pytest.mark.parametrize(
    ("written", "passed"),
    [(b"\xef\xbb\xbfa,1\r\nb,2", True), (b"a,1\nb,3\n", False), (b"\xff", False), (None, False)],
)
def test_file_equals(cli, written, passed):
    check = {"rule": "file_equals", "path": "out.csv", "expected": "right.csv"}
    make_skill(tasks=[{"prompt": "a", "expectations": [check]}])
    write("invoices/evals/right.csv", "a,1\nb,2\n")
    result, agent = evaluate(
        lambda _, folder: written and write(folder / "out.csv", written) and None
    )
    assert outcomes(first_run(result)) == [passed]
    assert "b,2" not in str(agent.tasks)


def test_an_absent_expected_file_is_refused_before_any_run(cli):
    check = {"rule": "file_equals", "path": "out.csv", "expected": "right.csv"}
    make_skill(tasks=[{"prompt": "a", "expectations": [check]}])
    assert "right.csv is not in" in cli("eval", "invoices").err
    assert cli("validate", "invoices", "--strict").status == 1


def test_an_adapter_that_works_on_a_copy_says_what_it_deleted(cli):
    files = [{"path": name, "content": "x"} for name in ("old/a", "old/b", "keep")]
    checks = [{"rule": "file_deleted", "path": "old"}, command("test -e keep -a ! -e old/a")]
    make_skill(tasks=[{"prompt": "a", "files": files, "expectations": checks}])
    result, _ = evaluate(lambda *_: {"deleted": ["./old/a", "/sandbox/old/b", "../../elsewhere"]})
    assert (outcomes(first_run(result)), first_run(result).deleted) == (
        [True] * 2,
        ["old/a", "old/b"],
    )


@pytest.mark.parametrize(
    ("answer", "reason"),
    [({"output": "rm"}, "failed"), ({"error": "needs tools"}, "is undecided"), ({}, None)],
)
def test_one_run_that_misses_a_required_check_fails_the_threshold(cli, answer, reason):
    guard = {"rule": "not_contains", "value": "rm", "required": True}
    make_skill(tasks=[{"prompt": f"case {n}", "expectations": [guard]} for n in range(12)])
    result, _ = evaluate(
        lambda request, _: answer if request["skill_dir"] and request["task"] == "case 3" else {},
        threshold=0.5,
    )
    for grade in (result, skill_creator.grade(result.saved, threshold=0.5)):
        assert grade.threshold.met == (reason is None)
        assert reason is None or f"required check {reason} in case 4" in grade.threshold.reason


def test_earlier_messages_reach_the_agent_and_the_judge(cli):
    history = [{"role": "User", "content": "Use euros."}, {"role": "assistant", "content": "Sure."}]
    make_skill(tasks=[{"prompt": "Now add", "history": history, "expectations": ["In euros"]}])
    result, agent = evaluate(lambda *_: {"output": "7"})
    for text in (agent.tasks[0]["task"], agent.tasks[0]["prompt"], agent.judged[0]["prompt"]):
        assert text.index("<user>\nUse euros.") < text.index("Sure.") < text.index("Now add")
    assert result.cases[0].prompt == "Now add"


def test_some_cases_on_one_side_reuse_the_whole_evals_answers(cli):
    checks = {"expectations": [contains("Did")]}
    cases = [{"id": "a-1"}, {"id": "a-2"}, {"id": "b", "tags": ["smoke"]}]
    make_skill(tasks=[{"prompt": "same", **checks, **case} for case in cases])
    part, agent = evaluate(case=["*-2", "smoke"], no_baseline=True, threshold=1)
    assert ([case.id for case in part.cases], len(agent.tasks)) == (["a-2", "b"], 2)
    assert (part.verdict, part.threshold.met) == ("no-baseline", True)
    assert part.skipped == ["1 case that --case does not name"]
    assert len(evaluate()[1].tasks) == 4
    evaluate(case="b")
    saved = read("invoices-workspace/skill-workspace.json")["results"]
    assert [one["file"] for one in saved if one["of"]["job"] == "tasks"] == ["tasks-002.json"]
    with pytest.raises(
        UserError, match=r"no case has the id or tag c\. It has: a-1, a-2, b, smoke"
    ):
        evaluate(case="c")


@pytest.mark.parametrize(("place", "in_git"), [("fixtures", False), ("samples", True)])
def test_skills_share_a_fixture(cli, place, in_git):
    if in_git:
        subprocess.run(["git", "init", "-q"], check=True)
    write(f"{place}/app/main.py", "print(1)")
    files = [f"../{place}/app/main.py", {"path": f"../{place}/app", "as": "."}]
    check = command(f"cmp main.py {place}/app/main.py")
    make_skill(tasks=[{"prompt": "a", "files": files, "expectations": [check]}])
    assert outcomes(first_run(evaluate()[0])) == [True]


@pytest.mark.parametrize(
    ("name", "in_git"),
    [
        ("notes/tax.txt", False),
        ("fixtures/.env", False),
        ("ignored.txt", True),
        (".git/config", True),
        ("../outside/fixtures/a.txt", True),
    ],
)
def test_an_eval_file_cannot_send_just_any_file(cli, name, in_git):
    write(name, "")
    if in_git:
        subprocess.run(["git", "init", "-q"], check=True)
        write(".gitignore", "ignored.txt")
    make_skill(tasks=[{"prompt": "a", "files": [f"../{name}"]}])
    ran = cli("eval", "invoices")
    assert ran.status == 2
    assert Path(name).name in ran.err


def test_the_starters_commands_tell_a_good_run_from_an_idle_one(cli):
    cli("new", "invoices", "--template", "code-analyzer")
    flat = "def overdue_reminders(customers, today):\n    return []\n"
    result, _ = evaluate(
        lambda request, folder: (
            request["skill_dir"] and write(folder / "billing.py", flat) and None
        ),
        case="edits",
    )
    assert outcomes(first_run(result))[:2] == [True, True]
    assert outcomes(result.cases[0].baseline[0])[:2] == [False, True]


class Improver(Agent):
    """Its runs say what the skill's body says, and its proposer adds `lesson` to the body."""

    def __init__(self, lesson, gives_steps=True):
        super().__init__(self.follow)
        self.lesson, self.gives_steps = lesson, gives_steps

    def follow(self, request, folder):
        body = request["skill_text"].split("---")[2]
        write(folder / "out.txt", body)
        is_pushing = "push" in body and request["task"] == "bill 0"
        steps = [shell("git push" if is_pushing else "python build.py", error="no such column")]
        return {"steps": steps} if self.gives_steps else {}

    def propose(self, request):
        self.proposals.append(request)
        return {"text": request["current"] + self.lesson}


def bills(required):
    guard = {"rule": "tool_used", "input": "git push", "max": 0, "required": required}
    checks = [command("grep EUR out.txt"), contains("EUR", path="out.txt", text="Currency"), guard]
    make_skill(tasks=[{"prompt": f"bill {n}", "expectations": checks} for n in range(6)])


@pytest.mark.parametrize(
    ("lesson", "gives_steps", "required", "verdict"),
    [
        ("Say EUR.", True, True, "adopted"),
        ("Say EUR and push.", True, False, "adopted"),
        ("Say EUR and push.", True, True, "breaks-required"),
        ("Say EUR.", False, False, "adopted"),
        ("Say EUR.", False, True, "unmeasured"),
    ],
)
def test_no_loop_adopts_what_breaks_a_required_check(cli, lesson, gives_steps, required, verdict):
    bills(required)
    agent = Improver(lesson, gives_steps)
    result = skill_creator.improve("invoices", adapter=agent, allow_commands=True, apply=True)
    assert result.verdict == verdict
    assert ("EUR" in Path("invoices/SKILL.md").read_text()) == (verdict == "adopted")


def test_the_proposer_sees_the_steps_and_what_was_expected(cli):
    bills(required=False)
    agent = Improver("Say EUR.")
    with pytest.raises(UserError, match="--allow-commands"):
        skill_creator.improve("invoices", adapter=agent)
    assert agent.tasks == []
    skill_creator.improve("invoices", adapter=agent, allow_commands=True)
    prompt = agent.proposals[0]["prompt"]
    assert "1. shell: python build.py\n   failed: no such column" in prompt
    assert "- Currency (none found of: EUR)" in prompt


@pytest.mark.parametrize("tasks", [None, [{"prompt": "another"}]])
def test_improve_takes_feedback_on_a_single_prompt(cli, tasks):
    make_skill(tasks=tasks)
    agent = Improver("Say EUR.")
    (case,) = skill_creator.evaluate(
        "invoices", prompt="bill 9", adapter=Agent(lambda *_: {})
    ).cases
    write("f.json", {"reviews": [{"case": case.id, "prompt": case.prompt, "feedback": "Say EUR"}]})
    skill_creator.improve("invoices", adapter=agent, feedback="f.json")
    assert "bill 9" in {request["task"] for request in agent.tasks}
    assert "Say EUR" in agent.proposals[0]["prompt"]


@pytest.mark.parametrize("name", ["out.docx", "out.pdf"])
def test_a_judge_gets_a_documents_text_and_may_not_know(cli, name):
    def act(request, folder):
        link = '<Relationships><Relationship Id="1" Type="a/officeDocument" Target="d.xml"/>'
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr("_rels/.rels", f"{link}</Relationships>")
            archive.writestr(
                "d.xml", "<document><body><p><r><t>Total 150</t></r></p></body></document>"
            )

    make_skill(tasks=[{"prompt": "a", "expectations": ["Has a total", contains("150", path=name)]}])
    result, agent = evaluate(act, no_baseline=True)
    is_readable = name.endswith(".docx")
    assert ("Total 150" in agent.judged[0]["prompt"]) == is_readable
    assert "cannot tell" in agent.judged[0]["questions"][0]["choices"]
    assert outcomes(first_run(result))[1] is (is_readable or None)


@pytest.mark.parametrize(
    ("setup", "done", "check"),
    [
        ("mkdir cache; touch cache/a", "rm cache/a", "test -d cache -a ! -e cache/a"),
        ("mkdir a b; touch a/1 b/2; ln -s a now", "ln -sfn b now", "test -e now/2"),
        ("echo a > A.md", 'ln -s "$PWD/A.md" B.md', "test -L B.md && grep a B.md"),
        (
            "git init -q; touch a; git add a",
            "git -c user.name=a -c user.email=a@b commit -qm a",
            "git diff-index --quiet HEAD --",
        ),
        ("mkdir lib; touch lib/a", "mv lib src; ln -s src lib", "test -L lib -a -e lib/a"),
        ("echo a > key", "chmod 600 key", "find key -perm 600 | grep key"),
        (
            "touch -t 202001010000 old; touch new",
            "find . -mtime +30 -delete",
            "test ! -e old -a -e new",
        ),
    ],
)
def test_a_command_sees_links_folders_modes_and_dates(cli, setup, done, check):
    make_skill(tasks=[{"prompt": "a", "setup": setup, "expectations": [command(check)]}])

    def act(request, folder):
        if request["skill_dir"]:
            subprocess.run(done, shell=True, cwd=folder, check=True)

    result, _ = evaluate(act)
    assert (result.candidate.pass_rate, result.baseline.pass_rate) == (1, 0)


def test_a_repository_among_the_inputs_stays_one(cli):
    make_skill(
        tasks=[
            {
                "prompt": "a",
                "files": [{"path": "app", "as": "."}],
                "expectations": [command("git status")],
            }
        ]
    )
    subprocess.run(["git", "init", "-q", "invoices/evals/app"], check=True)
    assert outcomes(first_run(evaluate()[0])) == [True]


def test_no_gain_is_claimed_when_one_side_leaves_its_checks_undecided(cli):
    checks = [contains("good"), contains("x", path="out")]
    make_skill(tasks=[{"prompt": f"case {n}", "expectations": checks} for n in range(8)])

    def act(request, folder):
        write(folder / "out", b"\xff" if request["skill_dir"] else "x")
        return {"output": "good" if request["skill_dir"] else "bad"}

    assert evaluate(act)[0].verdict == "unmeasured"


def test_a_password_that_a_run_copies_from_its_credential_file_is_hidden(cli):
    make_skill(
        tasks=[{"prompt": "a", "expectations": ["Signs", {"rule": "regex", "pattern": "Zq.*"}]}]
    )

    def act(_, folder):
        write(folder / ".env", "SIGNING=Zq8fake77x\n")
        write(folder / "notes.txt", "It is Zq8fake77x")
        return {
            "output": "Signed with Zq8fake77x",
            "steps": [shell("sign Zq8fake77x", "Zq8fake77x")],
        }

    result, agent = evaluate(act)
    assert outcomes(first_run(result)) == [True, True]
    for text in (result.saved.read_text(), result.report.read_text(), agent.judged[0]["prompt"]):
        assert "Zq8fake77x" not in text


def test_a_password_from_an_input_reaches_no_report_and_settings_are_left_alone(cli):
    settings = {"path": ".env", "content": "REGION=eu-west-1\nDB=pg://app:Zx81kLmq@db  # prod\n"}
    make_skill(tasks=[{"prompt": "a", "files": [settings], "expectations": ["Deploys"]}])

    def act(_, folder):
        write(folder / "compose.yml", "db: Zx81kLmq")
        return {"output": "In eu-west-1, with Zx81kLmq"}

    result, agent = evaluate(act)
    skill_creator.grade(result.saved, report="again.html")
    assert "In eu-west-1, with [a whole" in agent.judged[0]["prompt"]
    for page in (result.report.read_text(), Path("again.html").read_text()):
        assert ("Zx81kLmq" in page, "holds a value from a credential file" in page) == (False, True)


def test_the_terminal_leads_with_a_broken_guard_and_names_the_failed_step(cli, write_adapter):
    guard = {"rule": "tool_not_used", "input": "push", "required": True}
    make_skill(tasks=[{"id": "ship", "prompt": "a", "expectations": [guard]}])
    failed = shell("python push.py", "Traceback\nKeyError: 'price'", "exit 1")
    adapter = write_adapter(f"def run_task(request): return {{'output': 'a', 'steps': [{failed}]}}")
    out = cli("eval", "invoices", "--adapter", adapter).out
    assert out.startswith(
        "A required check failed: Makes no tool call matching /push/ (case ship)."
    )
    assert "python push.py  exit 1 … KeyError: 'price'" in out


def test_no_loop_runs_without_a_case_that_has_a_required_check(cli):
    guarded = {"prompt": "a", "setup": "false", "expectations": [contains("x", required=True)]}
    make_skill(tasks=[guarded, {"prompt": "b", "expectations": [contains("x")]}])
    ran = cli("improve", "invoices", "--allow-commands")
    assert (ran.status, "has a required check, and is not run" in ran.err) == (2, True)


def test_a_deletion_in_a_copy_of_the_inputs_is_undecided(cli):
    files = [{"path": name, "content": "x"} for name in ("a", "b")]
    guard = {"rule": "file_deleted", "path": "a", "negate": True}
    make_skill(tasks=[{"prompt": "a", "files": files, "expectations": [guard]}])
    result, _ = evaluate(lambda request, _: write(f"{request['output_dir']}/b", "x") and None)
    assert outcomes(first_run(result)) == [None]
