"""How to point each agent program at the scripted model, and what its tools are called.

Each home folder belongs to a lax user who has allowed everything, which no run may inherit.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from scripted_model import Call

KEY = "dummy-key"


@dataclass(frozen=True)
class Program:
    adapter: str
    user_skills: tuple[str, ...]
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
        "provider": {"scripted": {**provider, "models": {"one": {}}}},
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
        "models": [{"id": "one"}],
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
        connect_claude_code,
        load=lambda name, path: Call("Skill", {"skill": name}),
        read=lambda path: Call("Read", {"file_path": path}),
        write=lambda path, text: Call("Write", {"file_path": path, "content": text}),
        shell=lambda command: Call("Bash", {"command": command}),
    ),
    Program(
        "codex",
        (".agents/skills", ".codex/skills"),
        connect_codex,
        load=lambda name, path: codex_shell(f"cat {path}"),
        read=lambda path: codex_shell(f"cat {path}"),
        write=lambda path, text: codex_shell(f"printf %s '{text}' > {path}"),
        shell=codex_shell,
    ),
    Program(
        "gemini_cli",
        (".agents/skills", ".gemini/skills"),
        connect_gemini_cli,
        load=lambda name, path: Call("activate_skill", {"name": name}),
        read=lambda path: Call("read_file", {"file_path": path}),
        write=lambda path, text: Call("write_file", {"file_path": path, "content": text}),
        shell=lambda command: Call("run_shell_command", {"command": command}),
    ),
    Program(
        "opencode",
        (".agents/skills", ".claude/skills", ".config/opencode/skills", "more-skills"),
        connect_opencode,
        load=lambda name, path: Call("skill", {"name": name}),
        read=lambda path: Call("read", {"filePath": path}),
        write=lambda path, text: Call("write", {"filePath": path, "content": text}),
        shell=lambda command: Call("bash", {"command": command, "description": "Run it"}),
    ),
    Program(
        "pi",
        (".agents/skills", ".pi/agent/skills"),
        connect_pi,
        load=lambda name, path: Call("read", {"path": path}),
        read=lambda path: Call("read", {"path": path}),
        write=lambda path, text: Call("write", {"path": path, "content": text}),
        shell=lambda command: Call("bash", {"command": command}),
    ),
]
