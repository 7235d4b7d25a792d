import argparse
import pkgutil

import pytest

from mint_ros import cli
from mint_ros.cli._options import add_options, get_option_values, parse_options
from mint_ros.errors import InputError
from mint_ros.games.minigrid.settings import MiniGridSettings
from mint_ros.games.quests.settings import QuestSettings
from mint_ros.settings import Settings

VERBS = [module.name.replace("_", "-") for module in pkgutil.iter_modules(cli.__path__) if module.name[0] != "_"]


def parse_arguments(model, *argv, **keywords):
    parser = argparse.ArgumentParser()
    add_options(parser, model, **keywords)
    return parser.parse_args(argv)


def get_help(capsys, verb):
    with pytest.raises(SystemExit) as exit_info:
        cli.main([verb, "--help"])
    assert exit_info.value.code == 0
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_prints_help_with_an_example(capsys, verb):
    assert "example: " in get_help(capsys, verb)


def test_help_shows_defaults_in_command_line_syntax(capsys):
    help_text = get_help(capsys, "minigrid")
    assert "(default: 1,1,1,1)" in help_text
    assert "(default: None)" not in help_text


def test_train_help_omits_defaults_that_depend_on_the_preset(capsys):
    assert "default" not in get_help(capsys, "train").partition("--steps int ")[2]


def test_only_passed_options_are_set_and_environment_is_ignored(monkeypatch):
    monkeypatch.setenv("SEED", "5")
    arguments = parse_arguments(Settings, "--no-thermal", "--detector-labels", "a man, a dog", negatable=True)
    settings = parse_options(arguments, Settings)
    assert settings.model_dump(exclude_unset=True) == {"thermal": False, "detector_labels": ("a man", "a dog")}


def test_sweep_values_stay_unvalidated_and_in_field_order():
    arguments = parse_arguments(Settings, "--sim", "mujoco,isaac", "--seed", "0-2")
    assert list(get_option_values(arguments, Settings).items()) == [("seed", "0-2"), ("sim", "mujoco,isaac")]


def test_boolean_field_whose_name_starts_with_no_is_one_flag():
    assert parse_options(parse_arguments(QuestSettings, "--no-possession"), QuestSettings).no_possession


def test_invalid_url_error_names_the_flag_and_omits_the_value():
    arguments = parse_arguments(MiniGridSettings, "--llm-url", "http://user:secret@127.0.0.1/v1")
    with pytest.raises(InputError, match=r"^--llm-url: ") as error_info:
        parse_options(arguments, MiniGridSettings)
    assert "secret" not in str(error_info.value)
