"""Measure what stopping at the first winner does to a decision: python -m validation.stopping

Two arms convert at about 5%, and are planned for a lift of 10%. A test stops at the first look
where either arm's p_best reaches 0.975, or else at the planned size, and the leader is chosen.
For speed the posteriors are Normal approximations, which are held against fit.decide() at the end.
"""

import numpy as np
import pandas as pd
from scipy import special

import plainbayes as pb
from plainbayes.maths.arrays import Array

BASELINE, THRESHOLD, EXPERIMENTS = 0.05, 0.975, 40_000
LOOKS = (1, 5, 20, 100)
# The mean and the sd of the true lift.
TRUTHS = {"0": (0.0, 0.0), "10%": (0.1, 0.0), "Normal(0, 5%)": (0.0, 0.05)}
# Each column's title, and its decimals as a percentage.
COLUMNS = {
    "false": ("False winner", 1),
    "right": ("Right winner", 1),
    "used": ("Sample used", 1),
    "stated": ("Stated loss", 4),
    "real": ("Real loss", 4),
}


def judge(events: Array, trials: Array) -> tuple[Array, Array]:
    """P(the second arm is best), and the leader's expected loss. Arms are on the first axis."""
    p = (events + 0.5) / (trials + 1)
    angle = 2 * np.arcsin(np.sqrt(p))
    sd = np.sqrt((p * (1 - p)).sum(axis=0) / (trials + 2))
    z = np.abs(p[1] - p[0]) / sd
    loss = sd * (np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * special.ndtr(-z))
    return special.ndtr((angle[1] - angle[0]) * np.sqrt(trials / 2)), loss


def simulate(truth: str, looks: int, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """One row for each experiment, as it stood when it stopped."""
    size = pb.sample_size("binomial", baseline=BASELINE, lift=0.1)
    trials = np.linspace(0, size, looks + 1).round().astype(int)
    rates = BASELINE * np.stack([np.ones(count), 1 + rng.normal(*TRUTHS[truth], count)])
    events = rng.binomial(np.diff(trials), rates[..., None]).cumsum(axis=-1)
    second, loss = judge(events, trials[1:])
    called = np.maximum(second, 1 - second) >= THRESHOLD
    at = np.arange(count), np.where(called.any(axis=1), called.argmax(axis=1), looks - 1)
    chosen = rates[(second[at] > 0.5).astype(int), at[0]]
    is_right = chosen > rates.min(axis=0)
    return pd.DataFrame(
        {
            "first": events[0][at],
            "second": events[1][at],
            "trials": trials[1:][at[1]],
            "p_second": second[at],
            "right": called[at] & is_right,
            "false": called[at] & ~is_right,
            "used": trials[1:][at[1]] / size,
            "stated": loss[at],
            "real": rates.max(axis=0) - chosen,
        }
    )


def gaps_from_decide(stopped: pd.DataFrame) -> tuple[float, float]:
    """The approximation's largest error in p_best, and its relative error in the mean loss."""
    chances, losses = [], []
    for first, second, trials in stopped[["first", "second", "trials"]].to_numpy():
        table = pb.binomial([first, second], trials=trials, by=["A", "B"]).fit().decide()
        chances.append(table["p_best"][1])
        losses.append(table["expected_loss"].min())
    in_loss = abs(stopped["stated"].mean() / np.mean(losses) - 1)
    return float((stopped["p_second"] - chances).abs().max()), float(in_loss)


def main() -> None:
    print("| True lift | Looks |", *(f"{title} |" for title, _ in COLUMNS.values()))
    print("|---" * 7 + "|")
    rng = np.random.default_rng(0)
    for truth in TRUTHS:
        for looks in LOOKS:
            stopped = simulate(truth, looks, EXPERIMENTS, rng)
            cells = [
                f"{100 * stopped[name].mean():.{n}f} ± {100 * stopped[name].sem():.{n + 1}f}"
                for name, (_, n) in COLUMNS.items()
            ]
            print(f"| {truth} | {looks} | {' | '.join(cells)} |")
    in_chance, in_loss = gaps_from_decide(stopped[:100])
    print(f"\nAgainst decide(), 100 of the last row: p_best within {in_chance:.4f},", end=" ")
    print(f"and the mean stated loss within {in_loss:.1%}.")


if __name__ == "__main__":
    main()
