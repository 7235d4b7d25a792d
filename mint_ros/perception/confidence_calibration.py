"""Map a track's raw confidence to the probability that it is a person, by Platt scaling."""

import math
from dataclasses import dataclass

from mint_ros.perception.track_candidate import REJECTION_THRESHOLD

MAX_CONFIDENCE = 0.99


@dataclass(frozen=True)
class Calibration:
    """The slope and offset of a line in log odds, without and with the thermal segmentation."""

    model_only: tuple[float, float] = (1.0, 0.0)
    with_thermal: tuple[float, float] = (1.0, 0.0)

    def calibrate_confidence(self, confidence: float, *, has_thermal: bool) -> float:
        """Return the probability for a raw `confidence`. `has_thermal` is whether the thermal segmentation runs."""
        if confidence < REJECTION_THRESHOLD:
            return confidence  # a rejection, for example of a duplicate, and not a probability
        slope, offset = self.with_thermal if has_thermal else self.model_only
        confidence = min(confidence, MAX_CONFIDENCE)
        probability = 1 / (1 + math.exp(-slope * math.log(confidence / (1 - confidence)) - offset))
        return min(max(probability, REJECTION_THRESHOLD), MAX_CONFIDENCE)
