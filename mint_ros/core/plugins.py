"""Loads a plugin class by built-in name, entry point or `module:Class`, and checks it against its role's protocol."""

import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any

from typing_extensions import get_protocol_members

from mint_ros.errors import InputError


@dataclass(frozen=True)
class PluginRole:
    """One extension point, such as the detector."""

    setting: str  # the setting that names the plugin, for error messages
    entry_point_group: str
    protocol: type  # a Protocol. Its methods are required; its attributes must be set on the class
    # Passed by position. With None, the caller constructs the plugin and passes the instance to `check_protocol`.
    constructor_parameters: tuple[str, ...] | None
    built_ins: Mapping[str, type | str] = field(default_factory=dict)  # a `module:Class` is imported only when chosen
    reserved_names: tuple[str, ...] = ()  # values of the setting that the caller handles, listed in error messages

    def list_names(self) -> list[str]:
        """Return the built-in names, then those of the installed entry points."""
        installed_names = sorted(entry_points(group=self.entry_point_group).names)
        return list(dict.fromkeys([*self.reserved_names, *self.built_ins, *installed_names]))

    def load_class(self, name: str) -> Any:
        """Return the class that `name` selects. Raise InputError if it does not load, or lacks part of the protocol."""
        target = self.built_ins.get(name) or (name if ":" in name else self._find_entry_point(name))
        try:
            plugin_class = pkgutil.resolve_name(target) if isinstance(target, str) else target
        except Exception as error:  # importing runs the plugin's own code
            raise InputError(
                f"{self.setting}: cannot load {name!r} ({type(error).__name__}: {error}). "
                "Name a class that is installed or on PYTHONPATH."
            ) from error
        if not inspect.isclass(plugin_class):
            raise InputError(f"{self.setting}: {name!r} is not a class. Use module:Class.")
        if self.constructor_parameters is not None:
            self.check_protocol(plugin_class, name)
        return plugin_class

    def check_protocol(self, plugin: Any, name: str) -> None:
        """Raise InputError if `plugin`, a class or an instance, lacks part of the protocol."""
        if defects := self._find_defects(plugin):
            raise InputError(f"{self.setting}: {name!r} has no {' and no '.join(defects)}. See {self._protocol_path}.")

    @property
    def _protocol_path(self) -> str:
        return f"{self.protocol.__module__}.{self.protocol.__name__}"

    def _find_entry_point(self, name: str) -> str:
        """Return the `module:Class` that installed packages register under `name`."""
        targets = sorted({entry.value for entry in entry_points(group=self.entry_point_group, name=name)})
        if not targets:
            raise InputError(
                f"{self.setting}: {name!r} is not known. Use {', '.join(self.list_names())} or module:Class."
            )
        if len(targets) > 1:
            raise InputError(f"{self.setting}: {name!r} is registered more than once. Use {' or '.join(targets)}.")
        return targets[0]

    def _find_defects(self, plugin: Any) -> list[str]:
        """Describe each member of the protocol that `plugin` lacks, or declares with other parameters."""
        defects = []
        parameters = self.constructor_parameters
        if parameters is not None and not _accepts(plugin, parameters):
            defects.append(f"constructor that takes ({', '.join(parameters)})")
        members = get_protocol_members(self.protocol)
        abstract_names = plugin.__abstractmethods__ if inspect.isabstract(plugin) else frozenset()
        defects += [f"method {name}" for name in sorted(abstract_names - members)]
        for name in sorted(members):
            member = None if name in abstract_names else inspect.getattr_static(plugin, name, None)
            if not inspect.isclass(plugin):
                member = getattr(plugin, name, None)
            declaration = inspect.getattr_static(self.protocol, name, None)
            if inspect.isfunction(declaration):
                parameters = tuple(inspect.signature(declaration).parameters)
                arguments = parameters if inspect.isclass(plugin) else parameters[1:]
                is_function = inspect.isfunction(member) or inspect.ismethod(member)
                if member is None or (is_function and not _accepts(member, arguments)):
                    defects.append(f"method {name}({', '.join(parameters[1:])})")
            elif not hasattr(plugin, name):
                defects.append(f"attribute {name}")
        return defects


def _accepts(function: Any, parameters: tuple[str, ...]) -> bool:
    """Return whether `function` can be called with one positional argument for each of `parameters`."""
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        return False
    return True
