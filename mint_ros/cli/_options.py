"""Command-line options that pydantic-settings generates from a settings model, one for each field."""

import argparse
from collections.abc import Collection
from typing import Any, cast

from pydantic import BaseModel, ValidationError

from mint_ros.core.options import describe_field, format_flag
from mint_ros.errors import InputError
from mint_ros.llm.settings import LlmSettings


def add_options(
    parser: argparse._ActionsContainer,
    model: type[BaseModel],
    *,
    exclude: Collection[str] = (),
    negatable: bool = False,
    show_defaults: bool = True,
) -> None:
    """Add an option for each field of `model` that is not in `exclude`.

    A boolean field gets the one flag that changes its default, or both `--x` and `--no-x` if `negatable`.
    """
    from pydantic_settings import CliSettingsSource

    llm_group = parser.add_argument_group("language model") if issubclass(model, LlmSettings) else parser

    def add_argument(_: object, *flags: str, dest: str, **keywords: Any) -> None:
        if (name := dest.replace("-", "_")) in exclude:
            return
        field = model.model_fields[name]
        keywords["help"] = (describe_field(field) if show_defaults else field.description or "").replace("%", "%%")
        if keywords.get("action") == "append":  # a tuple is one argument, which `CommaSeparated` splits
            keywords |= {"action": "store", "metavar": "A,B,..."}
        (llm_group if name in LlmSettings.model_fields else parser).add_argument(*flags, dest=name, **keywords)

    CliSettingsSource(
        cast(Any, model),  # a BaseSettings subclass would also read environment variables
        root_parser=parser,
        add_argument_method=add_argument,
        cli_kebab_case=True,
        cli_hide_none_type=True,
        cli_implicit_flags="dual" if negatable else "toggle",
    )


def get_option_values(arguments: argparse.Namespace, model: type[BaseModel]) -> dict[str, Any]:
    """Return the unvalidated values of the options that were passed, by name and in field order."""
    return {name: getattr(arguments, name) for name in model.model_fields if name in arguments}


def parse_options[Model: BaseModel](arguments: argparse.Namespace, model: type[Model]) -> Model:
    """Return `model` built from the options that were passed. Raises InputError if a value is invalid."""
    try:
        return model(**get_option_values(arguments, model))
    except ValidationError as error:
        first_error = error.errors()[0]
        # The message omits the value, because a URL may contain an API key.
        raise InputError(
            f"{format_flag(str(first_error['loc'][0]))}: {first_error['msg'].removeprefix('Value error, ')}"
        ) from None
