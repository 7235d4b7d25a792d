"""Converts between a dataclass and the mint_msgs message that has the same field names.

| In the dataclass | In the message |
|---|---|
| `t` | `header` |
| `x_s` | `x_s`, or a Time named `x` |
| an array, or None | NdArray |
| bytes | a JPEG CompressedImage |
| Point | Point or Vector3 |
| an enum, or None | its value as a string, or the uint8 constant of the same name (0 for None) |
| a tuple | a sequence |
| a dataclass | the message of the same name, or its fields inlined |
"""

import array
import dataclasses
import functools
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Vector3
from mint_msgs import msg as mint_msgs
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header

WORLD_FRAME = "map"


def to_ros_time(t: float) -> Time:
    """Convert `t` (s) to a ROS time."""
    sec, nanosec = divmod(round(t * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def to_seconds(time: Time) -> float:
    """Convert a ROS time to seconds."""
    return (time.sec * 10**9 + time.nanosec) / 10**9


def make_header(t: float, frame_id: str = WORLD_FRAME) -> Header:
    """Return the header of a measurement taken at `t` (s)."""
    return Header(stamp=to_ros_time(t), frame_id=frame_id)


def to_uint8_array(data: bytes) -> "array.array[int]":
    """Convert `data` to the only type that a uint8[] field accepts without checking each element."""
    return array.array("B", data)


def to_xyz_message(values: Any, message_type: type = Point) -> Any:
    """Convert three numbers to a Point or a Vector3."""
    x, y, z = (float(value) for value in values)
    return message_type(x=x, y=y, z=z)


def encode_dataclass(value: Any, message: Any = None) -> Any:
    """Convert the dataclass `value` to its mint_msgs message. Fill in `message` if there is one."""
    message = getattr(mint_msgs, type(value).__name__)() if message is None else message
    for name in (dataclass_field.name for dataclass_field in dataclasses.fields(value)):
        field_value = getattr(value, name)
        if name == "t":
            message.header = make_header(field_value)
        elif hasattr(message, name):
            setattr(message, name, _encode_field(field_value, message, name))
        elif dataclasses.is_dataclass(field_value):
            encode_dataclass(field_value, message)
        else:
            setattr(message, name.removesuffix("_s"), to_ros_time(field_value))
    return message


def decode_dataclass(dataclass_type: Any, message: Any) -> Any:
    """Convert `message` to an instance of `dataclass_type`. Raise ValueError if a field's value is invalid."""
    field_values: dict[str, Any] = {}
    for name, (hint, is_optional) in _get_field_types(dataclass_type).items():
        if name == "t":
            field_values[name] = to_seconds(message.header.stamp)
        elif not hasattr(message, name):
            is_inlined = dataclasses.is_dataclass(hint)
            field_values[name] = (
                decode_dataclass(hint, message) if is_inlined else to_seconds(getattr(message, name.removesuffix("_s")))
            )
        elif isinstance(hint, type) and issubclass(hint, Enum):
            field_values[name] = _decode_enum(hint, is_optional, message, name)
        else:
            field_values[name] = _decode_field(hint, getattr(message, name))
    return dataclass_type(**field_values)


@functools.cache
def _get_field_types(dataclass_type: type) -> dict[str, tuple[Any, bool]]:
    """Return, by field name, the field's type without None, and whether it is optional."""
    hints = {}
    for name, hint in get_type_hints(dataclass_type).items():
        is_optional = get_origin(hint) in (Union, UnionType) and NoneType in get_args(hint)
        hints[name] = (get_args(hint)[0] if is_optional else hint, is_optional)
    return hints


def _encode_field(value: Any, message: Any, name: str) -> Any:
    default = getattr(message, name)
    if value is None:
        return default
    if isinstance(value, Enum):
        return value.value if isinstance(default, str) else getattr(message, value.name)
    if isinstance(default, mint_msgs.NdArray):
        value = np.asarray(value)
        return mint_msgs.NdArray(dtype=value.dtype.str, shape=value.shape, data=to_uint8_array(value.tobytes()))
    if isinstance(default, CompressedImage):
        return CompressedImage(format="jpeg", data=to_uint8_array(value))
    if isinstance(default, Point | Vector3):
        return to_xyz_message(value, type(default))
    if isinstance(default, array.array):
        return array.array(default.typecode, value)
    if isinstance(default, list):
        return [_encode_item(item) for item in value]
    if dataclasses.is_dataclass(value):
        return encode_dataclass(value, default)
    # Messages reject NumPy scalars, and an int in a float field.
    return type(default)(value)


def _encode_item(item: Any) -> Any:
    if dataclasses.is_dataclass(item):
        return encode_dataclass(item)
    return item if isinstance(item, str | bool) else to_xyz_message(item)


def _decode_field(hint: Any, value: Any) -> Any:
    if isinstance(value, mint_msgs.NdArray):
        return np.frombuffer(value.data, value.dtype).reshape(value.shape) if value.dtype else None
    if isinstance(value, CompressedImage):
        return bytes(value.data)
    if isinstance(value, Point | Vector3):
        return (value.x, value.y, value.z)
    if get_origin(hint) is tuple:
        return tuple(_decode_field(get_args(hint)[0], item) for item in value)
    return decode_dataclass(hint, value) if dataclasses.is_dataclass(hint) else value


def _decode_enum(enum_type: type[Enum], is_optional: bool, message: Any, name: str) -> Enum | None:
    value = getattr(message, name)
    if is_optional and not value:
        return None
    if isinstance(value, str):
        return enum_type(value)
    members = {getattr(message, member.name): member for member in enum_type}
    if value not in members:
        choices = ", ".join(f"{code} ({member.value})" for code, member in members.items())
        raise ValueError(f"its {name} is {value}: use one of {choices}")
    return members[value]
