"""The text form of a settings model's fields, shared by `mint-ros` and the launch files. Fast to import."""

from typing import Any

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo


def _split_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


# Annotates a tuple field, so that it also accepts a comma-separated string.
CommaSeparated = BeforeValidator(_split_commas)


def format_flag(field_name: str) -> str:
    """Return the command-line flag of the field `field_name`."""
    return "--" + field_name.replace("_", "-")


def describe_field(field: FieldInfo) -> str:
    """Return the field's description, and its default unless that is empty or the description already states it."""
    description = field.description or ""
    default = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    return (
        description if default in (None, "") or "(default: " in description else f"{description} (default: {default})"
    )
