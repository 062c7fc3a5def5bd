from pathlib import Path

from making import QUERIES, calls, make_skill, read, results, write

JUDGE = """
    def judge(request):
        seen(request)
        return {"verdicts": [{"choice": n, "evidence": "add a step"} for n in (4, 6, 6, 6, 6)]}

    def run_task(request):
        return {"output": "yes" if request["skill_text"] else "no"}
"""
DESCRIPTIONS = {
    "pdf-text": "Extracts text and tables from PDF files. Use when the user wants a PDF's content.",
    "doc-reader": "Pulls tables and text out of PDF documents. Use when working with PDF files.",
    "fapiao": "读取发票并汇总金额，当用户需要整理报销发票时使用",
    "baoxiao": "整理报销发票并汇总金额，当用户提到发票时使用",
    "tianqi": "查询城市的天气预报和气温，当用户询问天气时使用",
    "deploy": "Rolls a service out. Use when the user wants to deploy. Not for PDF text or tables.",
    "minutes": "Writes minutes from meeting notes. Use when the user wants a recap.",
}


def test_audit_ranks_the_weakest_first_and_finds_real_collisions(cli):
    for name, description in DESCRIPTIONS.items():
        make_skill(f"lib/{name}", description, queries=QUERIES if name == "minutes" else None)
    make_skill("lib/terse", "Does things.")
    make_skill("lib/z/terse", "Does things.")
    write("lib/unreadable/SKILL.md", b"\xff")
    ran = cli("audit", "lib", "--budget", 100, "--json")
    names = [skill["name"] for skill in ran.data["skills"]]
    assert (ran.status, names[:2], names[-1]) == (0, ["unreadable", "terse"], "minutes")
    assert sorted(sorted(c["skills"]) for c in ran.data["collisions"]) == [
        ["baoxiao", "fapiao"],
        ["doc-reader", "pdf-text"],
    ]
    assert (list(ran.data["duplicates"]), ran.data["without_evals"]) == (["terse"], 9)
    assert "silently drop" in cli("audit", "lib", "--budget", 100).out
    assert [path.name for path in Path().iterdir()] == ["lib"]


def test_the_rubric_leaves_out_what_was_not_measured_and_judges_once(cli, write_adapter):
    make_skill(
        "lib/invoices",
        tasks=[{"prompt": "add", "expectations": [{"rule": "contains", "value": "yes"}]}],
    )
    adapter = write_adapter(JUDGE)

    answering = ("--adapter", adapter, "--label", "m")

    def rubric():
        (skill,) = cli("audit", "lib", "--rubric", *answering, "--json").data["skills"]
        scored = skill["rubric"]
        return scored["scores"]["measured_effect"], scored["total"], scored["out_of"]

    assert rubric() == (None, 47.2, 75)
    assert "A heap of remarks" in calls()[0]["prompt"]
    cli("eval", "lib/invoices", *answering)
    assert rubric()[0] is None  # three runs cannot show an effect
    cli("eval", "lib/invoices", *answering, "--runs", 6)
    assert (rubric(), len(calls())) == ((10, 72.2, 100), 1)
    make_skill("lib/invoices", body="Edited.\n")
    assert (rubric()[0], len(calls())) == (None, 2)


def test_calibrate_says_when_the_field_disagrees(cli):
    make_skill()
    write("r.json", results([(f"q{n}", n % 2, n % 2) for n in range(20)]))
    header = "Request,Triggered,Should trigger,Outcome good\n"
    write("bad.csv", header + "".join(f"f{n},{n < 4},yes,\n" for n in range(12)))
    write("fine.csv", header + "".join(f"f{n},{n > 0},yes,good\n" for n in range(12)))
    data = cli("calibrate", "invoices", "bad.csv", "--results", "r.json", "--json").data
    assert {m["name"]: m["disagree"] for m in data["measures"]} == {
        "accuracy": True,
        "precision": False,
        "recall": True,
        "outcome": None,
    }
    assert (
        cli("calibrate", "invoices", "fine.csv", "--results", "r.json", "--json").data["disagree"]
        is False
    )
    assert cli("calibrate", "invoices", "fine.csv", "--json").data["disagree"] is None


def test_misses_are_added_once_and_nothing_else_is_lost(cli):
    make_skill(queries={"note": "mine", "queries": QUERIES})
    rows = [
        "sum my bill,n,y,",
        "Sum my  bill,n,y,",
        "total invoice number 1,n,y,",
        "total invoice number 2,y,n,",
    ]
    rows += ["fine one,y,y,y", "botched one,y,y,n", "key ghp" + "_" + "aB3" * 12 + ",n,y,"]
    write("cases.csv", "request,triggered,should_trigger,outcome_good\n" + "\n".join(rows))
    for _ in range(2):
        ran = cli("calibrate", "invoices", "cases.csv", "--add-misses")
        added = [{"query": "sum my bill", "should_trigger": True}]
        assert read("invoices/evals/triggers.json") == {"note": "mine", "queries": QUERIES + added}
        assert [case["prompt"] for case in read("invoices/evals/evals.json")["evals"]] == [
            "botched one"
        ]
    assert "labelled both ways" in ran.out
    assert "aB3" not in ran.out
    assert cli("validate", "invoices", "--strict").status == 0
