"""The manual's shell examples, run as a reader would run them."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from making import LAUNCHER, ROOT, write

BLOCK = re.compile(r"(?:`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)```", re.S)


@pytest.mark.parametrize("page", ["tutorial.md", "worked-example.md"])
def test_a_page_prints_what_it_shows(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    for name, words in (("skill-creator", LAUNCHER), ("python", [sys.executable])):
        write(tmp_path / "bin" / name, f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n').chmod(0o755)
    env = os.environ | {
        "PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "TMPDIR": str(tmp_path),
    }
    folder, commands = tmp_path, 0
    for name, language, text in BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
        if language != "console":
            write(folder / name, text)
            continue
        for example in text.split("$ ")[1:]:
            command, *shown = example.splitlines()
            ran = subprocess.run(
                f"{command}; pwd", shell=True, cwd=folder, env=env, capture_output=True, text=True
            )
            *printed, last = ran.stdout.splitlines()
            folder, commands, remaining = tmp_path / last, commands + 1, iter(printed)
            assert ran.stderr == "", command
            for line in shown:
                matches = (
                    out.startswith(line[:-3]) if line.endswith("...") else out == line
                    for out in remaining
                )
                assert any(matches), f"{command}\ndid not print: {line}\nbut:\n{ran.stdout}"
    assert commands >= 7


def test_the_demo_ends_with_a_report_and_an_archive(tmp_path):
    code = f"import demo, pathlib; demo.main(pathlib.Path({str(tmp_path)!r}))"
    subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT / "examples", check=True, capture_output=True
    )
    assert "88% against 69%" in (tmp_path / "status-update-workspace/report.html").read_text(
        encoding="utf-8"
    )
    assert (tmp_path / "status-update.skill").exists()
    assert not list(tmp_path.rglob("SKILL.md"))
