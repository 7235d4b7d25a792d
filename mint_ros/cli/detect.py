"""Detect people and fires in image files, with a mission's detectors and thresholds.

example: mint-ros detect photos/*.jpg --out annotated
"""

import argparse
import json
import sys
from contextlib import closing, redirect_stdout
from dataclasses import asdict
from pathlib import Path

from pydantic import BaseModel, Field

from mint_ros.cli._options import add_options, parse_options
from mint_ros.llm.settings import LlmSettings
from mint_ros.settings import Settings

_DETECTOR_SETTINGS = {name for name in Settings.model_fields if name.startswith("detector")} | {
    *LlmSettings.model_fields
}


class DetectOptions(BaseModel):
    """The options of `mint-ros detect`, apart from the mission's detector settings."""

    thermal: bool = Field(
        default=False, description="the images are thermal: 8-bit white-hot, 16-bit in 0.01 K, or float in Celsius"
    )
    out: Path | None = Field(default=None, description="a new directory for copies of the images with boxes drawn")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="an image file, or a .npy array")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_options(parser, DetectOptions)
    add_options(parser, Settings, exclude=Settings.model_fields.keys() - _DETECTOR_SETTINGS)


def run(arguments: argparse.Namespace) -> int:
    options, settings = parse_options(arguments, DetectOptions), parse_options(arguments, Settings)

    from mint_ros.bringup.preflight import create_output_directory
    from mint_ros.perception.image_annotation import save_annotated_image
    from mint_ros.perception.image_file_detector import ImageFileDetector, check_image_file

    paths = [Path(name) for name in arguments.images]
    for path in paths:  # before the model loads, so that an invalid file fails at once
        check_image_file(path, is_thermal=options.thermal)
    if options.out:
        create_output_directory(options.out)
    entries = []
    # A plugin may print, and standard output holds only the results.
    with redirect_stdout(sys.stderr), closing(ImageFileDetector(settings, is_thermal=options.thermal)) as detector:
        for name, path in zip(arguments.images, paths, strict=True):
            image, detections = detector.detect_file(path)
            entries.append({"file": name, **asdict(detections)})
            if options.out:
                save_annotated_image(image, detections, options.out, path.stem)
    if arguments.json:
        print(json.dumps({"images": entries}))
        return 0
    for entry in entries:
        print(f"{entry['file']}: people {len(entry['people'])}, fires {len(entry['fires'])}")
        for label, key in (("person", "people"), ("fire", "fires")):
            for detection in entry[key]:
                print(f"  {label:7}{detection['confidence']:.2f}  {list(detection['box'])}")
    return 0
