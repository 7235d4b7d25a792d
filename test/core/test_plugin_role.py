"""PluginRole: selection by built-in name, entry point or `module:Class`, and the protocol check."""

from abc import abstractmethod
from typing import ClassVar, Protocol

import pytest

from mint_ros.core.plugins import PluginRole
from mint_ros.errors import InputError


class Sensor(Protocol):
    unit: ClassVar[str]

    @abstractmethod
    def read_value(self, now): ...


class Barometer:
    unit = "Pa"

    def __init__(self, settings): ...

    def read_value(self, now, precision=2): ...


class Hygrometer(Barometer): ...


class WrongSignatureSensor(Barometer):
    def read_value(self): ...


class EmptySensor: ...


class AbstractSensor(Sensor):
    unit = "Pa"

    def __init__(self, settings): ...


BUILT_INS = {"barometer": Barometer, "lazy": f"{__name__}:Hygrometer", "broken": "absent_module:Sensor"}
ROLE = PluginRole("sensor", "mint_ros_test.sensors", Sensor, ("settings",), BUILT_INS)


@pytest.fixture
def register_entry_point(tmp_path, monkeypatch):
    """A function that installs the metadata of a package with one entry point."""

    def register(package, name, class_name):
        directory = tmp_path / package / f"{package}-1.0.dist-info"
        directory.mkdir(parents=True)
        (directory / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (directory / "entry_points.txt").write_text(f"[{ROLE.entry_point_group}]\n{name} = {__name__}:{class_name}\n")
        monkeypatch.syspath_prepend(directory.parent)

    return register


def test_class_is_selected_by_built_in_name_entry_point_or_import_path(register_entry_point):
    register_entry_point("first", "humidity", "Hygrometer")
    assert ROLE.load_class("barometer") is Barometer
    assert {ROLE.load_class(name) for name in ("lazy", "humidity", f"{__name__}:Hygrometer")} == {Hygrometer}
    assert ROLE.list_names() == [*BUILT_INS, "humidity"]


def test_entry_point_does_not_override_built_in_name(register_entry_point):
    register_entry_point("first", "barometer", "Hygrometer")
    assert ROLE.load_class("barometer") is Barometer


def test_conflicting_entry_points_are_rejected(register_entry_point):
    register_entry_point("first", "humidity", "Hygrometer")
    register_entry_point("second", "humidity", "Barometer")
    with pytest.raises(InputError, match=r"more than once.*Barometer or .*Hygrometer"):
        ROLE.load_class("humidity")


@pytest.mark.parametrize(
    "name, expected_message",
    [
        ("unknown", "is not known. Use barometer, lazy, broken or module:Class"),
        ("", "is not known"),
        ("broken", "cannot load .*ModuleNotFoundError"),
        (f"{__name__}:Absent", "cannot load .*AttributeError"),
        (":", "cannot load"),
        (f"{__name__}:BUILT_INS", "is not a class"),
        (f"{__name__}:WrongSignatureSensor", r"has no method read_value\(now\)\. See .*Sensor"),
        (f"{__name__}:EmptySensor", r"takes \(settings\) and no method read_value\(now\) and no attribute unit"),
        (f"{__name__}:AbstractSensor", r"has no method read_value\(now\)\. See"),
    ],
)
def test_invalid_plugin_is_rejected_with_its_defects(name, expected_message):
    with pytest.raises(InputError, match=f"^sensor: .*{expected_message}"):
        ROLE.load_class(name)


def test_exception_during_import_is_reported_as_input_error(tmp_path, monkeypatch):
    (tmp_path / "failing_plugin.py").write_text("1 / 0")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="ZeroDivisionError"):
        ROLE.load_class("failing_plugin:Sensor")
