"""JSON and YAML in, and our records out as JSON."""

import json
import re
from dataclasses import field, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from .errors import Place, Source, UserError
from .files import read_text

FORMAT_VERSION = 1  # of what users write and of what the commands print
LONG_LIST = 1000
MAX_YAML_DEPTH = 100
MAX_YAML_VALUES = 1_000_000

T = TypeVar("T")
Json = dict[str, Any]


def _without_conflicts(pairs: list[tuple[str, Any]]) -> Json:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if merged[key] != value:
                raise ValueError(f'the key "{key}" is given twice in one object')
    return merged


class _Decimal(float):
    """A number that remembers how it was written: as text to look for, 1.10 is not 1.1."""

    written: str

    def __str__(self) -> str:
        return self.written


def _decimal(written: str) -> float:
    number = _Decimal(written)
    number.written = written
    return number


DECODER = json.JSONDecoder(object_pairs_hook=_without_conflicts, parse_float=_decimal, strict=False)


def parse_json(text: str, source: Path | str, first_line: int = 1) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        place = Place(str(source), error.lineno + first_line - 1)
        if not text.strip():
            raise UserError("the file is empty.", place) from None
        hint = "Look there for a stray or missing comma, quote or bracket; JSON has no comments."
        raise UserError(f"not valid JSON ({error.msg}). {hint}", place) from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"not valid JSON: {error}.", source) from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_yaml(text: str, source: Path | str) -> Any:
    """Only what JSON would read as a number, a flag or null is one: `no` and `1:30` are text."""
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        depth = 0
        for event in yaml.parse(text, loader):  # unlike composing, this does not recurse
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise UserError(f"nested deeper than the limit of {MAX_YAML_DEPTH}.", source)
        root = yaml.compose(text, loader)
        if root is None:
            raise UserError("the file is empty.", source)
        return _YamlValues(text, str(source)).of(root)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = Place(str(source), mark.line + 1 if mark else None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise UserError(f"not valid YAML: {cause}.", place) from None
    except RecursionError:
        raise UserError("a YAML alias refers to itself.", source) from None


class _YamlValues:
    """Turns YAML's nodes into JSON values, with a limit on what aliases expand to."""

    JSON_LITERAL = re.compile(r"true|false|null|-?(0|[1-9]\d{0,14})(\.\d*[1-9])?")

    def __init__(self, text: str, source: str) -> None:
        self._lines = re.split("\r\n|[\n\r\x85\u2028\u2029]", text)
        self._source = source
        self._made = 0

    def of(self, node: Any) -> Any:
        self._made += 1
        if self._made > MAX_YAML_VALUES:
            raise UserError(f"over the limit of {MAX_YAML_VALUES:,} values.", self._source)
        if node.id == "sequence":
            return [self.of(item) for item in node.value]
        if node.id == "mapping":
            return self._mapping(node)
        if node.style:  # quoted, or a block
            return node.value
        if self.JSON_LITERAL.fullmatch(node.value):
            return json.loads(node.value)
        self._refuse_if_cut(node.end_mark)
        if node.value in ("", "~"):
            return None
        return node.value

    def _refuse_if_cut(self, end: Any) -> None:
        """YAML ends `Fixes #42` at the `#`. A comment has a space after it."""
        line = self._lines[end.line] if end.line < len(self._lines) else ""
        if re.match(r" #[^\s#]", line[end.column : end.column + 3]):
            cause = "YAML drops what follows ` #`. Put the value in quotes."
            raise UserError(cause, Place(self._source, end.line + 1))

    def _mapping(self, node: Any) -> Json:
        own: Json = {}
        for key, value in node.value:
            if key.id != "scalar" or key.value in own:
                place = Place(self._source, key.start_mark.line + 1)
                raise UserError("this key is given twice, or is not text.", place)
            own[key.value] = self.of(value)
        if isinstance(own.get("<<"), dict):
            merged = own.pop("<<")
            return {**merged, **own}
        return own


def check_version(data: Any, source: Source, newest: int = FORMAT_VERSION) -> None:
    """Refuse what a later release wrote. Other tools' files may use `version` as they like."""
    version = data.get("format_version") if isinstance(data, dict) else None
    if version is None or version == newest:
        return
    if str(version) not in map(str, range(1, newest + 1)):
        raise UserError(f"format version {version} needs a newer skill-creator.", source)


def left_out_if_none() -> Any:
    """A record's field that is not in its JSON until it has a value."""
    return field(default=None, metadata={"left_out_if_none": True})


@cache
def _json_fields(record_type: Any) -> list[tuple[str, bool]]:
    shown = (one for one in fields(record_type) if one.repr)
    return [(one.name, "left_out_if_none" in one.metadata) for one in shown]


def as_dict(record: Any) -> Json:
    """A record's fields, less those that are kept out of its `repr`."""
    if isinstance(record, dict):
        return record
    data = {}
    for name, is_optional in _json_fields(record.__class__):
        value = getattr(record, name)
        if value is not None or not is_optional:
            data[name] = value
    return data


def record_of(record_type: type[T], stored: Json, **built: Any) -> T:
    """A record from JSON that has passed its schema, with those fields that are already `built`."""
    names = vars(record_type)["__dataclass_fields__"]
    known = {name: value for name, value in stored.items() if name in names}
    return record_type(**known | built)


def _encodable(value: Any) -> Any:
    return as_dict(value) if is_dataclass(value) else str(value)


to_line = json.JSONEncoder(ensure_ascii=False, default=_encodable).encode
_indented = json.JSONEncoder(ensure_ascii=False, default=_encodable, indent=2).encode


def as_string(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def plain(value: Any) -> Any:
    """Records as JSON values."""
    return json.loads(to_line(value))


def to_json(value: Any) -> str:
    """Indented, but a long list in a record gets one line for each item, which is much faster."""
    if not isinstance(value, dict) or not value:
        return _indented(value) + "\n"
    members = []
    for key, member in value.items():
        if isinstance(member, list) and len(member) > LONG_LIST:
            text = "[\n    " + ",\n    ".join(map(to_line, member)) + "\n  ]"
        else:
            text = _indented(member).replace("\n", "\n  ")
        members.append(f"  {to_line(key)}: {text}")
    return "{\n" + ",\n".join(members) + "\n}\n"


def versioned(record: Any, version: int = FORMAT_VERSION) -> Json:
    return {"format_version": version, **as_dict(record)}
