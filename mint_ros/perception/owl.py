"""The open-vocabulary detector: OWL-ViT or OWLv2, through transformers. Importing this loads torch."""

import math

import cv2
import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from scipy.special import expit
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor
from transformers.utils import is_torch_available, logging

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.perception.detectors import MAX_BOX_COUNT
from mint_ros.perception.model_io import convert_centres_to_corners, resize_image, suppress_duplicates

# The constants below were chosen on the development split of `benchmarks/real_images.py`.
# A piecewise linear map from the model's score to the probability of a person.
SCORES, PROBABILITIES = (0.03, 0.1, 0.2, 0.35), (0.05, 0.3, 0.75, 0.97)
MIN_SCORE = 0.02
WIDE_BOX_LOGIT_OFFSET = 0.4  # the model scores lying people, whose boxes are wider than tall, lower than upright ones
# A person's logit is reduced by the amount by which it fails to exceed each of these labels' by CLUTTER_MARGIN.
CLUTTER_LABELS = (
    *("a chair", "an office chair", "a table", "furniture"),
    *("a bag", "a backpack", "a shoe", "a box"),
)
CLUTTER_MARGIN = 0.5

FIRE_LABELS = ("a photo of a fire", "a photo of flames", "a fire")  # their logits are averaged
LOOK_ALIKE_LABELS = (
    *("a lamp", "a light", "a ceiling light", "a street light", "a photo of a light", "a screen", "a reflection"),
    *("the sun", "a sunset", "a photo of a sunset", "a window", "smoke", "clouds"),
    *("a safety vest", "a person", "a flower", "autumn leaves", "a sign", "an orange object"),
)
# The fire logit is reduced by this weight, times the amount by which the best look-alike's exceeds this logit.
LOOK_ALIKE_WEIGHT, MIN_LOOK_ALIKE_LOGIT = 0.6, -5.0
# Piecewise linear maps to the probability of a fire: from the reduced logit, and from the original one. The second
# cannot add a fire, but keeps one that also resembles a look-alike.
FIRE_LOGITS, FIRE_PROBABILITIES = (-5.3, -4.45, -3.0), (0.0, 0.5, 0.97)
SUPPORT_LOGITS, SUPPORT_PROBABILITIES = (-4.6, -3.7), (0.0, 0.45)

MAX_DARK_LEVEL, BRIGHTENED_MEAN_LEVEL = 128, 110  # 8-bit: an image with 99% of its values under the first is brightened
MIN_GAMMA = 0.3


class OwlDetector:
    """Scores boxes of an image against text labels."""

    def __init__(self, name: str, labels: tuple[str, ...]) -> None:
        if not is_torch_available():  # pip keeps a vendor's torch even if transformers does not support it
            raise InputError(
                f"detector: this transformers needs a newer torch than {torch.__version__}. "
                "Install one, or fly with --detector thermal"
            )
        logging.disable_progress_bar()
        torch.set_num_threads(1)  # flight needs the other cores
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        # bfloat16 is three times as fast on a processor that has it, and far slower on one that does not.
        has_bfloat16 = self._device == "cpu" and get_host_cpu_features().get("avx512bf16", False)
        self._dtype = torch.bfloat16 if has_bfloat16 else torch.float32
        remedy = "set it to the hub name or directory of an OWL-ViT or OWLv2 model, or fly with --detector thermal"
        try:
            processor = AutoProcessor.from_pretrained(name)
            model = AutoModelForZeroShotObjectDetection.from_pretrained(name).eval()
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"detector_model: cannot load '{name}' ({cause}); check the network, {remedy}") from error
        if model.config.model_type not in ("owlvit", "owlv2"):
            raise InputError(f"detector_model: '{name}' is a {model.config.model_type} model; {remedy}")

        self._patch_size = model.config.vision_config.patch_size
        self._mean = np.float32(processor.image_processor.image_mean) * 255
        self._std = np.float32(processor.image_processor.image_std) * 255
        self._label_counts = [len(group) for group in (labels, CLUTTER_LABELS, FIRE_LABELS)]
        all_labels = [*labels, *CLUTTER_LABELS, *FIRE_LABELS, *LOOK_ALIKE_LABELS]
        text = processor.tokenizer(all_labels, padding="max_length", truncation=True, return_tensors="pt")
        with torch.inference_mode():
            blank = torch.zeros(1, 3, self._patch_size, self._patch_size)
            queries = model(text.input_ids, blank, text.attention_mask, interpolate_pos_encoding=True).text_embeds
        self._queries = queries.to(self._device, self._dtype)
        self._model = model.to(self._device, self._dtype)
        self._last_inference: tuple[Array, tuple[Array, list[Array]]] | None = None  # its input and output

    def detect(self, image: Array, width: int) -> tuple[Array, Array]:
        """Detect people in an (h, w, 3) RGB image, resized to about `width` pixels across.

        Returns (n, 4) boxes (left, top, right, bottom, as fractions of the image) and (n,) probabilities, highest
        first.
        """
        boxes, (person_logits, clutter_logits, _, _) = self._run_model(image, width)
        logits = person_logits.max(axis=1)
        logits -= np.maximum(clutter_logits.max(axis=1) + CLUTTER_MARGIN - logits, 0)
        widths_px, heights_px = ((boxes[:, 2:] - boxes[:, :2]) * image.shape[1::-1]).T
        scores = expit(logits + WIDE_BOX_LOGIT_OFFSET * (widths_px > heights_px))
        indices = suppress_duplicates(boxes, scores, MIN_SCORE)
        return boxes[indices], np.interp(scores[indices], SCORES, PROBABILITIES)

    def detect_fires(self, image: Array, width: int) -> tuple[Array, Array]:
        """Detect flames, in the format of `detect`. After `detect` on the same input, the model does not run again."""
        boxes, (_, _, fire_logits, look_alike_logits) = self._run_model(image, width)
        logits = fire_logits.mean(axis=1)
        penalties = LOOK_ALIKE_WEIGHT * np.maximum(look_alike_logits.max(axis=1) - MIN_LOOK_ALIKE_LOGIT, 0)
        probabilities = np.maximum(
            np.interp(logits - penalties, FIRE_LOGITS, FIRE_PROBABILITIES),
            np.interp(logits, SUPPORT_LOGITS, SUPPORT_PROBABILITIES),
        )
        indices = np.argsort(-probabilities, kind="stable")[:MAX_BOX_COUNT]
        indices = indices[probabilities[indices] > 0]
        return boxes[indices], probabilities[indices]

    def close(self) -> None:
        """Do nothing: there are no resources to release."""

    def _run_model(self, image: Array, width: int) -> tuple[Array, list[Array]]:
        """Return (n, 4) boxes as image fractions, and (n, k) logits for people, clutter, fire and look-alikes."""
        patch_columns, patch_rows = (
            max(round(width * side / image.shape[1] / self._patch_size), 1) for side in image.shape[1::-1]
        )
        resized = resize_image(image, patch_columns * self._patch_size, patch_rows * self._patch_size)
        if self._last_inference is not None and np.array_equal(self._last_inference[0], resized):
            return self._last_inference[1]
        pixels = torch.from_numpy((_brighten_dark_image(resized) - self._mean) / self._std).permute(2, 0, 1)[None]
        with torch.inference_mode():
            grid = self._model.image_embedder(pixels.to(self._device, self._dtype), interpolate_pos_encoding=True)[0]
            features = grid.flatten(1, 2)
            logits = self._model.class_predictor(features, self._queries)[0][0].float().cpu().numpy()
            boxes = self._model.box_predictor(features, grid, interpolate_pos_encoding=True)[0].float().cpu().numpy()
        output = convert_centres_to_corners(boxes), np.split(logits, np.cumsum(self._label_counts), axis=1)
        self._last_inference = resized, output
        return output


def _brighten_dark_image(image: Array) -> Array:
    """Return the (h, w, 3) uint8 `image`, with gamma correction if it is underexposed."""
    sample = image[::4, ::4]
    if np.quantile(sample.max(axis=2), 0.99) >= MAX_DARK_LEVEL:
        return image
    gamma = math.log(BRIGHTENED_MEAN_LEVEL / 255) / math.log(max(sample.mean(), 1) / 255)
    return cv2.LUT(image, (np.linspace(0, 1, 256) ** np.clip(gamma, MIN_GAMMA, 1) * 255).astype(np.uint8))
