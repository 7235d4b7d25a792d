"""Text format for mazes: # wall, . floor, S start, G goal, and a digit for each unknown object."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from mint_ros.core.geometry import Array
from mint_ros.core.share import get_share_directory
from mint_ros.errors import InputError

Cell = tuple[int, int]  # row from the top, column from the left
DIGITS = "0123456789"
MAX_SIDE = 100
MAX_BYTES = 100_000


@dataclass(frozen=True)
class Layout:
    """A validated maze enclosed by an outer wall. Create one with `read_layout` or `parse_layout`."""

    rows: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join(self.rows) + "\n"

    @functools.cached_property
    def symbols(self) -> Array:
        """The (height, width) characters."""
        return np.array([list(row) for row in self.rows])

    @functools.cached_property
    def digits(self) -> str:
        """The objects' digits. Objects are in this order everywhere."""
        return "".join(digit for digit in DIGITS if digit in str(self))

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """The objects' names in queries."""
        return tuple(f"object {digit}" for digit in self.digits)

    @functools.cached_property
    def objects(self) -> tuple[Cell, ...]:
        """The objects' cells."""
        return tuple(self._find_symbol(digit) for digit in self.digits)

    @functools.cached_property
    def start(self) -> Cell:
        """The agent's initial cell."""
        return self._find_symbol("S")

    @functools.cached_property
    def goal(self) -> Cell:
        """The terminal cell."""
        return self._find_symbol("G")

    @property
    def targets(self) -> tuple[Cell, ...]:
        """The cells at which a segment can end: the objects, then the goal."""
        return (*self.objects, self.goal)

    def is_goal_reachable(self, *, through_objects: bool = True) -> bool:
        """Return whether a path exists from the start to the goal."""
        regions = ndimage.label(np.isin(self.symbols, list(".SG" + DIGITS * through_objects)))[0]
        return bool(regions[self.start] == regions[self.goal])

    def _find_symbol(self, symbol: str) -> Cell:
        return divmod("".join(self.rows).index(symbol), len(self.rows[0]))


def list_builtin_layouts() -> dict[str, Path]:
    """Return the paths of the layouts installed with the package, by name."""
    return {path.stem: path for path in sorted((get_share_directory() / "config" / "layouts").glob("*.txt"))}


def read_layout(path: Path | str) -> Layout:
    """Read a layout from a file path, or a built-in layout by its name, such as "three"."""
    path = Path(path) if Path(path).is_file() else list_builtin_layouts().get(str(path), Path(path))
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}; give a layout file, or {', '.join(list_builtin_layouts())}"
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save the layout as plain text in UTF-8") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES // 1000} kB; check that this is the right file")
    return parse_layout(text, str(path))


def parse_layout(text: str, source: str = "layout") -> Layout:
    """Parse and validate `text`. Blank lines and whitespace around a row are ignored; a missing outer wall is added."""
    lines = {line_number: line.strip() for line_number, line in enumerate(text.splitlines(), 1) if line.strip()}
    if not lines:
        raise InputError(f"{source}: is empty; draw the maze with # wall, . floor, S start, G goal and digits")
    rows = list(lines.values())
    if max(len(rows), *map(len, rows)) > MAX_SIDE:
        raise InputError(f"{source}: is over {MAX_SIDE} cells wide or high; draw a smaller maze")
    seen_symbols: set[str] = set()
    for line_number, row in lines.items():
        for column, symbol in enumerate(row, 1):
            location = f"{source}: line {line_number}, column {column}"
            if symbol not in "#.SG" + DIGITS:
                raise InputError(
                    f"{location}: {symbol!r} is not a valid symbol; use # wall, . floor, S start, G goal or a digit"
                )
            if symbol in seen_symbols and symbol not in "#.":
                raise InputError(f"{location}: a second {symbol}; keep one, and give each object its own digit")
            seen_symbols.add(symbol)
        if len(row) != len(rows[0]):
            raise InputError(
                f"{source}: line {line_number}: has {len(row)} cells and the first row {len(rows[0])}; make them equal"
            )
    for symbol, name in (("S", "start"), ("G", "goal")):
        if symbol not in seen_symbols:
            raise InputError(f"{source}: has no {name}; mark one cell with {symbol}")
    if set(rows[0] + rows[-1] + "".join(row[0] + row[-1] for row in rows)) != {"#"}:
        wall = "#" * len(rows[0])
        rows = [f"#{row}#" for row in (wall, *rows, wall)]
    layout = Layout(tuple(rows))
    if not layout.is_goal_reachable():
        raise InputError(f"{source}: walls cut the goal G off from the start S; add a path between them")
    return layout
