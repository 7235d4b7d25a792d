"""The playbook data model and its text file format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mint_ros.errors import InputError
from mint_ros.playbook.rules import Body, Rule, RuleError, Vocabulary, format_body, parse_body, parse_rule

FORMAT = 1
MAX_CHARACTERS = 200_000
MAX_LINES = 2000
MAX_STAGES = 50


@dataclass(frozen=True)
class Stage:
    """The rules that apply until the landmark `until` is reached; indefinitely if `until` is empty."""

    until: Body
    rules: tuple[Rule, ...] = ()
    note: str = ""  # written as a comment


@dataclass(frozen=True)
class Playbook:
    """The active stage is the first whose landmark has not been reached, or the last if all have been."""

    vocabulary: Vocabulary
    stages: tuple[Stage, ...]

    def replace_rules(self, index: int, rules: Sequence[Rule]) -> "Playbook":
        """Return a copy with the rules of the stage at `index` replaced by `rules`."""
        updated_stage = replace(self.stages[index], rules=tuple(rules))
        return replace(self, stages=(*self.stages[:index], updated_stage, *self.stages[index + 1 :]))

    def __str__(self) -> str:
        lines = [f"format: {FORMAT}", f"domain: {self.vocabulary.domain}"]
        for stage in self.stages:
            lines += ["", *(f"# {line}" for line in stage.note.splitlines())]
            lines.append(f"until {format_body(stage.until)}:" if stage.until else "always:")
            lines += [f"  {rule.weight:<8.3g} {rule}" for rule in stage.rules]
        return "\n".join(lines) + "\n"

    def write(self, path: Path) -> None:
        """Write the playbook to a new file at `path`."""
        with path.open("x", encoding="utf-8") as file:
            file.write(str(self))


def read_playbook(path: Path, vocabulary: Vocabulary) -> Playbook:
    """Read and validate the playbook at `path`. Raises InputError with the line number and the cause."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the path of a playbook") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save the playbook as plain text in UTF-8") from None
    return parse_playbook(text, vocabulary, str(path))


def parse_playbook(text: str, vocabulary: Vocabulary, source: str = "playbook") -> Playbook:
    """Parse and validate `text`, as `read_playbook` does. Indentation and blank lines are ignored."""
    if len(text) > MAX_CHARACTERS or text.count("\n") > MAX_LINES:
        raise InputError(f"{source}: is over {MAX_LINES} lines or {MAX_CHARACTERS} characters; is it the right file?")
    expected_header = [("format", str(FORMAT)), ("domain", vocabulary.domain)]
    stages: list[tuple[Body, list[Rule]]] = []
    for line_number, line in _iterate_lines(text):
        try:
            if expected_header:
                _check_header_line(line, *expected_header.pop(0))
            elif stage_match := re.fullmatch(r"(?i:until) (.*?) ?:?|(?i:always) ?:?", line):
                if len(stages) == MAX_STAGES or (stages and not stages[-1][0]):
                    raise RuleError(f"no stage can follow `always:`, or the {MAX_STAGES}th; move or remove it")
                stages.append((() if stage_match[1] is None else parse_body(stage_match[1], vocabulary), []))
            elif not stages:
                raise RuleError("a rule needs a stage; put `until CONDITION:` or `always:` above it")
            else:
                stages[-1][1].append(parse_rule(line, vocabulary))
        except RuleError as error:
            raise InputError(f"{source}: line {line_number}: {error}") from None
    if not any(rules for _, rules in stages):
        raise InputError(f"{source}: has no rules; see docs/playbooks.md for the form")
    return Playbook(vocabulary, tuple(Stage(until, tuple(rules)) for until, rules in stages))


def _iterate_lines(text: str) -> Iterator[tuple[int, str]]:
    for line_number, line in enumerate(text.split("\n"), 1):
        if line := " ".join(line.partition("#")[0].split()):
            yield line_number, line


def _check_header_line(line: str, key: str, expected_value: str) -> None:
    actual_key, _, value = (part.strip().lower() for part in line.partition(":"))
    if actual_key != key:
        raise RuleError(f"expected `{key}: {expected_value}`; add that line")
    if value != expected_value:
        remedy = "upgrade mint_ros" if key == "format" else f"give a playbook for {expected_value}"
        raise RuleError(f"{key} is {value[:40]!r}, not {expected_value}; {remedy}")
