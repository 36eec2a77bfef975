"""Run each row of the speed table beside its peers, in fresh processes, and print the table."""

import argparse
import compileall
import json
import os
import platform
import secrets
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from itertools import count
from math import inf
from pathlib import Path

from benchmarks.posterior import Posterior, disagreement
from benchmarks.process import ROOT, Usage, markdown, timed, write_table
from benchmarks.rows import LINEAR, ROWS, Row

OURS = "plainbayes"
PEERS = ROOT / "benchmarks" / "peers"
DRAWS = 1000
WARMING_DRAWS = 20  # a peer's run that only fills its caches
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


@dataclass(frozen=True)
class Result:
    """The median run of each side, and every run behind them."""

    row: Row
    caches: str
    data: str
    ours: Run
    peer: Run
    runs: list[Run]


class Bench:
    """One row's data and caches, in a folder of their own."""

    def __init__(self, row: Row, folder: Path, options: argparse.Namespace) -> None:
        self.row, self.folder, self.options, self.numbers = row, folder, options, count()
        self.reference: Posterior = {}
        self.warm: dict[str, float] = {}  # each side's speed with its caches filled
        size = row.quick_size if options.quick else row.size
        if row.table == "claims" and options.claims:
            self.data, self.source = options.claims.resolve(), options.claims.name
        else:
            self.data = write_table(row.table, size, options.seed, folder)
            real = row.table in ("airline", "sleepstudy")
            self.source = row.table if real else f"{size:,} simulated rows"

    def command(self, side: str, draws: int) -> list[object]:
        job, given = self.row.job, [self.data, self.options.seed]
        if side in (OURS, LINEAR):
            job = "claims_line" if side == LINEAR else job
            return [sys.executable, "-m", "benchmarks.ours", job, self.row.method, *given]
        if side == "rstanarm":
            return [self.options.rscript, PEERS / "airline.R", *given, draws]
        if side == "brms":
            return ["Rscript", PEERS / "wider.R", job, *given, draws]
        return [PEERS / ".venv/bin/python", "-m", "benchmarks.peers.jobs", job, side, *given, draws]

    def run(self, side: str, cold: bool = False, draws: int = DRAWS, to_beat: float = 0) -> Run:
        """A run is ended early once no ESS could give it the speed `to_beat`."""
        cap = self.options.cap
        if to_beat and self.row.measure == "ess":
            cap = min(cap, MOST_ESS / to_beat)
        number = next(self.numbers)
        path, cache = self.folder / f"{number}.json", self.folder / (f"{number}" if cold else side)
        usage = timed([*self.command(side, draws), path], cache, cap)
        print(
            f"row {self.row.name}, {side}{' (warming)' * (draws < DRAWS)}: {usage}", file=sys.stderr
        )
        if usage.capped or usage.error:
            return Run(side, usage, usage.seconds)
        found = json.loads(path.read_text())
        run = Run(side, usage, found["inner_seconds"] or usage.seconds, found["ess"])
        if side == OURS:
            self.reference = found["posterior"]
            return run
        if side == LINEAR:  # another model, so another posterior
            return run
        gap, at = disagreement(self.reference, found["posterior"])
        return replace(run, gap=gap, gap_at=at)

    def measure(self, cold: bool) -> Result:
        """Each peer that could be the fastest runs once. That one is then repeated, in turns."""
        row = self.row
        aside = [side for side in row.aside if side != "rstanarm" or self.options.rscript]
        runs: list[Run] = []
        quick = self.options.quick
        for side in (OURS, *row.peers[: 1 if quick else self.options.peers], *aside):
            peers = [run for run in runs if run.side in row.peers and side in row.peers]
            to_beat = max((run.speed(row) for run in peers), default=0)
            if cold and self.warm[side] < to_beat:
                continue
            if not (cold or quick):
                self.run(side, draws=WARMING_DRAWS)
            runs.append(self.run(side, cold, to_beat=to_beat))
            self.warm.setdefault(side, runs[-1].speed(row))
        peers = [run for run in runs if run.side in row.peers]
        best = max(peers, key=lambda run: run.speed(row))
        repeated = [OURS, *([] if best.usage.capped else [best.side]), *aside]
        runs += [self.run(side, cold) for _ in range(self.options.repeats - 1) for side in repeated]
        ours, peer = (_median(row, runs, side) for side in (OURS, best.side))
        caches = "empty" if cold else "unfilled" if quick else "warm"
        return Result(row, caches, self.source, ours, peer, runs)


def _median(row: Row, runs: list[Run], side: str) -> Run:
    own = sorted((run for run in runs if run.side == side), key=lambda run: run.speed(row))
    return own[len(own) // 2]


def _shown(run: Run) -> list[str]:
    """Time, ESS a second and peak memory."""
    if run.usage.error:
        return ["failed", "", ""]
    if run.usage.capped:
        memory = f"≥ {run.usage.mebibytes:,.0f}"
        return [f"> {run.seconds:,.0f} (capped)", f"< {MOST_ESS / run.seconds:,.1f}", memory]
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
    if ours.usage.error or ours.usage.capped or peer.usage.error:
        ratio, verdict = "", "no result"
    else:
        ahead = ours.speed(row) / peer.speed(row)
        ratio = f"{'> ' * peer.usage.capped}{ahead:.2f}× in {row.measure.replace('ess', 'ESS/s')}"
        met = ahead >= (target or 0) and ours.usage.mebibytes < (row.most_mebibytes or inf)
        verdict = "met" if met else "unknown" if peer.usage.capped else "MISSED"
        if result.caches == "warm" and any(run.side == "rstanarm" for run in result.runs):
            lead = _median(row, result.runs, "rstanarm").speed(row)
            verdict += f"; {ours.speed(row) / lead:.2f}× rstanarm" if lead else ""
    goal = f"{target:.2g}×: {verdict}" if target else ""
    work = f"{row.work} ({result.data})"
    sides = [*_shown(ours), peer.side, *_shown(peer)]
    return [row.name, work, result.caches, *sides, ratio, goal, _agreement(peer)]


def report(results: list[Result], options: argparse.Namespace) -> str:
    figures = ["s", "ESS/s", "MiB"]
    header = ["Row", "Work", "Caches", *figures, "Peer", *figures, "Ratio", "Target", "Posterior"]
    every = [
        [result.row.name, result.caches, run.side, *_shown(run), _agreement(run)]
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


def _rscript() -> str | None:
    """Rscript, if one with rstanarm is on the path."""
    path = shutil.which("Rscript")
    probe = [str(path), "-e", "quit(status = !nzchar(system.file(package = 'rstanarm')))"]
    return path if path and not subprocess.run(probe, capture_output=True).returncode else None


def main() -> int:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser("python -m benchmarks.run", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=names, default=names, help="4m is row 4 at a million rows")
    add("--repeats", type=int, default=1, help="runs of each side; the median is shown")
    add("--cold", action="store_true", help="also run with empty caches")
    add("--seed", type=int, default=secrets.randbits(30), help="a new one by default")
    add("--quick", action="store_true", help="only see that rows run: small tables, one peer")
    add("--peers", type=int, help="try only the first so many of each row's configurations")
    add("--cap", type=float, default=1800, help="seconds after which a process is ended")
    add("--claims", type=Path, help="a CSV of the real car claims, instead of a simulated one")
    add("--out", type=Path, default=ROOT / "benchmarks" / "results", help="where results are saved")
    options = parser.parse_args()
    subprocess.run(["uv", "sync", "--locked", "--quiet", "--project", PEERS], check=True)
    # An installed package has its bytecode, as the peers do; a checkout may not.
    compileall.compile_dir(ROOT / "models", quiet=1)
    options.rscript = _rscript()
    options.out.mkdir(parents=True, exist_ok=True)
    results = []
    for row in (row for row in ROWS if row.name in options.rows):
        with tempfile.TemporaryDirectory(prefix="plainbayes-benchmark-") as folder:
            bench = Bench(row, Path(folder), options)
            for cold in (False, True)[: 1 + (options.cold and row.method != "exact")]:
                results.append(result := bench.measure(cold))
                saved = {"seed": options.seed, "quick": options.quick, **asdict(result)}
                path = options.out / f"row-{row.name}-{result.caches}.json"
                path.write_text(json.dumps(saved, indent=1))
                (options.out / "table.md").write_text(report(results, options))
    print(report(results, options))
    runs = [run for result in results for run in result.runs]
    return int(any(run.usage.error or (run.gap or 0) > 1 for run in runs))


if __name__ == "__main__":
    sys.exit(main())
