"""What the reports of loops, comparisons and audits say, from the commands that write them."""

import html
import re
import shlex
from pathlib import Path

import pytest

from making import (
    ADD_EUR,
    BILLS,
    BY_KEYWORD,
    DESCRIPTION,
    ECHO,
    PROPOSER,
    QUERIES,
    WEAK,
    contains,
    make_skill,
    read,
    results,
    write,
)
from skill_creator.common.data import plain, versioned
from skill_creator.common.schemas import Schema
from skill_creator.loops.history import loop_result_of

WORKSPACE = Path("invoices-workspace")
NO_HELP = "request['current'] + 'Be brief.'"


def shown(part="main", path=WORKSPACE / "report.html"):
    """The words of an element of a report, or of the section with this id."""
    pattern = rf'(?s)<(?:{part}|section id="{part}")\W(.*?)</(?:{part}|section)>'
    if part == "main":
        pattern = "(?s)<main>(.*)</main>"
    markup = re.search(pattern, Path(path).read_text(encoding="utf-8"))[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


@pytest.fixture
def loop(cli, write_adapter):
    """Runs a loop, and checks that its history is read back as it was written."""

    def run(command, source, *flags):
        ran = cli(command, "invoices", "--adapter", write_adapter(source), "--json", *flags)
        folder = Path(ran.data["report"]).parent
        stored = read(folder / "history.json")
        Schema("history.json").check(stored, "history.json")
        assert plain(versioned(loop_result_of(stored, folder))) == stored
        return ran.data

    return run


@pytest.mark.parametrize("flags", [[], ["--workspace", "my runs"]])
def test_the_page_gives_the_command_that_applies_a_rewrite(cli, loop, flags):
    skill = make_skill(description=WEAK, queries=QUERIES) / "SKILL.md"
    report = loop("tune", BY_KEYWORD + PROPOSER % repr(DESCRIPTION), *flags)["report"]
    words = r"This run did not change the skill\. To accept the rewrite: (.* --apply)"
    assert cli(*shlex.split(re.search(words, shown("header", report))[1])).status == 0
    assert DESCRIPTION in skill.read_text()


def test_a_loop_that_applied_its_rewrite_says_so_and_labels_its_queries(loop):
    make_skill(description=WEAK, queries=QUERIES)
    data = loop("tune", BY_KEYWORD + PROPOSER % repr(DESCRIPTION), "--apply")
    for page in (data["report"], WORKSPACE / "report.html"):
        assert "changed the skill. To restore the original: tune invoices --undo" in shown(
            path=page
        )
    assert len(list(WORKSPACE.glob("tune-*.html"))) == 1
    assert {(case["prompt"], case["should_trigger"]) for case in data["cases"]} == {
        (query["query"], query["should_trigger"]) for query in QUERIES
    }
    assert re.search(r"invoice number 0 (held out )?yes", shown("case-by-case"))
    assert re.search(r"letterhead number 0 (held out )?no", shown("case-by-case"))
    assert re.search(r"invoice number \d yes 1 of 1", shown("where-the-original-fails"))


def test_a_dropped_rewrite_has_only_its_own_scores_and_the_failures_are_shown(loop):
    easy = [{"prompt": f"bill {n}", "expectations": [contains("bill")]} for n in range(3)]
    # Half of the hard case's checks pass at first, and the rewrite loses that half.
    hard = {"prompt": "add up", "expectations": [contains("EUR"), contains("the lines")]}
    make_skill(tasks=[hard, *easy])
    rewrite = "request['current'].replace('the lines', 'it all')"
    data = loop("improve", ECHO + PROPOSER % rewrite, "--rounds", 1)
    original, dropped = data["iterations"][:2]
    assert (original["expectation_pass_rate"], original["cases_run"]) == (0.875, 4)
    assert [dropped[key] for key in ("expectation_pass_rate", "cases_run")] == [0, 1]
    versions = shown("versions-with-their-training-scores")
    assert "Measured on 1 of 4 cases, where v0 scored 50%. 0% partial" in versions
    assert '"v1","v0","","dropped"' in (WORKSPACE / "results.csv").read_text(encoding="utf-8")
    assert "did not change the skill." in shown("header")
    assert re.search("add up .*EUR.* 1 of 1", shown("where-the-original-fails"))
    assert "Add up the lines." in shown("runs")


def test_blind_cases_are_won_lost_or_tied_and_have_no_rate(loop):
    make_skill(tasks=[{"prompt": f"add up bill {n}"} for n in range(12)] + [{"prompt": "even"}])
    ties = """
    echo = run_task
    def run_task(request):
        return {"output": "same"} if request["task"] == "even" else echo(request)
    """
    data = loop("improve", ECHO + PROPOSER % ADD_EUR + ties)
    assert (data["adopted"], data["before"], data["after"]) == (True, None, None)
    assert [step["expectation_pass_rate"] for step in data["iterations"][:2]] == [None, None]
    assert "on 13 cases: 12 won, 0 lost, 1 tied." in shown("header")
    assert "50%" not in shown()
    assert "Blind preference tie" in shown("runs")
    assert "fail" not in shown("runs")


def test_a_loop_shows_every_pair_of_runs_and_keeps_blind_cases_out_of_its_rates(loop):
    make_skill(tasks=[*BILLS[:2], {"prompt": "no checks"}])
    data = loop("improve", ECHO + PROPOSER % ADD_EUR)
    assert (data["before"], data["after"]) == (0, 1)
    assert "On 2 cases: 0% before, 100% after." in shown("header")
    assert shown("runs").count("Run 3 of 3") == 3


@pytest.mark.parametrize("command", ["tune", "improve"])
def test_errors_are_on_the_page_with_their_cases(loop, command):
    make_skill(queries=QUERIES[3:7], tasks=BILLS[:3])
    source = """
    def run_query_with_skill(query, skill_name, skill_description, other_skills):
        return {"error": "over quota"}
    def run_task(request):
        return {"error": "over quota"}
    """
    data = loop(command, source + PROPOSER % NO_HELP)
    (gap,) = data["unmeasured"]
    assert (data["verdict"], len(gap["prompts"])) == ("unmeasured", data["training_cases"])
    assert all(words in shown("unmeasured") for words in ("over quota", *gap["prompts"]))


def test_a_comparison_shows_both_descriptions_and_each_label(cli):
    write("new.json", results([("a", True, True), ("b", False, True)]) | {"description": "New."})
    write("old.json", results([("a", True, False), ("b", False, False)]) | {"description": "Old."})
    ran = cli("grade", "new.json", "--against", "old.json", "--report", "r.html")
    assert re.search(r"Challenger +New\.\n +Incumbent +Old\.", ran.out)
    assert shown("descriptions", "r.html").endswith("Challenger New. Incumbent Old.")
    assert shown("fixed-by-the-challenger", "r.html").endswith("a yes 1 of 1")
    assert shown("broken-by-the-challenger", "r.html").endswith("b no 1 of 1")
    write("old.json", results([("a", True, False)]))
    data = cli("grade", "new.json", "--against", "old.json", "--json").data
    assert data["comparison"]["descriptions"] == {"challenger": "New."}


def test_an_audit_shows_competing_descriptions_and_no_backticks(cli):
    make_skill("lib/one", DESCRIPTION, body="See [this](gone.md).\n")
    make_skill("lib/two", f"{DESCRIPTION} Also bills.")
    make_skill("lib/three", "Draws maps of railway lines. Use when the user wants such a map.")
    cli("audit", "lib", "--report", "a.html")
    assert shown("descriptions-that-compete", "a.html").count(DESCRIPTION) == 2
    assert "<code>tune</code> drafts" in Path("a.html").read_text(encoding="utf-8")
    assert "`" not in shown(path="a.html")
