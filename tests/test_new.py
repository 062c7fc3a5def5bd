from pathlib import Path

import pytest
import yaml

from making import write

STARTERS = [
    "skill-skeleton",
    "basic",
    "multi-action",
    "api-integration",
    "file-processor",
    "code-analyzer",
]


def frontmatter(name):
    return yaml.safe_load(Path(name, "SKILL.md").read_text(encoding="utf-8").split("\n---\n")[0])


@pytest.mark.parametrize("template", STARTERS)
def test_every_template_makes_a_clean_skill_that_can_be_packaged(cli, template):
    description = "Totals things for the accounts. Use when a total is wanted."
    assert cli("new", "my-skill", "--template", template, "--description", description).status == 0
    findings = cli("validate", "my-skill", "--json").data["findings"]
    placeholders = ["eval-file"] * 2 if template == "skill-skeleton" else []
    assert [finding["rule"] for finding in findings] == placeholders
    assert cli("package", "my-skill").status == 0
    assert not [
        path
        for path in Path("my-skill").rglob("*.*")
        if "{{name}}" in path.read_text(encoding="utf-8")
    ]
    assert template in cli("templates").out


@pytest.mark.parametrize(
    "description", ['Use when: "#12" --- {{name}} \\', "读取发票：汇总", "yes", "- 😀", "1e3", "~"]
)
def test_any_description_is_read_back_as_given(cli, description):
    cli("new", "123", f"--description={description}")
    assert (frontmatter("123")["name"], frontmatter("123")["description"]) == ("123", description)


def test_the_category_is_suggested_unless_given(cli):
    cli("new", "a", "--description", "Crops images and video")
    cli("new", "b", "--description", "Crops images and video", "--category", "system")
    assert [frontmatter(name)["metadata"]["category"] for name in "ab"] == ["media", "system"]


@pytest.mark.parametrize(
    "words", [["taken"], ["../up"], ["Big"], ["a", "--template", "x"], ["a", "--description", " "]]
)
def test_a_refusal_writes_nothing(cli, words):
    write("taken/notes", "mine")
    assert cli("new", *words).status == 2
    assert [path.name for path in Path().rglob("*")] == ["taken", "notes"]


def test_placeholders_are_not_measured(cli):
    cli("new", "a")
    assert "placeholder" in cli("validate", "a").out
    for kind in ("--triggers", "--tasks"):
        ran = cli("eval", "a", kind)
        assert ran.status == 2
        assert "TODO" in ran.err
    for loop in ("tune", "improve"):
        assert "1 propose row" in cli(loop, "a").out
