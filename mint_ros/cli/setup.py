"""Build the messages, download the detector and compile the kernels now, so that missions start offline and quickly.

example: mint-ros setup
"""

import argparse
from concurrent.futures import ThreadPoolExecutor

from mint_ros.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--detector-model", default=Settings().detector_model, help="hub name (default: %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    from huggingface_hub import snapshot_download

    from mint_ros.bringup.jit_warmup import precompile_kernels
    from mint_ros.errors import InputError
    from mint_ros.nodes import interfaces

    with ThreadPoolExecutor(1) as executor:
        message_build = executor.submit(interfaces.load_messages)  # the compilers are subprocesses
        print(f"Fetching {arguments.detector_model}", flush=True)
        try:
            # Repositories often hold the same weights in several formats.
            snapshot_download(arguments.detector_model, allow_patterns=["*.json", "*.txt", "*.safetensors"])
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"{arguments.detector_model}: {reason} Check the name and the network") from None
        print("Compiling the kernels", flush=True)
        precompile_kernels()
        message_build.result()
    return 0
