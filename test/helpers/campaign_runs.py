"""Runs `mint-ros campaign`, and reads its output."""

from mint_ros.campaign import store
from mint_ros.cli import main
from mint_ros.core.share import get_share_directory

ROOM = get_share_directory() / "config" / "small_room.yaml"


def run_campaign_command(output_directory, *options, scenarios=(ROOM,)):
    return main(
        ["campaign", *map(str, scenarios), "--detector=thermal", "--workers=1", f"--out={output_directory}", *options]
    )


def read_files(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() and path.name != store.LOCK_FILE]
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def read_flight_files(directory):
    return {
        name: content for name, content in read_files(directory).items() if name.endswith(("truth.csv", "report.json"))
    }
