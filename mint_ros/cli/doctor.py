"""List the missing dependencies, and how to install them. Exits 1 if no mission could fly.

example: mint-ros doctor
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing: this verb has no arguments."""


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.bringup.dependency_check import check_dependencies

    results = list(check_dependencies())
    for check in results:
        state = "ok" if check.is_installed else "MISSING" if check.essential else "absent"
        print(
            f"{state:8}{check.name}, for {check.purpose}" + ("" if check.is_installed else f"\n{'':10}{check.remedy}")
        )
    return int(any(check.essential and not check.is_installed for check in results))
