"""Each test gets one real program, a new home folder and a scripted model. See run.sh."""

import fcntl
import importlib
import os
import socket
import struct
from pathlib import Path

import pytest
from agent_programs import NAME, PROGRAMS, ROOT, make_skill, run_folder
from scripted_model import ScriptedModel

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@pytest.fixture(scope="session")
def loopback():
    """Start no program outside run.sh's namespace, whose loopback starts out down."""
    if "AGENT_PROGRAMS" not in os.environ or Path("/proc/net/route").read_text().splitlines()[1:]:
        pytest.exit("Start these tests with `make test-runtimes`.", returncode=2)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@pytest.fixture(params=PROGRAMS, ids=lambda program: program.adapter)
def program(request):
    return request.param


@pytest.fixture
def model(loopback):
    with ScriptedModel() as server:
        yield server
        server.shutdown()


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def adapter(program, model, home, monkeypatch):
    for name, value in {"HOME": str(home), **program.connect(home, model.url)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(ROOT / "adapters-examples")
    return importlib.import_module(program.adapter)


@pytest.fixture
def skill_file(adapter):
    def path(seen, name=NAME):
        folder = Path(run_folder(seen))
        is_task = "CANNOT: why" in seen.text
        skills = (folder.parent if is_task else folder) / adapter.runtime.skills_folder
        return str(skills / name / "SKILL.md")

    return path


@pytest.fixture
def load(program, skill_file):
    return lambda name=NAME: lambda seen: program.load(name, skill_file(seen, name))


@pytest.fixture
def installed_copy(program, home):
    for folder in program.user_skills:
        make_skill(home / folder, "The installed description", "The installed body")


@pytest.fixture
def task(tmp_path):
    (tmp_path / "in/bills").mkdir(parents=True)
    (tmp_path / "in/bills/march.txt").write_text("March came to 41 euros")
    (tmp_path / "out").mkdir()
    return {
        "task": "Add up the bills",
        "skill_name": NAME,
        "skill_dir": str(
            make_skill(tmp_path / "staged", "The staged description", "The staged body")
        ),
        "files": [str(tmp_path / "in/bills/march.txt")],
        "input_dir": str(tmp_path / "in"),
        "output_dir": str(tmp_path / "out"),
    }


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.setenv("AGENT_SHELL", "1")
