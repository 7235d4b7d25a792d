"""Local search for the weighted minimum-latency tour: the visit order that minimises the expected time to a person."""

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit


@njit(cache=True)
def compute_arrival_times(order: Array, start_times: Array, pair_times: Array) -> Array:
    """Return the (n,) arrival time (s) by site for `order`. `start_times` is (n,) s and `pair_times` is (n, n) s."""
    times = np.empty(len(order))
    elapsed_s = start_times[order[0]]
    for index, site in enumerate(order):
        if index:
            elapsed_s += pair_times[order[index - 1], site]
        times[site] = elapsed_s
    return times


@njit(cache=True)
def build_greedy_order(weights: Array, start_times: Array, pair_times: Array) -> Array:
    """Return the (n,) order that always visits next the site with the highest weight per second of travel."""
    order, remaining_weights, times = np.empty(len(weights), np.int64), weights + 1e-12, start_times
    for index in range(len(order)):
        best_site, best_rate = 0, -1.0
        for site in range(len(order)):
            rate = remaining_weights[site] / (times[site] + 0.5)
            if remaining_weights[site] > 0 and rate > best_rate:
                best_site, best_rate = site, rate
        order[index], remaining_weights[best_site], times = best_site, 0.0, pair_times[best_site]
    return order


@njit(cache=True, fastmath=True)
def refine_order(order: Array, weights: Array, start_times: Array, pair_times: Array) -> Array:
    """Return the (n,) `order` after 2-opt reversals and Or-opt moves, at a local minimum of weighted arrival time.

    `pair_times` ((n, n) s) must be symmetric and finite. Each move is evaluated in constant time, from prefix sums.
    """
    order, site_count = order.copy(), len(order)
    arrival_times, weight_sums, cost_sums = np.zeros(site_count), np.zeros(site_count + 1), np.zeros(site_count + 1)
    is_stale, has_improved = True, True
    while has_improved:
        has_improved = False
        for first in range(site_count - 1):
            if is_stale:
                for k in range(site_count):
                    arrival_times[k] = (
                        arrival_times[k - 1] + pair_times[order[k - 1], order[k]] if k else start_times[order[0]]
                    )
                    weight_sums[k + 1] = weight_sums[k] + weights[order[k]]
                    cost_sums[k + 1] = cost_sums[k] + weights[order[k]] * arrival_times[k]
                is_stale = False
            entry_times = pair_times[order[first - 1]] if first else start_times
            departure_time = arrival_times[first - 1] if first else 0.0
            best_gain, best_last, best_split = 1e-4 * weight_sums[site_count], -1, -1
            for last in range(first + 1, site_count):
                suffix_weight = weight_sums[site_count] - weight_sums[last + 1]
                next_site = order[min(last + 1, site_count - 1)]
                old_exit_time = arrival_times[min(last + 1, site_count - 1)]
                # Reversed: a site reached at t is now reached at pivot - t.
                pivot = departure_time + entry_times[order[last]] + arrival_times[last]
                cost_delta = pivot * (weight_sums[last + 1] - weight_sums[first]) - 2 * (
                    cost_sums[last + 1] - cost_sums[first]
                )
                cost_delta += suffix_weight * (
                    pivot - arrival_times[first] + pair_times[order[first], next_site] - old_exit_time
                )
                if -cost_delta > best_gain:
                    best_gain, best_last, best_split = -cost_delta, last, -1
                # Swapped: [split, last] goes before [first, split).
                for split in (first + 1, first + 2, first + 3, last - 2, last - 1, last):
                    if first < split <= last:
                        advance_shift = departure_time + entry_times[order[split]] - arrival_times[split]
                        delay_shift = (
                            arrival_times[last]
                            + advance_shift
                            + pair_times[order[last], order[first]]
                            - arrival_times[first]
                        )
                        cost_delta = advance_shift * (weight_sums[last + 1] - weight_sums[split]) + delay_shift * (
                            weight_sums[split] - weight_sums[first]
                        )
                        cost_delta += suffix_weight * (
                            arrival_times[split - 1]
                            + delay_shift
                            + pair_times[order[split - 1], next_site]
                            - old_exit_time
                        )
                        if -cost_delta > best_gain:
                            best_gain, best_last, best_split = -cost_delta, last, split
            if best_last >= 0:
                segment = order[first : best_last + 1].copy()
                for k in range(len(segment)):
                    order[first + k] = (
                        segment[-1 - k] if best_split < 0 else segment[(k + best_split - first) % len(segment)]
                    )
                is_stale = has_improved = True
    return order
