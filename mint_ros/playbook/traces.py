"""Runs as sequences of states, each state a set of atoms, and the JSON Lines files that hold them."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, StrictBool, StringConstraints, ValidationError
from scipy import sparse

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError

MAX_LINE_CHARACTERS = 64_000_000
EXAMPLE_RUN = '{"success": true, "states": [["at(start)"], ["have(key)"]]}'


class Run(BaseModel):
    """One line of a file. Other keys are the user's own."""

    format: Literal[1] = 1
    success: StrictBool
    states: list[list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]]] = Field(
        min_length=1
    )


@dataclass(frozen=True)
class Traces:
    """A set of runs, concatenated into one sparse state matrix."""

    atoms: tuple[str, ...]
    states: sparse.csr_array  # (states, atoms) int8, 1 where the atom holds
    starts: Array  # (runs + 1,) the row of each run's first state, then the number of rows
    success: Array  # (runs,) bool

    @classmethod
    def from_runs(cls, runs: Iterable[Run]) -> "Traces":
        """Build the matrix from a stream of runs, holding only one parsed run in memory at a time."""
        atom_indices: dict[str, int] = defaultdict(count().__next__)
        columns, sizes, lengths, success = array("i"), array("i", [0]), [0], []
        for run in runs:
            columns.extend(map(atom_indices.__getitem__, chain.from_iterable(run.states)))
            sizes.extend(map(len, run.states))
            lengths.append(len(run.states))
            success.append(run.success)
        csr_components = np.ones(len(columns), bool), np.array(columns), np.cumsum(sizes)
        states = sparse.csr_array(csr_components, shape=(len(sizes) - 1, len(atom_indices)))
        states.sum_duplicates()
        return cls(tuple(atom_indices), states.astype(np.int8), np.cumsum(lengths), np.array(success, bool))

    @classmethod
    def from_arrays(cls, atoms: Sequence[str], runs: Sequence[Array], success: Sequence[bool] | Array) -> "Traces":
        """Build the matrix from a (states, atoms) bool array for each run."""
        states = sparse.csr_array(np.concatenate(runs), dtype=np.int8)
        return cls(tuple(atoms), states, np.cumsum([0, *map(len, runs)]), np.array(success, bool))

    @property
    def lengths(self) -> Array:
        """The (runs,) state count of each run."""
        return np.diff(self.starts)

    @property
    def run_indices(self) -> Array:
        """The (states,) index of the run that each state belongs to."""
        return np.arange(len(self.success)).repeat(self.lengths)

    def select_atoms(self, atoms: Sequence[str]) -> "Traces":
        """Return a copy with the columns `atoms`, in that order. An atom that is in no run is always false."""
        columns = {atom: column for column, atom in enumerate(self.atoms)}
        padded = sparse.hstack([self.states, sparse.csr_array((self.states.shape[0], 1), dtype=np.int8)], "csr")
        return replace(self, atoms=tuple(atoms), states=padded[:, [columns.get(atom, len(columns)) for atom in atoms]])

    def check_both_labels(self) -> None:
        """Raise InputError unless there is at least one success and one failure."""
        if not len(self.success):
            raise InputError(f"there are no runs. Write one a line, as in {EXAMPLE_RUN}")
        if not self.success.any():
            raise InputError(
                f"there are no successes among the {len(self.success)} runs. A landmark is what the successes have "
                "in common, so add some that succeeded"
            )
        if self.success.all():
            raise InputError(
                f"there are no failures among the {len(self.success)} runs. Without them, what success needs cannot "
                "be told from what happens anyway, so add some that failed"
            )

    def write(self, path: Path) -> None:
        """Write the runs to a new JSON Lines file at `path`."""
        names = np.array(self.atoms, object)[self.states.indices]
        states = [state.tolist() for state in np.split(names, self.states.indptr[1:-1])]
        with path.open("x", encoding="utf-8") as file:
            for success, start, end in zip(self.success.tolist(), self.starts, self.starts[1:], strict=False):
                print(json.dumps({"success": success, "states": states[start:end]}), file=file)


def read_runs(path: Path) -> Iterator[Run]:
    """Yield the runs of a JSON Lines file. Raises InputError with the line number and the cause."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line_number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path}: line {line_number}: is over {MAX_LINE_CHARACTERS} characters; shorten the run"
                    )
                if line.strip():
                    try:
                        yield Run.model_validate_json(line.strip())
                    except ValidationError as error:
                        cause = f"{_format_validation_error(error)}. Write one run a line, as in {EXAMPLE_RUN}"
                        raise InputError(f"{path}: line {line_number}: {cause}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a JSON Lines file or a run directory") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None


def _format_validation_error(error: ValidationError) -> str:
    first_error = error.errors(include_input=False)[0]
    field = "".join(f"[{part}]" if isinstance(part, int) else part for part in first_error["loc"])
    return f"{field}: {first_error['msg']}" if field else first_error["msg"].replace("line 1 ", "")
