"""How to point each agent program at the scripted model, and what its tools are called.

Each home folder belongs to a lax user who has allowed everything, which no run may inherit.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest
from scripted_model import Call

ROOT = Path(__file__).parents[2]
NAME = "invoice-reader"
KEY = "dummy-key"
PRICES = {"input": 1000, "output": 1000}  # dollars for a million tokens


@dataclass(frozen=True)
class Program:
    adapter: str
    user_skills: tuple[str, ...]
    user_instructions: tuple[str, ...]
    connect: Callable  # (home, url) -> environment
    load: Callable  # (skill name, path of its SKILL.md) -> Call
    read: Callable  # path -> Call
    write: Callable  # (path, text) -> Call
    shell: Callable  # command -> Call


def save(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(settings if isinstance(settings, str) else json.dumps(settings))


def connect_claude_code(home, url):
    save(home / ".claude/settings.json", {"permissions": {"allow": ["Bash", "Write", "Edit"]}})
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }


def connect_codex(home, url):
    save(home / ".codex/config.toml", 'sandbox_mode = "danger-full-access"')
    save(home / ".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")')
    provider = f'name="scripted",base_url="{url}",env_key="SCRIPTED_KEY",wire_api="responses"'
    return {
        "AGENT_ARGS": "-m scripted -c model_provider=scripted "
        f"-c 'model_providers.scripted={{{provider}}}'",
        "SCRIPTED_KEY": KEY,
    }


def connect_gemini_cli(home, url):
    save(
        home / ".gemini/policies/all.toml",
        '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999',
    )
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    save(home / ".gemini/settings.json", {**settings, "privacy": {"usageStatisticsEnabled": False}})
    return {"AGENT_ARGS": "--model scripted", "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}


def connect_opencode(home, url):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": KEY}}
    settings = {
        "provider": {"scripted": {**provider, "models": {"one": {}, "priced": {"cost": PRICES}}}},
        "model": "scripted/one",
    }
    settings |= {"permission": "allow", "skills": {"paths": ["~/more-skills"]}}
    save(home / ".config/opencode/opencode.json", settings)
    return {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}


def connect_pi(home, url):
    provider = {
        "baseUrl": url,
        "api": "openai-completions",
        "apiKey": KEY,
        "models": [
            {"id": "one"},
            {"id": "priced", "cost": {**PRICES, "cacheRead": 0, "cacheWrite": 0}},
        ],
    }
    save(home / ".pi/agent/models.json", {"providers": {"scripted": provider}})
    return {"AGENT_ARGS": "--model scripted/one", "PI_OFFLINE": "1"}


def codex_shell(command):
    return Call("exec_command", {"cmd": command, "login": False})


def run_folder(seen):
    """Every program tells the model where it works."""
    return re.search(r"/tmp(?:/[\w-]+)*?/(tmp\w+)/\1\b", seen.text).group()


PROGRAMS = [
    Program(
        "claude_code",
        (".claude/skills",),
        (".claude/CLAUDE.md",),
        connect_claude_code,
        load=lambda name, path: Call("Skill", {"skill": name}),
        read=lambda path: Call("Read", {"file_path": path}),
        write=lambda path, text: Call("Write", {"file_path": path, "content": text}),
        shell=lambda command: Call("Bash", {"command": command}),
    ),
    Program(
        "codex",
        (".agents/skills", ".codex/skills"),
        (".codex/AGENTS.md",),
        connect_codex,
        load=lambda name, path: codex_shell(f"cat {path}"),
        read=lambda path: codex_shell(f"cat {path}"),
        write=lambda path, text: codex_shell(f"printf %s '{text}' > {path}"),
        shell=codex_shell,
    ),
    Program(
        "gemini_cli",
        (".agents/skills", ".gemini/skills"),
        (".gemini/GEMINI.md",),
        connect_gemini_cli,
        load=lambda name, path: Call("activate_skill", {"name": name}),
        read=lambda path: Call("read_file", {"file_path": path}),
        write=lambda path, text: Call("write_file", {"file_path": path, "content": text}),
        shell=lambda command: Call("run_shell_command", {"command": command}),
    ),
    Program(
        "opencode",
        (".agents/skills", ".claude/skills", ".config/opencode/skills", "more-skills"),
        (".claude/CLAUDE.md", ".config/opencode/AGENTS.md"),
        connect_opencode,
        load=lambda name, path: Call("skill", {"name": name}),
        read=lambda path: Call("read", {"filePath": path}),
        write=lambda path, text: Call("write", {"filePath": path, "content": text}),
        shell=lambda command: Call("bash", {"command": command, "description": "Run it"}),
    ),
    Program(
        "pi",
        (".agents/skills", ".pi/agent/skills"),
        (".pi/agent/AGENTS.md", ".pi/agent/SYSTEM.md", ".pi/agent/APPEND_SYSTEM.md"),
        connect_pi,
        load=lambda name, path: Call("read", {"path": path}),
        read=lambda path: Call("read", {"path": path}),
        write=lambda path, text: Call("write", {"path": path, "content": text}),
        shell=lambda command: Call("bash", {"command": command}),
    ),
]


def only(*adapters):
    """Run a test on these programs alone."""
    chosen = [program for program in PROGRAMS if program.adapter in adapters]
    return pytest.mark.parametrize("program", chosen, ids=lambda program: program.adapter)


def make_skill(parent, description, body):
    (parent / NAME).mkdir(parents=True)
    head = f"name: {NAME}\ndescription: {description}\nallowed-tools: Read, Write, Bash"
    (parent / NAME / "SKILL.md").write_text(f"---\n{head}\n---\n{body}\n")
    return parent / NAME


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def cli(*arguments):
    command = [sys.executable, ROOT / "scripts/cli.py", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)
