"""Rules, their grammar, and the vocabulary that they are checked against. A rule is data and is never run as code."""

import difflib
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import pyparsing as pp

MAX_CHARACTERS = 400
MAX_LITERALS = 8
MAX_VARIABLES = 2
MAX_WEIGHT = 1e9


class RuleError(ValueError):
    """The text is not a valid rule in this vocabulary. The message gives the cause."""


class Literal(NamedTuple):
    """An atom or its negation, such as `not near(enemy)`. A term that starts with a capital is a variable."""

    predicate: str
    terms: tuple[str, ...] = ()
    negated: bool = False

    @property
    def atom(self) -> str:
        """The literal's text without its negation."""
        return f"{self.predicate}({', '.join(self.terms)})" if self.terms else self.predicate

    def __str__(self) -> str:
        return "not " * self.negated + self.atom


Body = tuple[Literal, ...]


class Rule(NamedTuple):
    """Adds `weight` to the score of `action` in the states where `body` holds."""

    action: str
    body: Body
    weight: float = 1.0

    def __str__(self) -> str:
        return f"{self.action} :- {format_body(self.body)}." if self.body else f"{self.action}."


class Predicate(NamedTuple):
    """A predicate's meaning, with X for its argument, and its valid arguments (empty for a nullary predicate)."""

    meaning: str
    objects: tuple[str, ...] = ()


@dataclass(frozen=True)
class Vocabulary:
    """The actions, predicates and objects that the rules of one domain may use."""

    domain: str
    description: str
    actions: tuple[str, ...]
    predicates: Mapping[str, Predicate] = field(hash=False)

    @cached_property
    def literals(self) -> tuple[Literal, ...]:
        """Every ground atom, in the order of a state's columns."""
        return tuple(
            Literal(name, (object_name,) if object_name else ())
            for name, predicate in self.predicates.items()
            for object_name in predicate.objects or ("",)
        )

    @cached_property
    def atoms(self) -> tuple[str, ...]:
        """The text of each of `literals`."""
        return tuple(map(str, self.literals))

    @cached_property
    def objects(self) -> tuple[str, ...]:
        """The objects that a variable ranges over."""
        return tuple(
            dict.fromkeys(object_name for predicate in self.predicates.values() for object_name in predicate.objects)
        )

    def get_true_atoms(self, state: Iterable[bool]) -> list[str]:
        """Return the names of the atoms that are true in `state`."""
        return list(compress(self.atoms, state))


def format_body(body: Body) -> str:
    """Format `body` in the rule syntax."""
    return ", ".join(map(str, body))


def get_variables(body: Body) -> list[str]:
    """Return the variables of `body`, in order of appearance."""
    return list(dict.fromkeys(term for literal in body for term in literal.terms if term[0].isupper()))


_NAME = pp.Word(pp.alphas, pp.alphanums + "_").set_name("a name")
_TERMS = pp.Group(pp.Opt(pp.Suppress("(") - pp.DelimitedList(_NAME) - pp.Suppress(")")))
_LITERAL = (pp.Opt(pp.Keyword("not"), "") + _NAME + _TERMS).set_name("a predicate")
_LITERAL.set_parse_action(lambda parts: [Literal(parts[1], tuple(parts[2]), bool(parts[0]))])
_BODY = _LITERAL + (pp.Suppress(",") - _LITERAL)[...]
_WEIGHT = pp.Opt(pp.common.fnumber + pp.Opt(pp.Suppress(":")), 1.0)
_END = pp.Opt(pp.Suppress(".")) + pp.StringEnd().set_name("':-' after the action, or ',' between conditions")
# As in NUDGE, the action may have arguments, which are ignored.
_RULE = _WEIGHT + _NAME + pp.Suppress(_TERMS) + pp.Opt(pp.Suppress(":-") - _BODY) + _END
_CONDITIONS = _BODY + pp.StringEnd().set_name("',' between conditions")


def parse_rule(text: str, vocabulary: Vocabulary) -> Rule:
    """Parse a rule such as `0.9 jump :- near(enemy), on_ground.`; weight and full stop are optional.

    Raises RuleError.
    """
    weight, action, *body = _parse_text(_RULE, text)
    _check_known_name("action", action, vocabulary.actions)
    if not 0 <= weight <= MAX_WEIGHT:
        raise RuleError(f"the weight is {weight:g}; give 0 to {MAX_WEIGHT:g}")
    return Rule(action, _validate_body(tuple(body), vocabulary), weight)


def parse_body(text: str, vocabulary: Vocabulary) -> Body:
    """Parse a conjunction such as `have(key), not visible(door)`. Raises RuleError."""
    return _validate_body(tuple(_parse_text(_CONDITIONS, text)), vocabulary)


def _parse_text(grammar: pp.ParserElement, text: str) -> list:
    if len(text) > MAX_CHARACTERS:
        raise RuleError(f"is over {MAX_CHARACTERS} characters; shorten it")
    text = " ".join(text.split())
    try:
        return list(grammar.parse_string(text))
    except pp.ParseBaseException as error:
        remaining_text = reprlib.repr(text[error.loc :]) if text[error.loc :] else "the end"
        raise RuleError(f"{error.msg.replace('Expected', 'expected')}, but found {remaining_text}") from None


def _validate_body(body: Body, vocabulary: Vocabulary) -> Body:
    if len(body) > MAX_LITERALS or len(get_variables(body)) > MAX_VARIABLES:
        raise RuleError(f"has over {MAX_LITERALS} conditions or {MAX_VARIABLES} variables; split it")
    for name, terms, _ in body:
        _check_known_name("predicate", name, vocabulary.predicates)
        objects = vocabulary.predicates[name].objects
        if len(terms) != bool(objects):
            raise RuleError(f"{name} takes " + (f"one object, as in {name}({objects[0]})" if objects else "no object"))
        # `Enemy` is a typo for `enemy`, and would match every object as a variable.
        if terms and (terms[0][0].islower() or terms[0].lower() in vocabulary.objects):
            _check_known_name(f"object of {name}", terms[0], objects)
    return body


def _check_known_name(category: str, name: str, known_names: Iterable[str]) -> None:
    if name not in known_names:
        close_matches = difflib.get_close_matches(name.lower(), list(known_names), n=1)
        remedy = f"did you mean {close_matches[0]}?" if close_matches else f"use one of {', '.join(known_names)}"
        raise RuleError(f"{reprlib.repr(name)} is no {category}; {remedy}")
