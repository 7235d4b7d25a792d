"""Precision, recall and calibration of each detector, on simulated scenes or on photographs.

    detection.py fit SCENES      prints the constants of perception/detectors.py
    detection.py test SCENES     scores the calibrated detectors on other scenes
    detection.py photos DIR      scores the colour model on DIR/people/* and DIR/none/*

A scene is 1.4 s of hovering with four objects in view, from 2 to 7 m away: people, heaters and coveralls.
"""

import math
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import minimize
from scipy.special import logit

from mint_ros.core.geometry import compute_camera_pose
from mint_ros.mission.track_classifier import CONFIRMATION_THRESHOLD, MIN_INSPECTION_CONFIDENCE
from mint_ros.perception import owl
from mint_ros.perception.detectors import load_detector_class
from mint_ros.perception.neural_detection import FULL_IMAGE_WIDTH_PX
from mint_ros.perception.people import PeopleFinder
from mint_ros.perception.track_candidate import REJECTION_THRESHOLD
from mint_ros.perception.view import View
from mint_ros.settings import Settings
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.sensors import Sensors

DETECTORS = ("thermal", "neural", "fused")
CONDITIONS = ("clear", "occluded", "smoky")
CAMERA_POSITION = np.array([2.0, 10.0, 1.4])
FRAME_COUNT, FAR_RANGE_M, MATCH_DISTANCE_M = 7, 4.0, 1.0
FIRST_SEED = {"fit": 10_000, "test": 20_000}


def generate_scenario(seed: int) -> Scenario:
    rng, condition = np.random.default_rng(seed), CONDITIONS[seed % len(CONDITIONS)]
    objects: dict[str, list] = defaultdict(list)
    positions: list[np.ndarray] = []
    while len(positions) < 4:
        bearing, distance = rng.uniform(-0.6, 0.6), rng.uniform(2.0, 6.8)
        direction = np.array([math.cos(bearing), math.sin(bearing)])
        position = CAMERA_POSITION[:2] + distance * direction
        if any(math.dist(position, other) < 2.1 for other in positions):
            continue
        positions.append(position)
        kind = rng.choice(["lying", "sitting", "standing", "heater", "coveralls"], p=[0.2, 0.15, 0.15, 0.3, 0.2])
        if kind == "heater":
            size = rng.uniform((0.3, 0.3, 0.3), (1.2, 1.2, 1.5)).tolist()
            objects["decoys"].append({"kind": "heater", "at": position.tolist(), "size": size})
        elif kind == "coveralls":
            size = [*rng.permutation([1.5, 0.5]).tolist(), 0.15]
            objects["decoys"].append({"kind": "coveralls", "at": position.tolist(), "size": size})
        else:
            person = {
                "id": str(len(positions)),
                "at": position.tolist(),
                "pose": str(kind),
                "yaw_deg": rng.uniform(0, 360),
            }
            objects["people"].append(person)
        if condition == "occluded":  # a post just in front, and a little to one side
            post = position - 0.75 * direction + rng.choice([-1, 1]) * rng.uniform(0.1, 0.4) * direction[::-1] * (1, -1)
            low, high = [*(post - 0.15).tolist(), 0.0], [*(post + 0.15).tolist(), rng.uniform(0.6, 2.0)]
            objects["solids"].append({"kind": "crate", "min": low, "max": high})
    if condition == "smoky":
        objects["smoke"].append({"min": [0, 0, 0], "max": [12, 20, 4], "density": rng.uniform(0.15, 0.6)})
    brief = {
        "format": 1,
        "name": f"s{seed}",
        "size": [12, 20, 4],
        "home": {"at": [1, 1]},
        "battery_s": 99,
        "briefing": {},
    }
    return Scenario.model_validate(brief | objects)


class CachedOwlDetector(owl.OwlDetector):
    """Caches results, so that detectors that process the same image share one inference."""

    def __init__(self) -> None:
        super().__init__(Settings().detector_model, Settings().detector_labels)
        self.cache: dict = {}

    def detect(self, image: np.ndarray, width: int) -> tuple:
        key = (hash(image.tobytes()), width)
        if key not in self.cache:
            self.cache[key] = super().detect(image, width)
        return self.cache[key]


def collect_detections(seeds: range) -> tuple[dict, dict]:
    """Return, by detector, each track's (raw confidence, is a person) and each person's (condition,
    best confidence).
    """
    model, tracks, people = CachedOwlDetector(), defaultdict(list), defaultdict(list)
    for seed in seeds:
        scenario = generate_scenario(seed)
        sensors = Sensors(scenario, seed)
        views = [
            View(
                sensors.frame(CAMERA_POSITION, 0, t=0.2 * i, colour=i % 2 == 0), compute_camera_pose(CAMERA_POSITION, 0)
            )
            for i in range(FRAME_COUNT)
        ]
        sensors.close()
        for detector in DETECTORS:
            finder = PeopleFinder(Settings(detector=detector), model)
            for view in views:
                finder.update(view)
            finder.close()
            raw_tracks = finder.raw_tracks
            match_matrix = np.reshape(
                [
                    math.dist(track.position[:2], person.at) <= MATCH_DISTANCE_M
                    for track in raw_tracks
                    for person in scenario.people
                ],
                (len(raw_tracks), len(scenario.people)),
            )
            tracks[detector] += [
                (track.confidence, row.any()) for track, row in zip(raw_tracks, match_matrix, strict=True)
            ]
            for person, column in zip(scenario.people, match_matrix.T, strict=True):
                best_confidence = max(
                    (track.confidence for track, is_match in zip(raw_tracks, column, strict=True) if is_match),
                    default=0,
                )
                is_far = math.dist(person.at, CAMERA_POSITION[:2]) > FAR_RANGE_M
                people[detector].append(("far" if is_far else CONDITIONS[seed % len(CONDITIONS)], best_confidence))
    return tracks, people


def compute_calibration_error(confidence: np.ndarray, labels: np.ndarray) -> float:
    """Return the expected calibration error of the (n,) `confidence` against the (n,) binary `labels`,
    over ten bins.
    """
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(abs(np.bincount(bins, confidence - labels)).sum() / len(labels))


def fit_calibration(tracks: dict) -> None:
    for detector, rows in tracks.items():
        raw, labels = np.transpose(
            [(logit(min(raw, 0.99)), labels) for raw, labels in rows if raw >= REJECTION_THRESHOLD]
        )

        def compute_loss(coefficients: np.ndarray, raw: np.ndarray = raw, labels: np.ndarray = labels) -> float:
            log_odds = coefficients[0] * raw + coefficients[1]
            return float(
                (np.logaddexp(0, log_odds) - labels * log_odds).sum()
                + (coefficients[0] - 1) ** 2
                + coefficients[1] ** 2
            )

        print(f'"{detector}": {tuple(minimize(compute_loss, [1.0, 0.0]).x.round(2).tolist())},  # {len(raw)} tracks')


def calibrate_confidence(confidence: float, detector: str) -> float:
    detector_class = load_detector_class(detector)
    has_thermal = detector_class.uses_thermal_segmentation
    return detector_class.calibration.calibrate_confidence(confidence, has_thermal=has_thermal)


def print_metrics(tracks: dict, people: dict) -> None:
    for detector in DETECTORS:
        raw, labels = np.transpose(tracks[detector])
        confidence = np.array([calibrate_confidence(value, detector) for value in raw])
        print(f"\n{detector}: {len(labels)} tracks, {len(people[detector])} people")
        print(
            f"  calibration error {compute_calibration_error(confidence, labels):.3f} "
            f"({compute_calibration_error(raw, labels):.3f} raw)"
        )
        for threshold in (MIN_INSPECTION_CONFIDENCE, CONFIRMATION_THRESHOLD):
            recall = {
                condition: np.mean(
                    [
                        calibrate_confidence(best_confidence, detector) >= threshold
                        for person_condition, best_confidence in people[detector]
                        if person_condition == condition
                    ]
                )
                for condition in (*CONDITIONS, "far")
            }
            recall_text = ", ".join(f"{condition} {fraction:.2f}" for condition, fraction in recall.items())
            print(f"  from {threshold}: precision {labels[confidence >= threshold].mean():.2f}; recall {recall_text}")


def evaluate_photos(directory: Path) -> None:
    model = CachedOwlDetector()
    for category in ("people", "none"):
        images = (np.array(Image.open(path).convert("RGB")) for path in sorted((directory / category).iterdir()))
        best_confidence = np.array([model.detect(image, FULL_IMAGE_WIDTH_PX)[1].max(initial=0) for image in images])
        print(
            f"{category}: {len(best_confidence)} photographs; best box from 0.3: {(best_confidence >= 0.3).sum()}, "
            f"0.8: {(best_confidence >= 0.8).sum()}"
        )


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("fit", "test", "photos"):
        sys.exit(__doc__)
    mode, argument = sys.argv[1:]
    if mode == "photos":
        evaluate_photos(Path(argument))
    else:
        results = collect_detections(range(FIRST_SEED[mode], FIRST_SEED[mode] + int(argument)))
        if mode == "fit":
            fit_calibration(results[0])
        else:
            print_metrics(*results)
