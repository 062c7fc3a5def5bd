import json
import os
import shlex
import shutil
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from skill_creator.cli import main

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def data(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, with temporary files of its own."""
    (tmp_path / "temp").mkdir()
    (tmp_path / "work").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    monkeypatch.chdir(tmp_path / "work")

    def run(*words):
        status = main([str(word) for word in words])
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture
def write_adapter(cli):
    """A Python adapter from source text, in which `seen(request)` records a call in calls.jsonl."""

    def write(source, name="adapter.py", is_filter=False):
        prelude = """
            import json, os, sys, time
            from pathlib import Path
            def seen(request):
                with open("calls.jsonl", "a") as calls:
                    calls.write(json.dumps(request) + "\\n")
        """
        Path(name).write_text(textwrap.dedent(prelude) + textwrap.dedent(source), encoding="utf-8")
        return shlex.join([sys.executable, name]) if is_filter else name

    return write


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, since it holds an event loop."""
    missing = pytest.fail if os.environ.get("CI") else pytest.skip
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        missing("no browser: put `chromium` on PATH, or name one in CHROMIUM")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("no browser driver: install the `test` extra")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
