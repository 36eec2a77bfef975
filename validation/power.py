"""Measure the power that pb.sample_size promises: python -m validation.power

Each experiment is simulated with NumPy at the planned size, fitted, and put to fit.decide().
"""

import argparse
from typing import Any

import numpy as np

import plainbayes as pb

PLANS: list[tuple[str, dict[str, Any]]] = [
    ("binomial", {"baseline": 0.05, "lift": 0.1}),
    ("binomial", {"baseline": 0.01, "lift": 2.0}),
    ("poisson", {"baseline": 0.02, "lift": -0.3}),
    ("normal", {"difference": 1.5, "sd": 15.0}),
    ("normal", {"difference": 15.0, "sd": 15.0}),
]


def finds_winner(family: str, plan: dict[str, Any], size: int, rng: np.random.Generator) -> bool:
    baseline = plan.get("baseline", 0.0)
    means = np.array([baseline, baseline + plan.get("difference", baseline * plan.get("lift", 0))])
    if family == "binomial":
        model = pb.binomial(rng.binomial(size, means), trials=size, by=["A", "B"])
    elif family == "poisson":
        model = pb.poisson(rng.poisson(size * means), exposure=size, by=["A", "B"])
    else:
        values = rng.normal(means.repeat(size), plan["sd"])
        model = pb.normal(values, by=np.repeat(["A", "B"], size))
    return bool(model.fit().decide()["p_best"][np.argmax(means)] >= 0.975)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=1000)
    count = parser.parse_args().experiments
    print("| Family | Plan | Each arm | Power |\n|---|---|---|---|")
    for position, (family, plan) in enumerate(PLANS):
        size, rng = pb.sample_size(family, **plan), np.random.default_rng(position)
        power = np.mean([finds_winner(family, plan, size, rng) for _ in range(count)])
        error = np.sqrt(power * (1 - power) / count)
        options = ", ".join(f"{name}={value:g}" for name, value in plan.items())
        print(
            f"| {family} | `{options}` | {size:,} | {power:.1%} ± {100 * error:.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
