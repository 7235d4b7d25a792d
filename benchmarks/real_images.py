"""Score the detectors of `mint-ros detect` on labelled image sets.

    real_images.py DIR... [--thermal] [--split all|development|held-out]

Each DIR has a labels.json: {"images": [{"file": ..., ...}]}. An image may have `fire` (true or false), `people` (boxes
in pixels) with `range_m` (one for each box), `people_count`, `posture` and `sequence`.

A person counts as found if a detection overlaps their box by MIN_IOU, each detection matching one person at most. In an
image with only `people_count`, the detections are counted. Any other detection is false.
"""

import argparse
import json
import time
import zlib
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from mint_ros.perception.image_file_detector import ImageDetections, ImageFileDetector, ScoredBox
from mint_ros.perception.neural_detection import compute_iou
from mint_ros.perception.people import THERMAL_RANGE_M
from mint_ros.settings import Settings

MIN_IOU = 0.3


def get_split(label: dict[str, Any]) -> str:
    """Return the split of an image. Frames of one sequence are alike, so they share a split."""
    return "held-out" if zlib.crc32(label.get("sequence", label["file"]).encode()) % 2 else "development"


def match_people(detections: list[ScoredBox], boxes: list[Any]) -> set[int]:
    """Return the indices of the `boxes` that are matched, greedily in the order of `detections`."""
    matched_indices: set[int] = set()
    for detection in detections:
        ious = {
            index: compute_iou(detection.box, box) for index, box in enumerate(boxes) if index not in matched_indices
        }
        if ious and max(ious.values()) >= MIN_IOU:
            matched_indices.add(max(ious, key=ious.__getitem__))
    return matched_indices


def score_image(label: dict[str, Any], detections: ImageDetections) -> dict[str, tuple[int, int]]:
    """Return the numerator and denominator that one image adds to each metric."""
    scores = {}
    if "fire" in label:
        scores["fires found" if label["fire"] else "images with a false fire"] = (int(bool(detections.fires)), 1)
    people_metric = f"{label.get('posture', '')} people found".strip()
    if "people" in label:
        matched_indices = match_people(detections.people, label["people"])
        indices = set(range(len(label["people"])))
        if "range_m" in label:
            indices = {index for index in indices if (label["range_m"][index] or float("inf")) <= THERMAL_RANGE_M}
            people_metric += f" within {THERMAL_RANGE_M:g} m"
        scores[people_metric] = (len(matched_indices & indices), len(indices))
        matched_count = len(matched_indices)
    elif "people_count" in label:
        matched_count = min(len(detections.people), label["people_count"])
        scores[people_metric] = (matched_count, label["people_count"])
    else:
        return scores
    return scores | {
        "person detections that are false": (len(detections.people) - matched_count, len(detections.people))
    }


def score_set(detector: ImageFileDetector, directory: Path, split: str) -> None:
    labels = json.loads((directory / "labels.json").read_text(encoding="utf-8"))["images"]
    labels = [label for label in labels if split in ("all", get_split(label))]
    numerators, denominators, start_s = Counter[str](), Counter[str](), time.process_time()
    for label in labels:
        _, detections = detector.detect_file(directory / label["file"])
        for metric, (numerator, denominator) in score_image(label, detections).items():
            numerators[metric] += numerator
            denominators[metric] += denominator
    print(f"{directory.name}: {len(labels)} images, {time.process_time() - start_s:.0f} s of CPU")
    for metric, total in sorted((+denominators).items()):
        print(f"  {metric}: {numerators[metric]} of {total} ({numerators[metric] / total:.0%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directories", nargs="+", type=Path, metavar="DIR")
    parser.add_argument("--thermal", action="store_true")
    parser.add_argument("--split", choices=("all", "development", "held-out"), default="all")
    arguments = parser.parse_args()
    with closing(ImageFileDetector(Settings(), is_thermal=arguments.thermal)) as detector:
        for directory in arguments.directories:
            score_set(detector, directory, arguments.split)


if __name__ == "__main__":
    main()
