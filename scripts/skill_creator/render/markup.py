"""The shell of every page, and the one way to build markup.

Text becomes markup only through `tag`, which escapes whatever `tag` itself did not make.
"""

import base64
import hashlib
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import TypeAlias

from ..common.data import FORMAT_VERSION
from ..common.errors import UserError
from ..common.files import read_text, write_text

DOCTYPE = "<!doctype html>"
VOID_TAGS = ("meta", "img", "input")


class Html(str):
    """Trusted markup. Any string operation gives plain text again, so a mistake does no harm."""


Content: TypeAlias = "str | Iterable[Content] | None"


def markup(content: Content) -> str:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return escape(content, quote=False)
    return "".join(map(markup, content or ()))


def tag(selector: str, /, *content: Content, **attributes: object) -> Html:
    """`tag("p.note", text, data_key=1)`. An attribute that is None or False is left out."""
    name, _, classes = selector.partition(".")
    pairs = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in {"class": classes.replace(".", " ") or None, **attributes}.items()
        if value is not None and value is not False
    )
    if name in VOID_TAGS:
        return Html(f"<{name}{pairs}>")
    return Html(f"<{name}{pairs}>{markup(content)}</{name}>")


def asset(*names: str) -> Html:
    files = (Path(__file__).with_name("assets") / name for name in names)
    return Html("".join(map(read_text, files)).replace("\r\n", "\n"))  # as a browser hashes it


def _allowed(source: str) -> str:
    hashed = hashlib.sha256(source.encode()).digest()
    return f"'sha256-{base64.b64encode(hashed).decode()}'"


def document(
    title: str,
    assets: str,
    *content: Content,
    scripts: Iterable[str] = (),
    has_frames: bool = False,
) -> str:
    """A whole page. Its policy lets it run its own script, and fetch nothing.

    `scripts` are the files that its own script builds on.
    """
    style = asset("page.css", f"{assets}.css")
    script = asset("page.js", *scripts, f"{assets}.js")
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; "
        f"script-src {_allowed(script)}; img-src data:; "
    )
    if has_frames:  # a frame is held to this policy too, and the page in it has its own styles
        policy += "style-src 'unsafe-inline' data:; font-src data:; frame-src blob:"
    else:
        policy += f"style-src {_allowed(style)}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", style),
    )
    body = tag(
        "body", tag("main", content), tag("script", script), data_format_version=FORMAT_VERSION
    )
    return f"{DOCTYPE}\n{tag('html', head, body, lang='en')}\n"


def save_page(path: Path, html: str) -> None:
    """Write where the user said, unless that would replace something other than a report."""
    existing = path.read_bytes() if path.exists() else b""
    is_ours = existing.startswith(DOCTYPE.encode()) and b"<body data-format-version=" in existing
    if existing and not is_ours:
        raise UserError("this file exists and is not a report. Give --report another name.", path)
    write_text(path, html)
