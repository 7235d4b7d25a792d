"""A boolean that ignores brief changes."""


class Debouncer:
    """Takes its first sample at once, and then follows a change that has lasted for `delay_s`."""

    def __init__(self, delay_s: float) -> None:
        self.is_active = False
        self._delay_s = delay_s
        self._agreed_s = -float("inf")  # the last time at which the sample equalled `is_active`

    def update(self, now: float, sample: bool) -> None:
        """Add the `sample` at time `now` (s)."""
        if sample == self.is_active or now - self._agreed_s > self._delay_s:
            self.is_active, self._agreed_s = sample, now
