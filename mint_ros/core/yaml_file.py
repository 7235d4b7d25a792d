"""Read a YAML file into a pydantic model, or report its first error in one message."""

import difflib
import reprlib
import textwrap
import warnings
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from mint_ros.errors import InputError

MAX_BYTES = 500_000
MAX_DEPTH = 20
MAX_VALUES = 200_000  # with aliases expanded
SYNTAX_REMEDY = "check that line and the one before for brackets, quotes, tabs and non-breaking spaces"


class StrictModel(BaseModel):
    """The base of file models: frozen, with finite numbers and no unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)
    # Keys that the file format defines but this version does not implement.
    unsupported_keys: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        field_names = list(cls.model_fields)
        for key in data:
            if key in cls.unsupported_keys:
                raise ValueError(f"key {key!r} is not supported by this version; remove it, or upgrade mint_ros")
            if key not in field_names:
                close_matches = difflib.get_close_matches(str(key).lower(), field_names, n=1)
                remedy = (
                    f"did you mean '{close_matches[0]}'?"
                    if close_matches
                    else f"remove it, or use one of {', '.join(field_names)}"
                )
                raise ValueError(f"unknown key {reprlib.repr(key)}; {remedy}")
        # A key with a null value, as when its entries are commented out, is treated as absent.
        return {key: value for key, value in data.items() if value is not None}


def read_yaml[ModelT: BaseModel](path: Path | str, model: type[ModelT]) -> ModelT:
    """Return the file's content as `model`. Raise InputError, naming the file, the field and the remedy."""
    try:
        return model.model_validate(_parse_yaml(Path(path)), context={"directory": Path(path).parent})
    except ValidationError as error:
        raise InputError(f"{path}: {_format_validation_error(error.errors()[0])}") from None


def write_yaml(path: Path | str, content: BaseModel) -> None:
    """Write a file that `read_yaml` reads back as `content`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(content.model_dump(mode="json", exclude_none=True), Path(path))


def _parse_yaml(path: Path) -> object:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the path of a readable YAML file") from None
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{path}: larger than {MAX_BYTES // 1000} kB; check that this is the right file, or shorten it"
        )
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about style, such as a reused anchor
            root = yaml.compose(content)
            if not isinstance(root, MappingNode):
                raise InputError(f"{path}: holds no keys; write it as 'key: value' lines, starting with 'format: 1'")
            if _has_too_many_values(root):
                raise InputError(f"{path}: its aliases expand to over {MAX_VALUES} values; write the values out")
            return yaml.constructor.construct_document(root)
    except MaxDepthExceededError:
        raise InputError(f"{path}: nested more than {MAX_DEPTH} levels deep; remove the extra levels") from None
    except MarkedYAMLError as error:
        problem = " ".join(part for part in (error.context, error.problem) if part)
        problem = problem.partition(" with value")[0][:200]  # a duplicate key's message quotes both values whole
        remedy = "keep one of them" if isinstance(error, DuplicateKeyError) else SYNTAX_REMEDY
        raise InputError(f"{path}: line {error.problem_mark.line + 1}: {problem}; {remedy}") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:  # ruamel raises all of these
        raise InputError(f"{path}: {str(error).splitlines()[0][:200]}; save it as plain YAML in UTF-8") from None


def _has_too_many_values(root: Node) -> bool:
    """Return whether the document exceeds MAX_VALUES with its aliases expanded, which a few lines can cause."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, MappingNode):
            nodes.extend(part for pair in node.value for part in pair)
        elif isinstance(node, SequenceNode):
            nodes.extend(node.value)
        if len(nodes) > MAX_VALUES:
            return True
    return False


def _format_validation_error(error: ErrorDetails) -> str:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        problem = "is missing; add it"
    else:
        expectation = {
            "tuple_type": "should be a list, as in [1, 2] or lines that start with '- '",
            "model_type": "should be 'key: value' lines",
            "int_type": "should be a whole number, without quotes",
            "float_type": "should be a number such as 2.5, without quotes or a unit",
        }.get(error["type"], error["msg"].removeprefix("Input ").replace("Tuple ", "").replace(" after validation", ""))
        problem = f"is {textwrap.shorten(reprlib.repr(error['input']), 60, placeholder=' ...')}, but {expectation}"
    return f"{field}: {problem}" if field else problem
