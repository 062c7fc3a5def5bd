import os
import random
import zipfile
from pathlib import Path

import pytest

from making import make_skill, write
from skill_creator.skills import archive as archives

# Built from parts, so that this file holds nothing that looks like a secret.
TOKEN = "ghp" + "_" + "aB3" * 12
KEY = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + "MIIEow" * 10


def names(path="invoices.skill"):
    with zipfile.ZipFile(path) as archive:
        return [name.removeprefix("invoices/") for name in archive.namelist()]


def test_what_should_not_ship_is_left_out_and_listed(cli):
    make_skill()
    unwanted = [
        ".git/config",
        ".env",
        ".env.local",
        "env2/pyvenv.cfg",
        "a/__pycache__/x.pyc",
        "evals/evals.json",
    ]
    unwanted += ["old.skill", "runs/skill-workspace.json", "notes/private.md", "x-workspace/a"]
    for name in [*unwanted, "references/evals/guide.md", "notes/public.md"]:
        write(f"invoices/{name}", TOKEN if name.startswith(".env") else "")
    write("invoices/.skillignore", "\ufeffnotes/*\r\n!notes/public.md\r\n*.MD\r\nSKILL.md\r\n")
    ran = cli("package", "invoices")
    assert names() == ["SKILL.md", "notes/public.md", "references/evals/guide.md"]
    assert all(
        name in ran.out for name in (".git/", ".env.local", "env2/", "evals/", "old.skill", "runs/")
    )


@pytest.mark.parametrize(
    "content",
    [TOKEN, KEY, KEY.replace("\n", "\\n"), "x" * (2**20 - 9) + " " + TOKEN, TOKEN.encode("utf-16")],
    ids=len,
)
def test_a_secret_is_refused_unnamed_and_an_earlier_archive_survives(cli, content):
    make_skill()
    cli("package", "invoices", "--output", "out")
    before = Path("out/invoices.skill").read_bytes()
    write("invoices/scripts/config.txt", content)
    ran = cli("package", "invoices", "--output", "out")
    assert ran.status == 2
    assert "config.txt" in ran.err
    assert str(content)[-12:] not in ran.err + ran.out
    assert os.listdir("out") == ["invoices.skill"]
    assert Path("out/invoices.skill").read_bytes() == before


def test_documentation_samples_are_not_secrets(cli):
    make_skill(
        body="AKIAIOSFODNN7EXAMPLE ghp_"
        + "x" * 36
        + " task-"
        + "a1" * 20
        + "\n"
        + KEY[:32]
        + "...\n"
    )
    assert cli("package", "invoices").status == 0


@pytest.mark.parametrize("target", ["../outside.txt", ".env", ".", "nowhere"])
def test_unsafe_links_are_refused(cli, target):
    make_skill()
    write("outside.txt", "private")
    write("invoices/.env", "private")
    Path("invoices/link").symlink_to(target)
    assert cli("package", "invoices").status == 2
    assert not Path("invoices.skill").exists()


def test_an_invalid_skill_is_not_packaged(cli):
    make_skill(description="Reads. Use when: asked")
    assert cli("package", "invoices").status == 1
    assert not Path("invoices.skill").exists()


def test_a_file_that_is_named_but_ignored_is_reported(cli):
    make_skill(body="Run `scripts/total.py`.\n")
    write("invoices/scripts/total.py", "")
    write("invoices/.skillignore", "scripts/")
    assert "scripts/total.py does not exist" in cli("package", "invoices").out


def test_the_same_content_gives_the_same_bytes_and_unpacks_whole(cli):
    rng = random.Random(3)
    files = {
        f"{rng.choice(['', 'a/', '读/b/'])}f{n}": rng.randbytes(rng.randint(0, 5000))
        for n in range(30)
    }
    for copy, mode in (("one", 0o600), ("two", 0o664)):
        root = make_skill(f"{copy}/invoices")
        for name in rng.sample(sorted(files), len(files)):
            path = write(root / name, files[name])
            path.chmod(mode | (0o100 if name.endswith("f1") else 0))
            os.utime(path, (rng.randint(0, 2**30),) * 2)
        cli("package", root, "--output", copy)
    assert Path("one/invoices.skill").read_bytes() == Path("two/invoices.skill").read_bytes()
    with zipfile.ZipFile("one/invoices.skill") as archive:
        for name, content in files.items():
            assert archive.read(f"invoices/{name}") == content
            assert bool(
                archive.getinfo(f"invoices/{name}").external_attr >> 16 & 0o111
            ) == name.endswith("f1")
    assert cli("validate", "one/invoices.skill", "--strict").status == 0


@pytest.mark.parametrize(
    "entry", ["invoices/../../x", "/etc/x", "C:/x", "invoices\\..\\x", "other/x", "invoices/big"]
)
def test_an_unsafe_archive_is_refused_without_unpacking(cli, entry, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 2**20)
    with zipfile.ZipFile("bad.skill", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(make_skill() / "SKILL.md")
        archive.writestr(entry, "0" * (2**21 if entry.endswith("big") else 1))
    ran = cli("validate", "bad.skill", "--json")
    assert (ran.status, ran.data["findings"][0]["rule"]) == (1, "bad-archive")
    assert sorted(os.listdir()) == ["bad.skill", "invoices"]


def test_a_damaged_archive_never_crashes_the_check(cli):
    make_skill()
    cli("package", "invoices")
    whole, rng = Path("invoices.skill").read_bytes(), random.Random(4)
    refused = 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        refused += bool(archives.check_archive(str(write("damaged.skill", bytes(damaged)))))
    assert refused > 150  # the rest hit dates and other fields that do not matter


def test_a_screenshots_name_is_packaged_and_a_control_character_is_not(cli):
    write(make_skill() / "Screenshot 9.41.00\u202fAM.png", "")
    assert cli("package", "invoices").status == 0
    assert "Screenshot 9.41.00\u202fAM.png" in names()
    write("invoices/a\nb", "")
    assert cli("package", "invoices").status == 2
