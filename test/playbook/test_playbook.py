"""Rules, playbook files, the policy, and learning with and without a language model."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from llm_servers import ScriptedServer, create_real_client, make_error_handler, make_reply_handler, send_invalid_json

from mint_ros.cli import main
from mint_ros.errors import InputError
from mint_ros.games.quests.rollout import GameConfig, build_reference_playbook, make_rule_policy, run_rollout
from mint_ros.playbook import experiments, learning
from mint_ros.playbook.llm_rule_generator import LlmRuleGenerator
from mint_ros.playbook.neural_agent import collect_early_runs
from mint_ros.playbook.playbook_format import Playbook, Stage, parse_playbook, read_playbook
from mint_ros.playbook.policy import RuleBodyEvaluator, RulePolicy
from mint_ros.playbook.rules import Rule, RuleError, parse_body, parse_rule
from mint_ros.playbook.tables import METHODS
from mint_ros.playbook.templates import enumerate_rules
from mint_ros.playbook.weights import WeightedRules, learn_weights

GETOUT, LOOT = GameConfig("getout", 2), GameConfig("loot", 2)
VOCABULARY = GETOUT.create_game().vocabulary
HEADER = "format: 1\ndomain: getout\n"
DIRECTION_PREDICATES = {"left": "on_left", "right": "on_right", "up": "above", "down": "below"}


def make_state(*atoms):
    return np.array([[atom in atoms for atom in VOCABULARY.atoms]])


def evaluate_playbook(playbook, game_config):
    return run_rollout(game_config.create_game(200, 99), make_rule_policy(playbook, 200))


@pytest.fixture(scope="module")
def loot_runs():
    return collect_early_runs(LOOT, 0)[0]


literals = st.builds(
    lambda literal, sign: literal._replace(negated=sign), st.sampled_from(VOCABULARY.literals), st.booleans()
)
bodies = st.lists(literals, max_size=4).map(tuple)
rules = st.builds(Rule, st.sampled_from(VOCABULARY.actions), bodies, st.sampled_from([0.0, 3e-7, 0.25, 12.0]))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(rules, min_size=1, max_size=5), bodies, st.sets(st.sampled_from(VOCABULARY.atoms)))
def test_playbook_round_trips_and_scores_sum_true_rule_weights(rules, until, atoms):
    playbook = Playbook(VOCABULARY, (Stage(until, tuple(rules)),))
    assert parse_playbook(str(playbook), VOCABULARY) == playbook
    true_rules = [rule for rule in rules if all((literal.atom in atoms) != literal.negated for literal in rule.body)]
    expected = [sum(rule.weight for rule in true_rules if rule.action == action) for action in VOCABULARY.actions]
    assert RulePolicy(playbook).score_actions(make_state(*atoms), np.zeros(1, int))[0] == pytest.approx(expected)


def test_variable_binds_same_object_in_all_literals():
    evaluate_body = RuleBodyEvaluator([parse_rule("jump(X):-near(O1),on_left(O1).", VOCABULARY).body], VOCABULARY)
    assert evaluate_body(make_state("near(enemy)", "on_left(enemy)")).all()
    assert not evaluate_body(make_state("near(enemy)", "on_left(key)")).any()


def test_stage_does_not_revert_when_landmark_becomes_false():
    policy = RulePolicy(parse_playbook(HEADER + "until have(key):\nleft.\nalways:\nright.", VOCABULARY))
    assert [policy.update_stages(atoms)[0] for atoms in (make_state(), make_state("have(key)"), make_state())] == [
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("always:\nfly :- near(key).", "line 4: 'fly' is no action"),
        ("always:\n\njump :- naer(key).", "line 5: 'naer' is no predicate; did you mean near?"),
        ("always:\njump :- near(Enemy).", "line 4: 'Enemy' is no object of near; did you mean enemy?"),
        ("always:\njump :- near(key, door).", "line 4: near takes one object"),
        ("always:\njump :- near(key", "line 4: expected ')', but found the end"),
        ("always:\njump :- near(key) on_ground", "line 4: expected .* but found 'on_ground'"),
        ("always:\njump :- __import__('os').", "line 4: expected"),
        ("always:\n-1 jump.", "line 4: the weight is -1"),
        ("always:\n0,5 jump.", "line 4: expected"),
        ("always:\njump :- near(A), near(B), near(C).", "line 4: has over"),
        ("jump.", "line 3: a rule needs a stage"),
        ("always:\njump.\nuntil have(key):", "line 5: no stage can follow"),
        ("until have(cake):", "line 3: 'cake' is no object"),
        ("always:", "has no rules"),
        ("\n" * 3000, "is over 2000 lines"),
    ],
    ids=lambda value: value[:25],
)
def test_invalid_playbook_error_gives_line_and_cause(text, message):
    with pytest.raises(InputError, match=message.replace("')'", r"'\)'")):
        parse_playbook(HEADER + text, VOCABULARY)


@pytest.mark.parametrize("header", ["format: 2\ndomain: getout\n", "format: 1\ndomain: loot\n", ""])
def test_wrong_format_or_domain_is_rejected(header):
    with pytest.raises(InputError, match=r"line [12]: "):
        parse_playbook(header + "always:\njump.", VOCABULARY)


def test_policy_is_differentiable_in_weights_and_valuations():
    policy = WeightedRules(
        parse_playbook(HEADER + "always:\nleft :- on_left(key).\njump :- near(enemy).", VOCABULARY), 1
    )
    observations = torch.tensor([[0, 0.75, 0.25]], requires_grad=True)
    probabilities = policy(observations).softmax(1)[0]
    probabilities[0].backward()
    assert probabilities.tolist() == pytest.approx([0.75, 0, 0.25], abs=1e-4)
    assert observations.grad[0, 1] > 0 > observations.grad[0, 2] and policy.own.grad[0, 0, 0] > 0


@pytest.mark.slow
def test_learn_playbook_command_matches_reference_on_loot(loot_runs, tmp_path):
    loot_runs.write(runs := tmp_path / "runs.jsonl")
    output_path = tmp_path / "loot.playbook"
    assert (
        main(["learn-playbook", "loot", "--subtasks=2", f"--runs={runs}", "--steps=30000", f"--out={output_path}"]) == 0
    )
    playbook = read_playbook(output_path, LOOT.create_game().vocabulary)
    assert [str(stage.until[0]) for stage in playbook.stages] == ["have(key)", "opened(lock)"]
    assert [len(stage.rules) for stage in playbook.stages] == [4, 4]
    assert (
        evaluate_playbook(playbook, LOOT).steps
        == evaluate_playbook(build_reference_playbook(LOOT.create_game()), LOOT).steps
    ).all()


@pytest.mark.slow
def test_learned_weights_win_getout():
    landmarks, game = (
        [stage.until for stage in build_reference_playbook(GETOUT.create_game()).stages],
        GETOUT.create_game(2000),
    )
    for _ in range(20):
        game.step(game.rng.integers(3, size=2000))
    stages = (
        Stage(landmark, tuple(enumerate_rules(VOCABULARY, landmark, landmarks, game.get_atoms())))
        for landmark in landmarks
    )
    templates = Playbook(VOCABULARY, tuple(stages))
    assert evaluate_playbook(templates, GETOUT).won.mean() < 0.2
    assert evaluate_playbook(learn_weights(templates, GETOUT, 60_000, 0), GETOUT).won.mean() >= 0.98


def test_llm_rules_are_validated_refined_and_fall_back_to_enumeration(loot_runs, monkeypatch):
    monkeypatch.setattr(learning, "TEST_STEPS", 1)
    key_rules = [f"{action} :- {side}(key)." for action, side in DIRECTION_PREDICATES.items()]
    first_reply = make_reply_handler({"rules": [key_rules[0], "teleport :- near(key).", "import os"]})
    fallback = learning.build_enumerated_playbook(loot_runs, LOOT.create_game().vocabulary)
    with (
        ScriptedServer(
            first_reply, send_invalid_json, make_reply_handler({"rules": key_rules}), send_invalid_json
        ) as server,
        server.create_client() as client,
    ):
        rule_generator = LlmRuleGenerator(client, fallback.vocabulary)
        key, lock = learning.build_llm_playbook(fallback, rule_generator, LOOT, 0, 1, print).stages
    assert ([str(rule) for rule in key.rules], key.note) == (key_rules, learning.LLM_NOTE)
    assert (lock.rules, lock.note) == (fallback.stages[1].rules, learning.FALLBACK_NOTE)
    assert str(rule_generator.stats) == "5 of 7 rules valid, in 6 replies (4 unusable)"
    general, specific = server.requests[2:4]
    assert "more general" in general.task and "more specific" in specific.task
    assert general.data["rules"] == key_rules[:1] and "visible(key)" in general.data["failed_state"]


def test_rule_generator_raises_on_http_error():
    with (
        ScriptedServer(make_error_handler(404)) as server,
        server.create_client() as client,
        pytest.raises(InputError, match="HTTP 404"),
    ):
        LlmRuleGenerator(client, VOCABULARY).generate_rules(parse_body("have(key)", VOCABULARY))


def test_real_server_writes_rules():
    with create_real_client() as client:
        rule_generator = LlmRuleGenerator(client, VOCABULARY)
        generated_rules = rule_generator.generate_rules(parse_body("have(key)", VOCABULARY))
    assert (
        rule_generator.stats.generated_rule_count >= rule_generator.stats.valid_rule_count >= len(generated_rules)
        and rule_generator.stats.generated_rule_count
    )


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"(),.:-X1e \x1b", ":-", "not ", "jump", "near", "key", "on_ground"]), max_size=12))
def test_parse_rule_round_trips_or_raises_printable_error(tokens):
    try:
        rule = parse_rule("".join(tokens), VOCABULARY)
    except RuleError as error:
        assert str(error).isprintable()
    else:
        assert parse_rule(str(rule), VOCABULARY)[:2] == rule[:2]


def test_discovery_experiment_scores_both_methods(loot_runs, monkeypatch):
    monkeypatch.setattr(experiments, "collect_early_runs", lambda *_: (loot_runs, 0))
    rows = {row.method: row for row in experiments.run_discovery_experiment(LOOT, 0)}
    assert (rows["exact"].proposed, rows["exact"].right, rows["exact"].wanted) == (2, 2, 2)
    assert rows["network: lock"].wanted == 50 and rows["paper"].right < 2


@pytest.mark.slow
def test_tables_show_lower_return_with_missing_subtask(tmp_path, monkeypatch, capsys):
    def make_stub_results(game_config, seeds):
        return [
            experiments.LearningResult(
                str(build_reference_playbook(game_config.create_game())), 1000, [2000, None, 5000], 3000, [None]
            )
        ] * 2

    monkeypatch.setattr(experiments, "run_learning_experiment", make_stub_results)
    monkeypatch.setattr(
        experiments,
        "run_discovery_experiment",
        lambda *_: [experiments.DiscoveryResult(name, 4, 1, 2, 0.5) for name in METHODS],
    )
    assert main(["playbook-tables", "--episodes=10", "--seeds=1", "--workers=1", f"--out={tmp_path}"]) == 0
    text = capsys.readouterr().out
    row = next(line for line in text.splitlines() if line.startswith(r"| GetOut\*/4"))
    complete_return, *incomplete_returns = (float(cell.split()[0]) for cell in row.split("|")[2:5])
    assert complete_return > 45 and max(incomplete_returns) < 20
    assert "| 5k (2k to never) | never (never to never) |" in text
    assert "| Loot/4 | exact | 25.0% | 50.0% | 500 |" in text and (tmp_path / "landmarks.png").exists()
