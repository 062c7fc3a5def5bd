"""Writing the open requests out: as JSON, as CSV, as a page and as prompt files."""

import json
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from ..common.data import Json, to_json, versioned
from ..common.files import write_text
from ..common.provenance import Method
from ..common.snapshots import digest, fingerprint
from ..common.tables import to_sheet
from ..render.markup import asset, document, tag
from .answerers import BY_HAND
from .kinds import KINDS
from .log import Asked
from .plan import Request
from .prompts import fill
from .replies import REWRITE_TAG
from .staging import (
    PROMPT_FILE,
    REPLY_FILE,
    copy_to_install,
    digests_of_inputs,
    remove_copies_to_install,
    row_folder,
    stage,
    unstage,
)
from .workspace import Workspace

SHEET = "worksheet.json"
CSV_SHEET = "worksheet.csv"
PAGE = "worksheet.html"
BRIEFS = "briefs.txt"
BRIEF = (
    "Read {prompt_file} and do what it says. Write your reply, and nothing else, to {reply_file}\n"
)
MAX_CELL = 32_000  # spreadsheets cut longer cells
PAGE_FIELDS = (
    *("id", "kind", "workspace", "method", "prompt", "query", "task", "questions", "name_skill"),
    *("target", "install", "skill_dir", "files", "output_dir"),
)


def row_id(request: Request, answerer: str) -> str:
    """Each label and method has ids of its own, so that no answer can pass for another's."""
    return request.id if answerer == BY_HAND else "r" + digest(request.id, answerer)


def as_asked(request: Request, answerer: str, method: Method | None, staging: str | None) -> Asked:
    kind = KINDS[request.kind]
    name = row_id(request, answerer)
    return Asked(
        id=name,
        request=request.id,
        kind=request.kind,
        answerer=answerer,
        method=kind.method(method),
        form={key: request.fields[key] for key in kind.form},
        folder=str(row_folder(staging, answerer, name)) if staging else None,
        inputs=digests_of_inputs(request) or None,
    )


def write_sheets(
    workspace: Workspace, requests: Sequence[Request], answerer: str, method: Method | None
) -> None:
    state = workspace.state
    if not state.staging or not Path(state.staging).is_dir():
        state.staging = tempfile.mkdtemp()
        workspace.save()
    asked = [as_asked(request, answerer, method, state.staging) for request in requests]
    rows = []
    installs: dict[str, Path] = {}
    for request, one in zip(requests, asked, strict=True):
        row = _row(request, one, state.id)
        if request.skill and one.method == "observed":
            version = fingerprint(request.skill)
            if version not in installs:
                installs[version] = copy_to_install(request, Path(state.staging))
            row["install"] = str(installs[version])
        rows.append(row)
    rows.sort(key=lambda row: row.get("install", ""))
    workspace.asked.add(asked)
    workspace.write(CSV_SHEET, _as_csv(rows))
    workspace.write(PAGE, worksheet_page(rows))
    workspace.write(BRIEFS, "".join(BRIEF.format_map(row) for row in rows))
    workspace.write(SHEET, to_json(rows))
    state.sheets += 1
    workspace.save()


def _row(request: Request, asked: Asked, workspace_id: str) -> Json:
    assert asked.folder
    folder = Path(asked.folder)
    message = stage(request, folder)
    if KINDS[request.kind].does_work and asked.method != "observed":
        message["prompt"] += fill("task-steps")
    prompt = message["prompt"]
    if request.short_prompt:
        prompt = prompt.replace(request.prompt, request.short_prompt)
    write_text(folder / PROMPT_FILE, prompt)
    blanks = {**KINDS[request.kind].blanks(request.fields), "reply": "", "error": ""}
    del message["id"]
    return {
        "id": asked.id,
        "kind": request.kind,
        **blanks,
        **message,
        "prompt_file": str(folder / PROMPT_FILE),
        "reply_file": str(folder / REPLY_FILE),
        **versioned({"answerer": asked.answerer, "method": asked.method}),
        "workspace": workspace_id,
    }


def _as_csv(rows: Sequence[Json]) -> str:
    if all("query" in row for row in rows):
        columns = ["id", "query", "triggered", "evidence", "error"]
    else:
        columns = ["id", "kind", "reply", "error"]
    if any(row.get("name_skill") is False for row in rows):
        columns.append("triggered")
    if any("install" in row for row in rows):
        columns.append("install")
    columns += ["prompt", "workspace", "format_version"]

    def cell(value: object) -> object:
        if len(str(value)) > MAX_CELL:
            return f"Too long for a cell. Copy it from {PAGE}."
        return value or ""

    return to_sheet(columns, ([cell(row.get(name)) for name in columns] for row in rows))


def worksheet_page(rows: Sequence[Json]) -> str:
    shown = [{name: row[name] for name in PAGE_FIELDS if name in row} for row in rows]
    kinds = {name: {"title": kind.title, "field": kind.field} for name, kind in KINDS.items()}
    data = tag(
        "div",
        id="rows",
        data_rows=json.dumps(shown, ensure_ascii=False),
        data_kinds=json.dumps(kinds),
        data_rewrite_tag=REWRITE_TAG,
    )
    return document("Worksheet", "worksheet", asset("worksheet.html"), data)


def tidy(workspace: Workspace, answered: Collection[tuple[Request, Asked]]) -> None:
    """Remove what we put in the answered rows' folders. Replies and outputs can still change."""
    for request, asked in answered:
        if asked.folder:
            unstage(request, Path(asked.folder))
    rows = workspace.asked.by_id.values()
    is_any_open = not all(workspace.log.get(row.answerer, row.request) for row in rows)
    staging = workspace.state.staging
    if staging and not is_any_open:
        workspace.remove(BRIEFS)
        versions = {fingerprint(request.skill): request for request, _ in answered if request.skill}
        for request in versions.values():
            remove_copies_to_install(request, Path(staging))
        with suppress(OSError):  # it is not empty
            Path(staging).rmdir()
