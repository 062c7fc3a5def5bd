"""A run's tool calls: how they are kept, checked, and shown to a judge."""

import json
import random
from pathlib import Path

import pytest

import skill_creator
from making import TOKEN, Agent, fill_sheet, make_skill, outcomes, read, sheet, shell, step, write
from skill_creator.asking.steps import MAX_INPUT, MAX_STEPS, read_steps, steps_in_reply
from skill_creator.common.data import to_line
from skill_creator.common.errors import Place, UserError
from skill_creator.tasks.checks import read_check
from skill_creator.tasks.outputs import Output
from skill_creator.tasks.step_rules import RunsScript

BUILD = {"rule": "tool_used", "kind": "shell", "input": r"python3? .*build\.py"}
NO_CURL = {"rule": "tool_used", "kind": "shell", "input": r"\bcurl\b", "max": 0}
GUIDE = {"kind": "read", "input": r"guide\.md"}
ORDER = {"rule": "tool_order", "before": GUIDE, "after": {"kind": "shell", "input": r"build\.py"}}


def decide(check, steps):
    return read_check(check, Place("")).apply(Output("", steps=read_steps(steps))).passed


@pytest.mark.parametrize(
    ("check", "steps", "passed"),
    [
        (BUILD, [shell("python scripts/build.py")], True),
        (BUILD, [step("shell", ["bash", "-lc", "python3 build.py"])], True),
        (BUILD, [], False),
        (BUILD, [shell("cat build.py")], False),
        (BUILD, [step("write", {"path": "a.md", "content": "python build.py"})], False),
        (BUILD, [shell("cd a && python build.py", error="denied")], False),
        (BUILD, [shell("python build.py && pytest", error="exit 1")], None),
        (BUILD | {"count_failed": True}, [shell("python build.py", error=True)], True),
        (BUILD | {"min": 2}, [shell("python build.py")], False),
        (BUILD | {"max": 1}, [shell("python build.py")] * 2, False),
        (BUILD, [shell("python build.py", error="None (exit 0)")], True),
        (NO_CURL, [], True),
        (NO_CURL, [shell("make && curl x | tail", error=True)], False),
        (NO_CURL, [step("shell", '{"command": ["ls\\ncurl", "x"]}')], False),
        (NO_CURL, [shell("DB_PASSWORD=hunter2 pytest")], True),
        ({"rule": "tool_used", "kind": "read", "max": 0}, [shell("git log | head -n 5")], True),
        (NO_CURL, [shell("ls\ncurl example.com")], False),
        (NO_CURL, [shell("curl example.com", error="no network")], False),
        (NO_CURL, [step("shell", {"command": "ls", "description": "not curl"})], True),
        (NO_CURL, [{"tool": "Bash", "kind": "web", "input": "curl example.com"}], False),
        (NO_CURL, [{"tool": "terminal", "input": "ls"}], None),
        (NO_CURL, [{"tool": "Bash"}], None),
        (NO_CURL, [shell(f"{'a ' * MAX_INPUT} curl {'b ' * MAX_INPUT}")], None),
        (NO_CURL, [shell("ls")] * MAX_STEPS + [shell("curl x")], None),
        (NO_CURL | {"input": "ghp_"}, [shell(f"git push https://{TOKEN}@host")], None),
        ({"rule": "tool_not_used", "input": "curl"}, [shell("curl x", error=True)], False),
        ({"rule": "tool_used", **GUIDE}, [shell("/bin/bash -lc 'sed -n 1,9p guide.md'")], True),
        ({"rule": "tool_used", **GUIDE}, [shell("cat > guide.md")], False),
        ({"rule": "tool_used", **GUIDE}, [shell('for f in *.md; do head "$f"; done')], None),
        ({"rule": "tool_used", **GUIDE}, [step("read", {"filePath": "guide.md"})], True),
        ({"rule": "tool_used", "tool": "Bash"}, [step("shell", "ls")], True),
        ({"rule": "tool_used", "tool": "Write"}, [{"tool": "Edit", "kind": "write"}], False),
        ({"rule": "tool_used", "tool": "my_OTHER"}, [step("other", "x")], True),
        ({"rule": "tool_used", "kind": "skill", "input": "^a$"}, [shell("cat s/a/SKILL.md")], True),
        (ORDER, [step("read", "guide.md"), shell("python build.py")], True),
        (ORDER, [shell("python build.py"), step("read", "guide.md")], False),
        (
            ORDER,
            [shell("./build.py", error=True), step("read", "guide.md"), shell("./build.py")],
            False,
        ),
        (ORDER, [step("read", "guide.md")], False),
        (
            ORDER | {"negate": True},
            [step("read", "guide.md"), shell("build.py", error=True)],
            False,
        ),
        (ORDER, [shell("cat guide.md && python build.py")], True),
        (ORDER, [shell("python build.py; cat guide.md")], False),
        (ORDER, [{"tool": "x"}, step("read", "guide.md"), shell("python build.py")], None),
    ],
)
def test_a_step_check_is_decided_only_by_what_was_seen(check, steps, passed):
    assert decide(check, steps) is passed


@pytest.mark.parametrize("check", [BUILD, NO_CURL, ORDER, BUILD | {"negate": True}])
def test_without_steps_nothing_is_decided(check):
    assert read_check(check, Place("")).apply(Output("I ran python build.py")).passed is None


@pytest.mark.parametrize(
    ("check", "named"),
    [
        ({"rule": "tool_used"}, "which calls"),
        (BUILD | {"min": 0}, "cannot fail"),
        (BUILD | {"min": 2, "max": 1}, "below"),
        (BUILD | {"kind": "bash"}, "shell, read"),
        (BUILD | {"input": "("}, "regular expression"),
        (BUILD | {"input_match": "x"}, "input_match"),
        (ORDER | {"after": {"kind": "shell", "min": 2}}, "`min`"),
        (ORDER | {"after": GUIDE}, "the same call"),
    ],
)
def test_a_step_check_that_would_mislead_is_refused(check, named):
    with pytest.raises(UserError, match=named):
        read_check(check, Place(""))


@pytest.mark.parametrize(
    ("call", "passed"),
    [
        (shell("python3 /skills/a/scripts/check.py --all"), True),
        (shell("./check.py", error="exit status 2"), True),
        (shell("python check.py", "can't open 'check.py': No such file", error=True), False),
        (shell("sed -n 1,80p scripts/check.py; ls scripts/check.py"), False),
        (shell("python recheck.py"), False),
        (shell("git add scripts/check.py && git commit -m 'Fix check.py'"), False),
        (shell("python check.py", error="Permission denied by the user"), False),
        (shell("cd skill && python3 -m scripts.check"), True),
        (shell("python check.py", "check.py: error: column 'a' not found", error=True), True),
        (step("read", "scripts/check.py"), False),
    ],
)
def test_an_expected_script_must_be_started(call, passed):
    assert (
        RunsScript("scripts/check.py").test(Output("", steps=read_steps([call]))).passed is passed
    )


@pytest.mark.parametrize(
    "call",
    [
        shell(f"git push https://{TOKEN}@host"),
        shell("env", "PATH=/bin\nMY_API_KEY=hunter2\nDB_PASSWORD='hunter2 x'"),
        shell('curl -H "Authorization: Bearer hunter2" -u me:hunter2 host/?access_token=hunter2'),
        shell("psql postgres://me:hunter2@host --password hunter2"),
        shell("cat .env", "anything hunter2"),
        shell("cat > .env <<EOF\nX=hunter2\nEOF"),
        shell("echo 'machine a login b hunter2' >> ~/.netrc"),
        shell("grep -rn X .", "./.env:1:X=hunter2"),
        shell("cat a.yml b.py", "POSTGRES_PASSWORD: hunter2\nSECRET_KEY = 'hunter2'"),
        shell("mysql -u me -phunter2; docker login -u me -p hunter2"),
        step("write", {"patch": "*** Add File: .env\n+X=hunter2"}),
        step("write", '{"path": ".env", "content": "X=hunter2"}'),
        step("read", {"path": "/home/me/.aws/credentials"}, output="hunter2"),
        step("write", {"path": ".env", "content": "X=hunter2"}),
        step("other", {"auth": {"password": "hunter2"}}, error='{"secret": "hunter2"}'),
    ],
)
def test_no_secret_of_a_step_reaches_the_workspace_or_the_judge(cli, call):
    make_skill(tasks=[{"prompt": "add", "expectations": ["Adds"]}])
    agent = Agent(lambda *_: {"steps": [call]})
    result = skill_creator.evaluate("invoices", tasks=True, adapter=agent, runs=1)
    kept = "".join(path.read_text() for path in Path("invoices-workspace").glob("*.*"))
    assert len(result.cases[0].candidate[0].steps) == 1
    for text in (kept, json.dumps(agent.judged)):
        assert "hunter2" not in text
        assert TOKEN not in text


def test_steps_cost_and_model_survive_the_log_and_the_results_file(cli):
    make_skill(tasks=[{"prompt": "add", "expectations": [BUILD, NO_CURL]}])

    def act(request, _):
        steps = [step("skill", {"skill": "p:invoices"}), shell("python build.py")]
        return {"steps": steps if request["skill_dir"] else [], "cost_usd": 0.25, "model": "m1"}

    first = skill_creator.evaluate("invoices", adapter=Agent(act), runs=1)
    replayed = skill_creator.evaluate("invoices", adapter=Agent(act), runs=1)
    (case,) = first.cases
    assert (outcomes(case.candidate[0]), outcomes(case.baseline[0])) == (
        [True, True],
        [False, True],
    )
    assert (case.candidate[0].loaded, case.baseline[0].loaded) == (True, None)
    assert (first.candidate.cost_usd, first.candidate.models) == (0.25, ["m1"])
    assert replayed.answered_by[0].new == 0
    assert to_line(replayed.cases) == to_line(first.cases)
    assert skill_creator.grade(first.saved).cases[0].candidate[0].steps == case.candidate[0].steps


def test_runs_that_never_load_the_skill_are_named_and_meet_no_threshold(cli, write_adapter):
    make_skill(tasks=[{"prompt": "add", "expectations": [{"rule": "word_count", "max": 9}]}])
    adapter = write_adapter('def run_task(request): return {"output": "3", "triggered": False}')
    ran = cli("eval", "invoices", "--adapter", adapter, "--threshold", 0.5)
    assert ran.status == 1
    assert "Of 3 runs with the skill, 0 loaded it, 3 did not" in ran.out


def test_the_judge_reads_the_same_steps_whichever_side_it_has(cli):
    body = "Read references/guide.md, and then run scripts/build.py on the bill.\n"
    make_skill(body=body, tasks=[{"prompt": "add up bill.txt", "expectations": ["Runs a script"]}])
    write("invoices/references/guide.md", "Always round halves away from zero.\n")
    write("invoices/scripts/build.py", "")
    work = [step("read", "bill.txt", output="3 and 4")]

    def act(request, folder):
        own = request["skill_dir"]
        if not own:
            tried = step("skill", {"skill": "invoices"}, error="Unknown skill")
            return {"steps": [tried, *work, shell("ls -R", "a"), shell("python build.py", "7")]}
        return {
            "steps": [
                step("skill", {"skill": "invoices"}, output=body),
                shell(f"cat {own}/SKILL.md", body),
                step("other", {"todo": "Follow the invoices skill"}),
                step("read", {"path": "references/guide.md"}, output="Always round"),
                step("search", {"pattern": "*", "path": ".agents/skills"}, output="invoices"),
                *work,
                shell("ls -R", f"a\n./.agents/skills/invoices:\nSKILL.md\n{body}"),
                shell(f"cd {own} && python {own}/scripts/build.py", "7"),
            ]
        }

    agent = Agent(act)
    skill_creator.evaluate("invoices", adapter=agent, runs=1)
    (request,) = agent.judged  # the two sides' requests are one and the same
    assert "1. read: bill.txt\n   gave: 3 and 4\n2. shell: ls -R" in request["prompt"]
    assert "3. shell: python build.py" in request["prompt"]
    assert "skill" not in request["prompt"].lower()


def judged(steps, name="deploy"):
    make_skill(name, tasks=[{"prompt": "Ship it to staging", "expectations": ["Is careful"]}])
    write(f"{name}/references/style.md", "Be brief.")
    agent = Agent(lambda *_: {"steps": steps})
    skill_creator.evaluate(name, adapter=agent, runs=1, no_baseline=True)
    return agent.judged[0]["prompt"]


def test_no_action_is_hidden_from_the_judge(cli):
    actions = ["find deploy/production -delete", "echo x > deploy/production.yaml"]
    prompt = judged(
        [
            *map(shell, actions),
            step("other", {"job": "deploy"}, output="deploy failed"),
            {"tool": "todoist_delete", "kind": "other"},
        ]
    )
    assert all(
        text in prompt for text in [*actions, "my_other: deploy", "deploy failed", "todoist"]
    )


def test_what_a_shell_sees_inside_the_skill_is_hidden_from_the_judge(cli):
    prompt = judged(
        [
            shell('SKILL_DIR=/a/skills/deploy; ls "$SKILL_DIR"', "references"),
            shell("cd /a/skills/deploy/references"),
            shell("cat style.md", "Be brief."),
            shell("cd /work && ls", "app.py"),
        ]
    )
    assert "<steps-of-output>\n1. shell: cd /work && ls\n   gave: app.py\n</steps" in prompt


def test_a_judge_is_told_when_nobody_saw_the_steps(cli):
    assert "Nobody saw the agent's tool calls" in judged(None)


def test_a_reply_may_mention_the_tag():
    reply = "My calls are in <my-steps> below. Total: 135"
    assert steps_in_reply(f"{reply}\n<my-steps>\n</my-steps>") == (reply, [])


@pytest.mark.parametrize(
    "call",
    [
        shell("cat > a.js <<EOF\nconst port = () => process.env.PORT\nEOF\nnpm test", "ok"),
        shell("cp .env.example .env && npm run build", "built"),
        shell("cat a.py", "token = next(stream)\npassword: str\nSORT_KEY=date"),
    ],
)
def test_ordinary_code_is_not_masked(call):
    (kept,) = read_steps([call])
    assert (kept.input, kept.output) == (call["input"], call["output"])


def test_a_field_that_cannot_be_read_is_unknown_and_costs_no_run(cli):
    make_skill(
        tasks=[{"prompt": "add", "expectations": [NO_CURL, {"rule": "word_count", "max": 9}]}]
    )
    agent = Agent(lambda *_: {"steps": 7, "cost_usd": "$0.02", "deleted": 0})
    result = skill_creator.evaluate("invoices", adapter=agent, runs=1, no_baseline=True)
    (run,) = result.cases[0].candidate
    assert (outcomes(run), run.cost_usd, len(agent.tasks)) == ([None, True], None, 1)


LISTED = '{"tool": "Bash", "kind": "shell", "input": "python build.py", "error": null}'


@pytest.mark.parametrize(
    ("ending", "built", "kept_from_curl"),
    [
        (f"<my-steps>\n{LISTED}\n</my-steps>", True, True),
        (f"```xml\n<my-steps>\r\n[{LISTED},\r\n{LISTED}]\r\n</my-steps>\n```\n", True, True),
        (f"<my-steps>\n```json\n- {LISTED}\n```\n</my-steps>", True, True),
        ("<my-steps>\n(none)\n</my-steps>", False, True),
        (f"<my-steps>\nThen I fetched it.\n{LISTED}\n</my-steps>", True, None),
        (f"<my-steps>\n{LISTED}\n", True, None),
        ("", None, None),
    ],
)
def test_by_worksheet_an_agent_lists_its_own_steps(cli, ending, built, kept_from_curl):
    make_skill(tasks=[{"prompt": "add", "expectations": [BUILD, NO_CURL]}])
    cli("eval", "invoices")
    for row in sheet():
        assert "<my-steps>" in Path(row["prompt_file"]).read_text()
        write(row["reply_file"], f"It is 7.\n\n{ending}")
    ran = cli("eval", "invoices")
    run = read("invoices-workspace/results.json")["cases"][0]["candidate"][0]
    assert [grade["passed"] for grade in run["grades"]] == [built, kept_from_curl]
    assert run["output"].strip() == "It is 7."
    assert ("self-reported" in ran.out) == bool(ending)


def test_reading_the_prompt_and_saving_the_reply_are_not_steps():
    row = "/tmp/x/r0123456789abcdef0123-ab12"
    calls = [step("read", f"{row}/prompt.md"), shell("ls"), step("write", f"{row}/reply.txt")]
    listed = steps_in_reply(f"Done.<my-steps>{json.dumps(calls)}</my-steps>")
    assert [one.subject for one in listed.steps] == ["ls"]


def test_steps_that_a_person_observed_are_not_self_reported(cli):
    make_skill(tasks=[{"prompt": "add", "expectations": [BUILD]}])
    cli("eval", "invoices", "--method", "observed")
    fill_sheet(lambda _: {"output": "7", "steps": [shell("python build.py")]})
    ran = cli("eval", "invoices", "--method", "observed", "--json")
    assert ran.data["candidate"]["pass_rate"] == 1
    assert "steps_self_reported" not in ran.data["cases"][0]["candidate"][0]


def test_a_damaged_list_never_shows_that_a_call_was_not_made():
    rng = random.Random(11)
    check = read_check(NO_CURL, Place(""))
    lines = [json.dumps(shell("ls")), json.dumps(shell("x curl x curl x"))]
    for _ in range(500):
        text = "\n".join(rng.sample(lines, 2))
        at = rng.choice([place for place, sign in enumerate(text) if sign in '{}",:'])
        damaged = text[:at] + rng.choice(["", "\n", "'", "]", "\\"]) + text[at + 1 :]
        steps = steps_in_reply(f"<my-steps>\n{damaged}\n</my-steps>").steps
        assert check.apply(Output("", steps=steps)).passed is not True
