"""The decision between a direct path through smoke and a detour."""

import numpy as np
from map_builders import build_true_grid, get_cell_centres, make_navigator, make_planner_state, make_scenario

from mint_ros.core.geometry import Box
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.mapping.grid import FREE, SMOKE
from mint_ros.planning.passages import PassageEvaluator
from mint_ros.planning.region_names import RegionNamer

POSITION, DESTINATION = (2.0, 1.7, 1.4), (10.0, 1.7, 1.35)


def test_smoky_passage_yields_decision_only_while_a_door_is_passable():
    walls = [((6, south, 0), (6.2, north, 3)) for south, north in [(0, 1), (2.4, 5.6), (7, 8)]]
    scenario = make_scenario((12, 8, 3), *walls)
    grid = build_true_grid(scenario)
    grid.flags[(abs(get_cell_centres(grid)[..., 0] - 6.1) < 1) & (grid.flags == FREE)] = SMOKE
    navigator, evaluator = (
        make_navigator(scenario, grid, POSITION),
        PassageEvaluator(RegionNamer(scenario.brief), OperatorAccuracyModel()),
    )
    planner_state, destination = (
        make_planner_state(navigator, POSITION),
        navigator.roadmap.get_node(grid.get_indices(DESTINATION)),
    )

    decision = evaluator.evaluate_passage(planner_state, destination, 1.0, ())
    assert np.isfinite(decision.values).all()
    assert "east through the smoke" in decision.propositions[0].text
    navigator.refresh_roadmap(planner_state.position, [Box((6, south, 0), (6.2, south + 1.4, 0)) for south in (1, 5.6)])
    assert evaluator.evaluate_passage(planner_state, destination, 1.0, ()) is None
