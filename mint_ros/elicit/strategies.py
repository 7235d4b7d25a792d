"""The strategy registry. A strategy is any class with a `choose` method."""

import dataclasses

from pydantic import TypeAdapter, ValidationError

from mint_ros.core.plugins import PluginRole
from mint_ros.elicit.baselines import AskAll, Confidence, Never, QueryA
from mint_ros.elicit.choice import Choice, Context, Strategy
from mint_ros.elicit.mint import Mint
from mint_ros.elicit.paper import Paper, PaperLimited
from mint_ros.errors import InputError

__all__ = ["STRATEGIES", "AskAll", "Choice", "Context", "Mint", "Never", "Strategy", "load_strategy"]

STRATEGIES: dict[str, type] = {
    "mint": Mint,
    "paper": Paper,
    "paper-limited": PaperLimited,
    "never": Never,
    "ask-all": AskAll,
    "confidence": Confidence,
    "query-a": QueryA,
}
# The instance is checked: settings after @ may supply the constructor's arguments, and it may assign `choose`.
STRATEGY_ROLE = PluginRole("strategy", "mint_ros.strategies", Strategy, None, STRATEGIES)


def load_strategy(spec: str, *, game: bool = False) -> Strategy:
    """Load a strategy by built-in name, entry point or `module:Class`.

    Settings follow the name, as in `paper@depth=3@questions=2`. Set `game` if an expert can be asked for a move.
    """
    name, *settings = spec.split("@")
    strategy = _instantiate_strategy(STRATEGY_ROLE.load_class(name), name, settings)
    STRATEGY_ROLE.check_protocol(strategy, name)
    if isinstance(strategy, QueryA) and not game:
        raise InputError("strategy: query-a asks an expert for moves, which only the games have. Use another.")
    return strategy


def _instantiate_strategy(strategy_class: type, name: str, settings: list[str]) -> Strategy:
    field_names = (
        [field.name for field in dataclasses.fields(strategy_class)] if dataclasses.is_dataclass(strategy_class) else []
    )
    field_values = {key: value for key, _, value in (setting.partition("=") for setting in settings)}
    if unknown_keys := [key for key in field_values if key not in field_names]:
        raise InputError(
            f"strategy: {name} has no setting {unknown_keys[0]!r}. It has {', '.join(field_names) or 'none'}."
        )
    try:
        return TypeAdapter(strategy_class).validate_python(field_values) if settings else strategy_class()
    except Exception as error:  # the constructor is the plugin's own code
        if isinstance(error, ValidationError) and (detail := error.errors()[0])["loc"]:
            raise InputError(
                f"strategy: {name}'s {detail['loc'][0]} is {detail['input']!r}. {detail['msg']}."
            ) from None
        raise InputError(
            f"strategy: cannot load {name!r} ({type(error).__name__}: {error}). Name a class that takes no arguments."
        ) from error
