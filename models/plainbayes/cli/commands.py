"""The commands and their help. The work is imported only once a command runs."""

from typing import Any

import click

from plainbayes.cli import flags
from plainbayes.cli.flags import Command
from plainbayes.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="plainbayes")
def commands() -> None:
    """Bayesian answers about proportions, rates and measurements.

    \b
    Examples:
      plainbayes demo
      plainbayes fit "6 of 9"
      plainbayes fit "old: 120 of 2400" "new: 145 of 2380"
      plainbayes fit flights.xlsx accidents --family poisson --exposure miles --report out.html

    Exit codes: 0 an answer, even if a model check fails; 2 bad input; 3 a failed fit; 130 Ctrl-C.
    """


@commands.command(
    cls=Command,
    short_help="Fit a model to a table, or to typed counts.",
    params=[
        *(flags.MODEL + flags.OUTCOME + flags.FITTING + flags.SUMMARY),
        *(flags.NEW_FILE + flags.FORECAST),
        *(flags.AVERAGES + flags.DERIVED + flags.CHECKS + flags.GROUPS),
        *(flags.READING + flags.FIT_OUTPUT),
    ],
)
@click.argument("words", nargs=-1, metavar="FILE FORMULA | COUNTS...")
@click.pass_obj
def fit(typed: list[str], words: tuple[str, ...], **given: Any) -> None:
    """Fit a model to a table, or to typed counts.

    FILE is CSV, TSV, Excel or Parquet, or - for standard input. FORMULA is the outcome's column,
    or a formula such as "deaths ~ year + (1 | region)". COUNTS are "6 of 9" for a proportion or
    "3 in 2.5" for a rate; several are compared.

    \b
    Examples:
      plainbayes fit "6 of 9" --prior "p=beta(4, 4)" --above 0.5
      plainbayes fit "old: 120 of 2400" "new: 145 of 2380"
      plainbayes fit test.csv bought --family binomial --by arm,device --best highest --split equal
      plainbayes fit "3 in 2.5 years" --at years=10
      plainbayes fit weights.csv grams --family normal --report weights.html
      plainbayes fit flights.csv "accidents ~ year" --family poisson --exposure miles \\
          --at year=1986 --at miles=8e11
      plainbayes fit wards.xlsx deaths --family binomial --trials operations \\
          --by hospital --pool --best lowest
      plainbayes fit trial.csv "days ~ arm" --family survival --event died \\
          --at arm=new --kind survival --at 365
      plainbayes fit survey.csv rating --family ordinal --levels poor,fair,good --by shop
    """
    from plainbayes.cli.run import run_fit

    run_fit(words, given, typed)


@commands.command(
    cls=Command,
    params=[
        *(flags.FITTING + flags.SUMMARY + flags.DERIVED + flags.CHECKS + flags.GROUPS),
        *(flags.NEW_SIZES + flags.READING + flags.FIT_OUTPUT),
    ],
)
@click.argument("saved", metavar="FIT")
@click.argument("words", nargs=-1, metavar="FILE | COUNTS...")
@click.pass_obj
def update(typed: list[str], saved: str, words: tuple[str, ...], **given: Any) -> None:
    """Add rows to a saved fit, under the same priors.

    FIT was written by fit --save. FILE has the new rows only.

    \b
    Examples:
      plainbayes update cards.nc "3 of 4"
      plainbayes update trend.nc this_year.csv --save trend2.nc
    """
    from plainbayes.cli.run import run_update

    run_update(saved, words, given, typed)


@commands.command(
    cls=Command,
    params=[
        *(flags.FORECAST + flags.AVERAGES + flags.SUMMARY + flags.DERIVED),
        *(flags.READING + flags.OUTPUT),
    ],
)
@click.argument("saved", metavar="FIT")
@click.argument("predict", metavar="[FILE]", required=False)
def predict(saved: str, **given: Any) -> None:
    """Forecast from a saved fit.

    FIT was written by fit --save. FILE has the rows to forecast.

    \b
    Examples:
      plainbayes predict trend.nc next_year.csv --output forecasts.csv
      plainbayes predict trend.nc --at year=1986 --at miles=8e11 --above 30
    """
    from plainbayes.cli.run import run_predict

    run_predict(saved, given)


@commands.command(cls=Command, params=[*flags.COMPARING, *flags.TABLE_OUTPUT])
@click.argument("saved", nargs=-1, metavar="FIT FIT...")
def compare(saved: tuple[str, ...], **given: Any) -> None:
    """Rank saved fits by how well they predict.

    Each FIT was written by fit --save, from the same rows.

    \b
    Example:
      plainbayes compare constant.nc trend.nc
    """
    from plainbayes.cli.run import run_compare

    run_compare(saved, given)


@commands.command("sample-size", cls=Command, params=[*flags.PLAN])
def sample_size(**given: Any) -> None:
    """Say how large each arm of an experiment must be.

    \b
    Examples:
      plainbayes sample-size --baseline 5% --lift 10%
      plainbayes sample-size --family normal --difference 2 --sd 15
    """
    from plainbayes.cli.run import run_sample_size

    run_sample_size(given)


@commands.command(cls=Command, params=[*flags.FIT_OUTPUT])
@click.pass_obj
def demo(typed: list[str], **given: Any) -> None:
    """Forecast airline accidents from a bundled table.

    \b
    Example:
      plainbayes demo --report airline.html
    """
    from plainbayes.cli.run import run_demo

    run_demo(given, typed)
