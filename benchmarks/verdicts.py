"""What a row's runs came to, and the table that shows it."""

import argparse
import os
import platform
from dataclasses import dataclass
from math import inf

from benchmarks.process import Usage, markdown
from benchmarks.rows import Row

OURS = "plainbayes"
DRAWS = 1000
# Two draws in a row cannot both be in a 5% tail less often than never. That takes its ESS only
# about a tenth past the number of draws, and the rest of this allows for noise.
MOST_ESS = 1.25 * 4 * DRAWS


@dataclass(frozen=True)
class Run:
    """One process. `seconds` is what the row counts; `gap` above 1 is a different posterior."""

    side: str
    usage: Usage
    seconds: float
    ess: float | None = None
    gap: float | None = None
    gap_at: str = ""

    def speed(self, row: Row) -> float:
        """ESS a second, or jobs a second. For a run that hit its cap, a bound from above."""
        if self.usage.error:
            return 0.0
        return (1 if row.measure == "time" else self.ess or MOST_ESS) / self.seconds

    def time_to_beat(self, row: Row) -> float:
        """The seconds after which another run cannot be the faster."""
        if self.usage.error or self.seconds != self.usage.seconds:  # start-up is not counted
            return inf
        return self.seconds if row.measure == "time" else MOST_ESS / self.speed(row)


@dataclass(frozen=True)
class Result:
    """The median run of each side, and every run behind them."""

    row: Row
    caches: str
    data: str
    ours: Run
    peer: Run | None
    runs: list[Run]


def median(row: Row, runs: list[Run], side: str) -> Run:
    own = sorted((run for run in runs if run.side == side), key=lambda run: run.speed(row))
    return own[len(own) // 2]


def _shown(row: Row, run: Run) -> list[str]:
    """Time, ESS a second and peak memory."""
    if run.usage.error:
        return ["failed", "", ""]
    if run.usage.capped:
        memory = f"≥ {run.usage.mebibytes:,.0f}"
        bound = f"< {MOST_ESS / run.seconds:,.1f}" if row.measure == "ess" else ""
        return [f"> {run.seconds:,.1f} (capped)", bound, memory]
    whole = f" (of {run.usage.seconds:.2f})" * (run.seconds != run.usage.seconds)
    rate = f"{run.ess / run.seconds:,.0f}" if run.ess else ""
    return [f"{run.seconds:.2f}{whole}", rate, f"{run.usage.mebibytes:,.0f}"]


def _agreement(run: Run) -> str:
    if run.gap is None:
        return "" if run.side == OURS else "not checked"
    return "same" if run.gap <= 1 else f"DIFFERS: {run.gap_at}"


def _line(result: Result) -> list[str]:
    row, ours, peer = result.row, result.ours, result.peer
    target = {"warm": row.target, "empty": row.cold_target}.get(result.caches)
    small = ours.usage.mebibytes < (row.most_mebibytes or inf)
    if ours.usage.error or ours.usage.capped or (peer and peer.usage.error):
        ratio, verdict = "", "no result"
    elif peer is None:
        ratio, verdict = "", "met" if small and ours.seconds <= row.target else "MISSED"
    else:
        ahead = ours.speed(row) / peer.speed(row)
        ratio = f"{'> ' * peer.usage.capped}{ahead:.2f}× in {row.measure.replace('ess', 'ESS/s')}"
        met = ahead >= (target or 0) and small
        verdict = "met" if met else "unknown" if peer.usage.capped else "MISSED"
        if result.caches == "warm" and any(run.side == "rstanarm" for run in result.runs):
            lead = median(row, result.runs, "rstanarm").speed(row)
            verdict += f"; {ours.speed(row) / lead:.2f}× rstanarm" if lead else ""
    memory = f", under {row.most_mebibytes:,.0f} MiB" if row.most_mebibytes else ""
    goal = f"{target:.2g}{'×' if peer else ' s'}{memory}: {verdict}" if target else ""
    work = f"{row.work} ({result.data})"
    theirs = [peer.side, *_shown(row, peer)] if peer else [""] * 4
    sides = [*_shown(row, ours), *theirs]
    return [row.name, work, result.caches, *sides, ratio, goal, _agreement(peer or ours)]


def report(results: list[Result], options: argparse.Namespace) -> str:
    figures = ["s", "ESS/s", "MiB"]
    header = ["Row", "Work", "Caches", *figures, "Peer", *figures, "Ratio", "Target", "Posterior"]
    every = [
        [result.row.name, result.caches, run.side, *_shown(result.row, run), _agreement(run)]
        for result in results
        for run in result.runs
    ]
    method = (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python "
        f"{platform.python_version()}, seed {options.seed}, median of {options.repeats}."
        + " Quick sizes, and caches not filled first: the targets do not apply."
        * options.quick
    )
    details = markdown(["Row", "Caches", "Side", *figures, "Posterior"], every)
    return "\n\n".join([method, markdown(header, list(map(_line, results))), details]) + "\n"
