"""Generate rule templates for a subtask with an LLM, and refine them from a state in which they failed."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field

from mint_ros.errors import InputError
from mint_ros.llm.client import BadReply, LlmClient, LlmUnavailable
from mint_ros.playbook.rules import Body, Rule, RuleError, Vocabulary, format_body, parse_rule

log = logging.getLogger(__name__)

GENERATE_PROMPT = """\
Write logic rules that let a game's player reach the subtask. Use only its actions, predicates and objects.
A rule is: action :- predicate(object), predicate(object).
In a diving game, for the subtask have(pearl): {"rules": ["dive :- deeper(pearl).", "rise :- shallower(pearl)."]}
In a road game, for the subtask at(home): {"rules": ["drive :- ahead(home).", "brake :- ahead(child), moving."]}"""
GENERALISE_PROMPT = """These rules failed in the failed state. Write more general ones, by removing conditions.
For example "brake :- ahead(child), moving." becomes "brake :- ahead(child)."."""
SPECIALISE_PROMPT = """These rules failed in the failed state. Write more specific ones, by adding conditions.
For example "drive :- ahead(home)." becomes "drive :- ahead(home), not ahead(child)."."""


class _Rules(BaseModel):
    rules: list[Annotated[str, Field(max_length=100)]] = Field(min_length=1, max_length=6)


@dataclass
class GenerationStats:
    """Counts of LLM requests and of the rules that they produced."""

    request_count: int = 0
    invalid_reply_count: int = 0  # truncated, refused or not matching the schema
    generated_rule_count: int = 0
    valid_rule_count: int = 0

    def record_invalid_reply(self) -> None:
        self.request_count += 1
        self.invalid_reply_count += 1

    def record_reply(self, generated_rule_count: int, valid_rule_count: int) -> None:
        self.request_count += 1
        self.generated_rule_count += generated_rule_count
        self.valid_rule_count += valid_rule_count

    def __str__(self) -> str:
        return (
            f"{self.valid_rule_count} of {self.generated_rule_count} rules valid, in "
            f"{self.request_count} replies ({self.invalid_reply_count} unusable)"
        )


class LlmRuleGenerator:
    """Returns only rules that are valid in the grammar and the vocabulary."""

    def __init__(self, client: LlmClient, vocabulary: Vocabulary) -> None:
        self.stats = GenerationStats()
        self._client, self._vocabulary = client, vocabulary

    def generate_rules(self, landmark: Body) -> list[Rule]:
        """Generate the paper's few-shot base rules for `landmark`."""
        return self._request_rules(GENERATE_PROMPT, landmark, {})

    def refine_rules(self, landmark: Body, rules: Sequence[Rule], failed_state: Sequence[str]) -> list[Rule]:
        """Return `rules`, followed by the LLM's generalisations and specialisations of them."""
        failure_context = {"rules": [str(rule) for rule in rules], "failed_state": failed_state}
        refined_rules = [
            rule
            for task in (GENERALISE_PROMPT, SPECIALISE_PROMPT)
            for rule in self._request_rules(f"{GENERATE_PROMPT}\n{task}", landmark, failure_context)
        ]
        return list(dict.fromkeys([*rules, *refined_rules]))

    def _request_rules(self, task: str, landmark: Body, failure_context: dict[str, Any]) -> list[Rule]:
        vocabulary, rules = self._vocabulary, []
        game_description = {
            "game": vocabulary.description,
            "actions": vocabulary.actions,
            "objects": vocabulary.objects,
            "predicates": {
                name + "(X)" * bool(predicate.objects): predicate.meaning
                for name, predicate in vocabulary.predicates.items()
            },
        }
        try:
            rule_texts = self._client.ask(
                task, game_description | {"subtask": format_body(landmark)} | failure_context, _Rules, attempts=1
            ).rules
        except BadReply:
            self.stats.record_invalid_reply()
            return []
        except LlmUnavailable as error:
            raise InputError(f"llm_url: {error} Check the server and the model's name") from None
        for text in rule_texts:
            try:
                rules.append(parse_rule(text, vocabulary)._replace(weight=1.0))
                log.info("Accepted %r", text)
            except RuleError as error:
                log.info("Rejected %r: %s", text, error)
        self.stats.record_reply(len(rule_texts), len(rules))
        return list(dict.fromkeys(rules))
