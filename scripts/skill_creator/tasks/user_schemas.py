"""Using a JSON Schema that a check brings with it. Nothing is fetched, and no pattern runs away."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from ..common import patterns
from ..common.data import Json
from ..common.errors import UserError
from ..common.text import clip


def _validator_type(schema: Json) -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators

    def pattern(_: Any, wanted: str, instance: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(instance, str) and patterns.search(wanted, instance) is None:
            yield ValidationError(f"{instance!r} does not match {wanted!r}")

    usual = validators.validator_for(schema, Draft202012Validator)
    return validators.extend(usual, {"pattern": pattern})  # type: ignore[no-untyped-call]


def require_usable(schema: Json) -> None:
    """Find its faults now, before any run is paid for."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
        resource = DRAFT202012.create_resource(schema)
        _check_all(resource, Registry().resolver_with_root(resource))
    except SchemaError as error:
        raise UserError(f"`schema` is not a JSON Schema: {clip(error.message, 200)}.") from None
    except Unresolvable as error:
        raise UserError(f"`schema` refers to {error.ref}. Put that schema inline.") from None
    except (TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        raise UserError(f"`schema` is not a JSON Schema: {clip(str(error), 200)}.") from None


@cache
def _keywords() -> set[str]:
    from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator

    drafts = (Draft4Validator, Draft7Validator)
    known = {name for draft in drafts for name in draft.META_SCHEMA["properties"]}
    describing = ("deprecated", "writeOnly", "contentSchema", "example")
    return {*known, *Draft202012Validator.VALIDATORS, "minContains", "maxContains", *describing}


def _check_all(resource: Any, resolver: Any) -> None:
    if not isinstance(resource.contents, dict):  # `true`, or a list of an older draft
        return
    for keyword in resource.contents:
        if keyword not in _keywords() and not keyword.startswith(("x-", "_", "$")):
            raise UserError(
                f"`{keyword}` in `schema` is no keyword of JSON Schema, and tests nothing."
            )
    resolver = resolver.in_subresource(resource)
    if "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for part in resource.subresources():
        _check_all(part, resolver)


def first_fault(schema: Json, text: str) -> str | None:
    """Why the text is not JSON that fits, or None if it is."""
    from referencing import Registry

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON value")

    try:
        value = json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        return f"not JSON: {error}"
    validator = _validator_type(schema)(schema, registry=Registry())
    try:
        fault = next(validator.iter_errors(value), None)
    except UserError:
        raise
    except Exception as error:  # the library's faults on a schema that it accepted have no one type
        cause = clip(f"{type(error).__name__}: {error}", 200)
        raise UserError(f"a check's `schema` cannot be applied ({cause}). Correct it.") from None
    return f"{fault.json_path}: {clip(fault.message, 200)}" if fault else None
