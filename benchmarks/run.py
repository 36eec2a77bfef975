"""Run each row of the speed table beside its peers, in fresh processes, and print the table."""

import argparse
import compileall
import json
import secrets
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from functools import cache
from itertools import count
from math import inf
from pathlib import Path

from benchmarks.posterior import Posterior, disagreement, distance
from benchmarks.process import ROOT, timed, write_table
from benchmarks.rows import FIRST_FITS, LINEAR, POINT_ESTIMATES, R_PACKAGES, REAL_TABLES, ROWS, Row
from benchmarks.verdicts import DRAWS, OURS, Result, Run, median, report

PEERS = ROOT / "benchmarks" / "peers"
WARMING_DRAWS = 20  # a peer's run that only fills its caches
ROWS_HELP = "4m is row 4 at a million rows; 31 is every row with a Bambi peer, with empty caches"


class Bench:
    """One row's data and caches, in a folder of their own."""

    def __init__(self, row: Row, folder: Path, options: argparse.Namespace) -> None:
        self.row, self.folder, self.options, self.numbers = row, folder, options, count()
        self.reference: Posterior = {}
        self.warm: dict[str, Run] = {}  # each side's run with its caches filled
        size = row.quick_size if options.quick else row.size
        if row.table == "claims" and options.claims:
            self.data, self.source = options.claims.resolve(), options.claims.name
        else:
            self.data = write_table(row.table, size, options.seed, folder)
            self.source = row.table if row.table in REAL_TABLES else f"{size:,} simulated rows"

    def command(self, side: str, draws: int) -> list[object]:
        job, given = self.row.job, [self.data, self.options.seed]
        if side in (OURS, LINEAR):
            job = "claims_line" if side == LINEAR else job
            return [sys.executable, "-m", "benchmarks.ours", job, self.row.method, *given]
        if side == "rstanarm":
            return [self.options.rscript, PEERS / "airline.R", *given, draws]
        if side == "brms":
            return [self.options.rscript, PEERS / "wider.R", job, *given, draws]
        if side in POINT_ESTIMATES:
            warming = int(draws < DRAWS)
            return [self.options.rscript, PEERS / "points.R", job, side, self.data, warming]
        return [PEERS / ".venv/bin/python", "-m", "benchmarks.peers.jobs", job, side, *given, draws]

    def run(self, side: str, cold: bool = False, draws: int = DRAWS, limit: float = inf) -> Run:
        cap = min(self.options.cap, limit)
        number = next(self.numbers)
        path, kept = self.folder / f"{number}.json", self.folder / (f"{number}" if cold else side)
        usage = timed([*self.command(side, draws), path], kept, cap)
        print(
            f"row {self.row.name}, {side}{' (warming)' * (draws < DRAWS)}: {usage}", file=sys.stderr
        )
        if usage.capped or usage.error or draws < DRAWS:
            return Run(side, usage, usage.seconds)
        found = json.loads(path.read_text())
        run = Run(side, usage, found["inner_seconds"] or usage.seconds, found["ess"])
        if side == OURS:
            self.reference = found["posterior"]
            return run
        if side == LINEAR:  # another model, so another posterior
            return run
        compare = distance if side in POINT_ESTIMATES else disagreement
        gap, at = compare(self.reference, found["posterior"])
        return replace(run, gap=gap, gap_at=at)

    def measure(self, cold: bool) -> Result:
        """Each peer that could be the fastest runs once. That one is then repeated, in turns."""
        row, options = self.row.with_empty_caches() if cold else self.row, self.options
        aside = [side for side in row.aside if not lacking(side, options.rscript)]
        runs: list[Run] = []
        best: Run | None = None
        for side in (OURS, *row.peers[: options.peers], *aside):
            rival = best if side in row.peers else None
            warm = self.warm.get(side)
            if cold and rival and warm and warm.speed(row) < rival.speed(row):
                continue
            if not (cold or options.quick):
                self.run(side, draws=WARMING_DRAWS)
            limit = rival.time_to_beat(row) if rival else inf
            runs.append(run := self.run(side, cold, limit=limit))
            self.warm.setdefault(side, run)
            if side in row.peers and (not rival or run.speed(row) > rival.speed(row)):
                best = run
        repeated = [OURS, *([best.side] if best and not best.usage.capped else []), *aside]
        runs += [self.run(side, cold) for _ in range(options.repeats - 1) for side in repeated]
        ours, peer = median(row, runs, OURS), best and median(row, runs, best.side)
        caches = "empty" if cold else "unfilled" if options.quick else "warm"
        return Result(row, caches, self.source, ours, peer, runs)


@cache
def lacking(side: str, rscript: str | None) -> list[str]:
    """The R packages that a side needs and cannot find."""
    wanted = list(R_PACKAGES.get(side, ()))
    if not wanted or rscript is None:
        return wanted
    code = "cat(Filter(function(x) !nzchar(system.file(package = x)), commandArgs(TRUE)))"
    return subprocess.check_output([rscript, "-e", code, *wanted], text=True).split()


def plan(names: list[str], cold: bool) -> dict[Row, list[bool]]:
    """Each row to run, and for each of its measurements whether the caches are empty."""
    found = {}
    for row in ROWS:
        warm = row.name in names
        first = (warm and cold and row.method != "exact") or (FIRST_FITS in names and row.bambi)
        if caches := [empty for empty, wanted in ((False, warm), (True, first)) if wanted]:
            found[row] = caches
    return found


def main() -> int:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser("python -m benchmarks.run", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=[*names, FIRST_FITS], default=names, help=ROWS_HELP)
    add("--repeats", type=int, default=1, help="runs of each side; the median is shown")
    add("--cold", action="store_true", help="also run with empty caches")
    add("--seed", type=int, default=secrets.randbits(30), help="a new one by default")
    add("--quick", action="store_true", help="only see that rows run: small tables, one peer")
    add("--peers", type=int, help="try only the first so many of each row's configurations")
    add("--cap", type=float, default=1800, help="seconds after which a process is ended")
    add("--rscript", default="Rscript", help="R's peers run in this one; by default, the path's")
    add("--claims", type=Path, help="a CSV of the real car claims, instead of a simulated one")
    add("--out", type=Path, default=ROOT / "benchmarks" / "results", help="where results are saved")
    options = parser.parse_args()
    options.rscript = shutil.which(options.rscript)
    options.peers = options.peers or (1 if options.quick else None)
    planned, peers = plan(options.rows, options.cold), set()
    for row, caches in planned.items():
        measured = row.with_empty_caches() if all(caches) else row
        peers |= set(measured.peers[: options.peers])
    if absent := sorted({name for side in peers for name in lacking(side, options.rscript)}):
        parser.error(
            f"these rows need an Rscript with {', '.join(absent)}. benchmarks/README.md says how "
            f"to install one; or choose other --rows."
        )
    if peers - {LINEAR, *R_PACKAGES}:
        subprocess.run(["uv", "sync", "--locked", "--quiet", "--project", PEERS], check=True)
    # An installed package has its bytecode, as the peers do; a checkout may not.
    compileall.compile_dir(ROOT / "models", quiet=1)
    options.out.mkdir(parents=True, exist_ok=True)
    results = []
    for row, caches in planned.items():
        with tempfile.TemporaryDirectory(prefix="plainbayes-benchmark-") as folder:
            bench = Bench(row, Path(folder), options)
            for cold in caches:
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
