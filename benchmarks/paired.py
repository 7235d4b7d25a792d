"""Compare campaigns of the same scenarios, mission by mission: python benchmarks/paired.py BASE OTHER...

Each directory contains one flight of each scenario. Differences are relative to BASE, with 95% confidence intervals.
"""

import sys
from pathlib import Path

from mint_ros.campaign.result import RESULT_FILE, Result
from mint_ros.games.results import estimate_mean


def read_results(campaign_directory):
    results = (
        Result.model_validate_json(file.read_bytes()) for file in Path(campaign_directory).glob(f"*/{RESULT_FILE}")
    )
    return {result.scenario: result for result in results}


def compare_campaigns(base, other):
    pairs = [(base[name], other[name]) for name in sorted(base.keys() & other.keys())]
    last_person_times = [
        (baseline.last_person_s, candidate.last_person_s) for baseline, candidate in pairs if baseline.people
    ]
    base_s = estimate_mean([baseline for baseline, _ in last_person_times]).value
    success_change = estimate_mean(
        [100 * (bool(baseline.failures) - bool(candidate.failures)) for baseline, candidate in pairs]
    )
    time_change = estimate_mean([100 * (candidate - baseline) / base_s for baseline, candidate in last_person_times])
    question_change = estimate_mean(
        [candidate.score.questions - baseline.score.questions for baseline, candidate in pairs]
    )
    return (
        f"{len(pairs)} pairs: success {success_change:.1f} points, last person "
        f"{time_change:.1f} %, questions {question_change:.1f}"
    )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for campaign_directory in sys.argv[2:]:
        print(f"{campaign_directory}: {compare_campaigns(read_results(sys.argv[1]), read_results(campaign_directory))}")
