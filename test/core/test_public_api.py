"""Every Python name that the manual has shown still exists, with its documented keyword parameters."""

import inspect
import pkgutil

import pytest

# By module: names, each followed by its documented keyword parameters in parentheses.
PUBLIC_NAMES = {
    "background": "Background.start Background.collect Background.busy Background.close",
    "component": "Component.listens Component.says Component.receive Component.step Component.close "
    "Component.period_s Component.recalls Component.recall",
    "elicit.belief": "Belief.hypotheses",
    "elicit.bounds": "Mdp(transitions,rewards,discount) return_bounds(share) regret_bound(share) mixture_bound "
    "dissimilarity pseudo_metric paper_pseudo_metric paper_return_bound",
    "elicit.choice": "Choice(priority) Context(cost,error_rate,reply_chance)",
    "elicit.claims": "Fact Claim.holds",
    "elicit.consultant": "Consultant(cost,trust) Consultant.begin Conversation.next_move Conversation.saw "
    "Conversation.end Question(claim)",
    "elicit.descriptors": "Descriptors(kind,w) Descriptors.reward Descriptors.failure Kind.PENALTY Kind.DOOR "
    "Kind.BONUS Kind.SLIP Kind.TRAP Space(shares,reward_scale) Space.index",
    "elicit.dialogue": "Dialogue(cost,timeout_s,trust) Dialogue.consider Dialogue.hear Dialogue.expire",
    "elicit.drawing": "draw sketch_query sketch_question",
    "elicit.game_decision": "GameDecision decide(moves,rungs,facts)",
    "elicit.messages": "Reply.YES Reply.NO Decision(values,weights,masks,propositions,options) "
    "Decision.expected_regret Proposition Query(why)",
    "elicit.mint": "Mint(openings,runs,depth,pairs)",
    "elicit.paper": "Paper(spread_weight,depth,questions,per_gap,boundary_stop,next_move_only)",
    "elicit.preset": "TABLE_4",
    "elicit.strategies": "load_strategy STRATEGIES AskAll Choice Context Mint Never Strategy",
    "elicit.value": "chance_of_yes gains regrets expected_regret",
    "errors": "InputError",
    "games.live": "LiveGame play_at_terminal",
    "games.pacman.evaluate": "play_games",
    "games.quests.env": "",
    "graph": "NodeSpec",
    "jobs": "run_jobs(workers,address) Finished(index,item,value,error)",
    "learn.baselines": "play_minigrid play_pacman",
    "learn.minigrid_oracle": "NeuralOracle.uncertainty",
    "learn.pacman_oracle": "PacmanOracle.uncertainty",
    "llm.client": "LlmClient.ask(images) LlmClient.close connect LlmError LlmUnavailable BadReply",
    "llm.curator": "LlmCurator",
    "llm.operator": "LlmOperator.knowing",
    "llm.player": "play_alone",
    "llm.settings": "LlmSettings(llm_model,llm_url,llm_timeout_s)",
    "llm.tally": "Tally(right,wrong,malformed,no_reply)",
    "llm.wording": "Wording(patience_s) Wording.word reword",
    "messages": "Odometry Battery Frame(depth,confidence,thermal,colour) Picture(pixels,camera) "
    "Track(confidence,inspected,walking)",
    "mission.brief": "load_brief",
    "nodes.game": "play_on_ros",
    "perception.fire": "FireMap.update",
    "perception.people": "PeopleFinder.update",
    "perception.splats.files": "load",
    "perception.splats.messages": "PoseRequest(id) PlaceRequest(id) SplatView(id)",
    "perception.splats.pictures": "place_jpeg",
    "perception.view": "View",
    "settings": "Settings",
    "sim.scenario": "load_scenario",
    "sim.sensors": "Sensors(seed) Sensors.frame Sensors.close frame_at(yaw,colour)",
    "sim.simulator": "Simulator",
}


@pytest.mark.slow
@pytest.mark.parametrize("module", PUBLIC_NAMES)
def test_documented_names_exist(module):
    assert inspect.ismodule(pkgutil.resolve_name(f"mint_ros.{module}"))
    for entry in PUBLIC_NAMES[module].split():
        name, _, keywords = entry.rstrip(")").partition("(")
        value = pkgutil.resolve_name(f"mint_ros.{module}:{name}")
        assert not keywords or set(keywords.split(",")) <= set(inspect.signature(value).parameters), entry
