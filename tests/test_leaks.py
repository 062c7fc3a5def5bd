"""What git ignores and what looks like a credential does not ship, or travel in a prompt."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from making import BILLS, DESCRIPTION, ECHO, QUERIES, TOKEN, calls, make_skill, sheet, write


@pytest.fixture(autouse=True)
def repository(cli, monkeypatch, tmp_path):
    """A git repository, with no settings of this machine's user."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    subprocess.run(["git", "init", "-q"], check=True)


def skill_with(*names, **fields):
    root = make_skill("skills/invoices", **fields)
    for name in names:
        write(root / name, "private")
    return root


def shipped(cli, root="skills/invoices"):
    return [name for name in cli("package", root, "--json").data["files"] if name != "SKILL.md"]


@pytest.mark.parametrize(
    "place",
    [
        ".gitignore",
        "skills/.gitignore",
        "skills/invoices/.gitignore",
        ".git/info/exclude",
        "../settings/git/ignore",
    ],
)
def test_what_git_ignores_is_left_out_and_listed(cli, place):
    skill_with("token.json", "data/customers.csv", "data/sample.csv")
    write(place, "token.json\r\n*.csv\r\n!sample.csv\r\n")
    assert (
        "git ignores it: data/customers.csv, token.json." in cli("package", "skills/invoices").out
    )
    assert shipped(cli) == ["data/sample.csv"]


def test_a_skill_outside_any_repository_keeps_to_its_own_gitignore(cli):
    shutil.rmtree(".git")
    write(skill_with("token.json", "a.md") / ".gitignore", "token.json")
    assert shipped(cli) == ["a.md"]


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("!token.json", ["token.json"]),
        ("!/data/a.csv", ["data/a.csv"]),
        ("!data/", ["data/a.csv", "data/b.csv"]),
        ("!/evals/", ["evals/evals.json"]),
    ],
)
def test_skillignore_puts_back_only_what_it_names(cli, line, files):
    root = skill_with(
        "token.json", "data/a.csv", "data/b.csv", "data/.env", "evals/evals.json", "evals/.ssh/key"
    )
    write(".gitignore", "/skills/invoices/token.json\ndata/\n")
    write(root / ".skillignore", line)
    assert shipped(cli) == files


@pytest.mark.parametrize("pattern", ["skills/", "/skills/invoices", "*", "skills/**", "skills/*"])
def test_a_skill_that_is_ignored_as_a_whole_still_packages(cli, pattern):
    skill_with("scripts/a.py", "token.json")
    write(".gitignore", f"token.json\n{pattern}\n")
    assert shipped(cli) == ["scripts/a.py"]


@pytest.mark.parametrize(
    "body", ["Read customers.csv.", "Run `${SKILL_DIR}/build/go.sh`", "[a](./customers.csv)"]
)
def test_an_ignored_file_that_the_skill_needs_stops_it(cli, body):
    root = skill_with("customers.csv", "build/go.sh", body=body, tasks=BILLS)
    write(".gitignore", "*.csv\nbuild/\n")
    for command in ("package", "eval"):
        ran = cli(command, root)
        assert (ran.status, ".skillignore" in ran.err) == (2, True)
    write(root / ".skillignore", "/customers.csv\n/build/\n")
    assert shipped(cli) == []


def test_a_mention_of_some_other_file_does_not(cli):
    skill_with(
        "token.json", "build/log", body="Save it in build/, as ~/app/token.json or my-token.json."
    )
    write(".gitignore", "token.json\nbuild/\n")
    assert shipped(cli) == []


def test_we_ignore_what_git_itself_ignores(cli):
    rng = random.Random(8)
    names = [
        f"{folder}{file}" for folder in ("", "a/", "a/b/", "b/") for file in ("x.csv", "y.txt")
    ]
    pieces = [
        "*.csv",
        "x.csv",
        "/x.csv",
        "a",
        "a/",
        "b/",
        "/b",
        "a/*",
        "a/**",
        "**/b",
        "a/**/y.txt",
        "*/",
        "y.*",
        "skills/",
        "/*",
        "**/a/*",
        "a/*/",
        "b ",
    ]
    skill_with(*names)
    for _ in range(150):
        for place in (".gitignore", "skills/invoices/.gitignore", "skills/invoices/a/.gitignore"):
            lines = [
                rng.choice(["", "", "!"]) + piece for piece in rng.sample(pieces, rng.randint(0, 3))
            ]
            write(place, "\n".join(lines))
        listing = ["git", "ls-files", "--others", "--exclude-standard"]
        kept = subprocess.check_output(listing, cwd="skills/invoices", text=True).split()
        if "SKILL.md" in kept:
            assert sorted(shipped(cli)) == sorted(set(kept) & set(names))


@pytest.mark.parametrize(
    "name",
    [
        ".pgpass",
        ".docker/config.json",
        "a/.docker/config.json",
        ".ENV",
        ".tool/settings.local.json",
        "id_rsa",
    ],
)
def test_a_file_of_credentials_is_left_out(cli, name):
    skill_with(name, ".env.example")
    assert shipped(cli) == [".env.example"]


def test_a_private_key_in_adjacent_string_literals_is_refused(cli):
    lines = ["-----BEGIN PRIVATE" + " KEY-----", "MIIEvQIBADANBgkq" * 4, "hkiG9w0BAQEFAASC" * 4]
    write(
        skill_with() / "sign.py",
        "KEY = (\n" + "".join(f'    "{line}\\n"\n' for line in lines) + ")\n",
    )
    assert "a private key" in cli("package", "skills/invoices").err


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("scripts/call.py", ["eval", "--tasks"]),
        ("scripts/call.py", ["eval", "--method", "observed"]),
        ("scripts/call.py", ["improve"]),
        ("SKILL.md", ["eval"]),
        ("SKILL.md", ["tune"]),
        ("SKILL.md", ["audit", "--rubric"]),
    ],
)
def test_a_token_in_the_skills_own_files_reaches_no_prompt(cli, tmp_path, name, words):
    root = skill_with("scripts/call.py", queries=QUERIES, tasks=BILLS)
    leaky = write(root / name, (root / name).read_text() + f"\nkey = '{TOKEN}'\n")
    ran = cli(words[0], root, *words[1:])
    assert f"{name}: this file holds what looks like a GitHub token" in ran.err
    leaky.unlink()
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(TOKEN.encode() in data for data in [*written, (ran.out + ran.err).encode()])


def test_a_candidate_or_a_neighbour_with_a_token_is_refused(cli):
    root = skill_with(queries=QUERIES)
    make_skill("skills/other", f"Calls the API with {TOKEN}.")
    for flags in (
        ("--candidate", write("mine.txt", f"{DESCRIPTION} {TOKEN}")),
        ("--library", "skills"),
    ):
        assert "a GitHub token" in cli("tune", root, *flags).err


def test_an_ignored_file_reaches_no_task(cli):
    write(".gitignore", "*.csv")
    cli("eval", skill_with("customers.csv", tasks=BILLS[:1]))
    assert not any("customers" in row["prompt"] for row in sheet("skills/invoices-workspace"))
    assert not list(Path("../temp").rglob("customers.csv"))


@pytest.mark.parametrize("name", [".env", "dump/customers.csv"])
def test_a_private_file_in_a_folder_of_inputs_goes_only_if_it_is_named(cli, name):
    write(".gitignore", "dump/\n.DS_Store\n")
    files = ["evals/project"]
    root = skill_with(
        f"evals/project/{name}", "evals/project/.DS_Store", tasks=[BILLS[0] | {"files": files}]
    )
    assert name in cli("eval", root).err
    skill_with(tasks=[BILLS[0] | {"files": [*files, f"evals/project/{name}"]}])
    assert cli("eval", root).status == 3


def test_a_token_in_an_output_reaches_neither_the_judge_nor_the_report(cli, write_adapter):
    root = skill_with(tasks=[{"prompt": "add", "expectations": ["Is right"]}])
    cli(
        "eval", root, "--adapter", write_adapter(ECHO.replace('request["task"]', repr(f"{TOKEN} ")))
    )
    shown = [call["prompt"] for call in calls() if call["kind"] == "judge"]
    assert shown
    assert all("shows unmasked" in text and TOKEN not in text for text in shown)
    for name in ("report.html", "results.json"):
        text = Path("skills/invoices-workspace", name).read_text()
        assert ("[hidden]" in text, TOKEN in text) == (True, False)


def test_a_report_holds_none_of_this_machines_paths(cli, write_adapter, tmp_path):
    root = make_skill(tmp_path / "elsewhere/invoices", tasks=BILLS[:2])
    make_skill(tmp_path / "elsewhere/old/invoices")
    adapter = write_adapter("""
        def run_task(request):
            if not request["skill_text"]:
                open(os.path.abspath("../gone"))
            return {"output": f"Saved {request['output_dir']}/a.csv"}
    """)
    graded = tmp_path / "elsewhere/w"
    write(
        graded / "iteration-2/a/with_skill/grading.json",
        {"expectations": [{"text": "a", "passed": True}]},
    )
    for name in (
        "iteration-1/x",
        "iteration-2/a/old_skill/grading.json",
        "iteration-2/a/with_skill/outputs/a.pdf",
    ):
        write(graded / name, b"\0")
    cli("eval", root, "--adapter", Path(adapter).resolve(), "--runs", 1)
    cli("audit", root.parent, "--report", "audit.html")
    cli("grade", graded, "--report", "graded.html")
    for page in (
        tmp_path / "elsewhere/invoices-workspace/report.html",
        Path("audit.html"),
        Path("graded.html"),
    ):
        assert tmp_path.name not in page.read_text()


def test_what_git_keeps_from_a_package_or_a_run_is_named_with_the_remedy(cli):
    root = skill_with("references/rates.csv", tasks=BILLS)
    write(".gitignore", "*.csv\n")
    assert cli("package", root, "--json").data["ignored_by_git"] == ["references/rates.csv"]
    for command in ("package", "eval", "improve"):
        ran = cli(command, root)
        assert "`!/references/rates.csv`" in ran.out + ran.err


@pytest.mark.parametrize("line", ["!/data/*", "!data/**", "!*.json"])
def test_a_wildcard_puts_back_no_credentials(cli, line):
    root = skill_with("data/.env", "data/credentials.json", "data/a.pyc", "data/rates.json")
    write(".gitignore", "*.json")
    write(root / ".skillignore", line)
    assert shipped(cli) == ["data/rates.json"]


def test_gits_classes_of_characters_are_understood(cli):
    skill_with("list1.csv", "lists.csv")
    write(".gitignore", "list[[:digit:]].csv")
    assert shipped(cli) == ["lists.csv"]


def test_a_copy_used_as_the_baseline_sends_nothing_that_git_ignores_in_the_skill(cli):
    root = skill_with("customers.csv", tasks=BILLS)
    write(".gitignore", "/skills/invoices/customers.csv")
    cli("eval", root, "--baseline", shutil.copytree(root, "old/invoices"))
    assert "private" not in str(sheet("skills/invoices-workspace"))


def test_a_secret_in_a_folder_of_inputs_is_not_sent(cli):
    root = skill_with(tasks=[{"prompt": "add", "files": ["evals/app"]}])
    write(root / "evals/app/settings.py", f"KEY = '{TOKEN}'")
    ran = cli("eval", root)
    assert (ran.status, "settings.py" in ran.err, TOKEN in ran.err) == (2, True, False)


def test_a_credential_file_that_a_run_leaves_is_only_named(cli, write_adapter):
    sets_password = {"rule": "regex", "path": ".env", "pattern": "PASSWORD=.+"}
    root = skill_with(tasks=[{"prompt": "add", "expectations": ["Is right", sets_password]}])
    adapter = write_adapter(f"""
        def run_task(request):
            Path(request["output_dir"], ".env").write_text("PASSWORD=hunter2")
            Path(request["output_dir"], "long.log").write_text("a " * 2**20 + {TOKEN!r})
            return {{"output": "done"}}

        def judge(request):
            seen(request)
            return {{"reply": "yes"}}
    """)
    cli("eval", root, "--adapter", adapter)
    report = Path("skills/invoices-workspace/report.html").read_text()
    for shown in (str(calls()), report):
        assert (".env" in shown, "hunter2" in shown) == (True, False)
    assert calls()[0]["files"] == []
