"""A detector that queries a vision-language model on an OpenAI-compatible server, as in the MINT paper."""

import logging
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, Field, model_validator

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.llm.client import LlmClient, LlmError
from mint_ros.perception.detectors import Detector
from mint_ros.settings import Settings

log = logging.getLogger(__name__)

TASK = (
    "The picture is from a rescue drone inside a building. List everything in it that matches one of `looking_for`, "
    "even if it is partly hidden or in smoke. Empty clothes, pictures and machines do not count. Give each one's box "
    "in thousandths of the picture's width and height, from its top left corner, and the chance that it is a person."
)
MAX_BOXES = 6
MAX_PROBABILITY = 0.97  # models are overconfident, and often return 1.0

Thousandths = Annotated[int, Field(ge=0, le=1000)]


class Found(BaseModel):
    """One person in the picture."""

    left: Thousandths
    top: Thousandths
    right: Thousandths
    bottom: Thousandths
    chance: float = Field(ge=0, le=1)

    @model_validator(mode="after")
    def _validate_box(self) -> "Found":
        if self.left >= self.right or self.top >= self.bottom:
            raise ValueError("left must be less than right, and top less than bottom")
        return self


class Findings(BaseModel):
    """The model's whole reply."""

    people: list[Found] = Field(max_length=MAX_BOXES)


class VlmDetector(Detector):
    """`vlm`: images are sent only to the server that the settings specify."""

    camera = "colour"
    range_m = 4.0
    uses_thermal_segmentation = True

    def __init__(self, settings: Settings) -> None:
        if not settings.llm_model:
            raise InputError("detector: vlm needs a vision model. Name it with llm_model, and its server with llm_url")
        self._client = LlmClient(settings)
        self._labels = settings.detector_labels
        self._suppress_warning = False

    def detect(self, image: Array, width: int) -> tuple[Array, Array] | None:
        """Return (n, 4) boxes as image fractions and (n,) probabilities, highest first; None if the request failed."""
        resized_image = cv2.resize(image, (width, max(1, round(width * image.shape[0] / image.shape[1]))))
        try:
            reply = self._client.ask(
                TASK, {"looking_for": self._labels}, Findings, images=[resized_image], temperature=0.0
            )
        except LlmError as error:
            if not self._suppress_warning:
                log.warning("The vision model is not answering, so colour is not being searched: %s", error)
            self._suppress_warning = True
            return None
        self._suppress_warning = False
        detections = sorted(reply.people, key=lambda detection: -detection.chance)
        boxes = (
            np.reshape(
                [(detection.left, detection.top, detection.right, detection.bottom) for detection in detections],
                (-1, 4),
            )
            / 1000
        )
        return boxes, np.clip([detection.chance for detection in detections], 1 - MAX_PROBABILITY, MAX_PROBABILITY)

    def close(self) -> None:
        """Cancel any request in progress."""
        self._suppress_warning = True  # a cancelled request is not a failure
        self._client.close()
