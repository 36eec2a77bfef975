"""The flags, in the groups that commands share. Nothing here imports NumPy, so --help is quick."""

import re
from math import isfinite
from typing import Any

import click

from plainbayes.modelling.families import FAMILIES

PICTURES = (
    "posterior",
    "update",
    "trace",
    "fit",
    "forest",
    "shrinkage",
    "funnel",
    "rootogram",
    "density",
    "effect",
    "pairs",
    "shares",
    "survival",
)
KINDS = ("outcome", "expected", "rate", "median", "quantile", "survival", "probability")
_THOUSANDS = re.compile("[1-9][0-9]{0,2}(,[0-9]{3})+")
# The first = outside brackets: a name such as bs(x, df=4)[1] has one of its own.
_BRACKETED = r"\((?:[^()]|\([^()]*\))*\)|\([^)]*\)|\[[^\]]*\]"  # as in bs(log(x), df=5)[1]
_PAIR = re.compile(rf"((?>[^=(\[]|{_BRACKETED})+)=(.+)", re.DOTALL)


class Flag(click.Option):
    """An option that --help lists under a heading."""

    heading = "Options"


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Help"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=26)


def without_grouping(text: str) -> str:
    """A number less any commas that group its thousands, as in 200,000."""
    return text.replace(",", "") if _THOUSANDS.fullmatch(text) else text


def _number_or_name(text: str) -> float | str:
    try:
        return float(without_grouping(text))
    except ValueError:
        return text


def _number(text: str) -> float:
    number = click.FLOAT(text)
    if not isfinite(number):
        raise click.BadParameter(f"{text!r} is not a finite number.")
    return number


def _round_number(text: str) -> float:
    return _number(without_grouping(text))


def _margin(text: str) -> float | str:
    return text if text.endswith("%") else _number(text)


def _share(text: str) -> float:
    """A number, or a percentage of 1."""
    return _number(text[:-1]) / 100 if text.endswith("%") else _number(text)


def _shares(text: str) -> str | list[float] | dict[str, float]:
    if text == "equal":
        return text
    parts = [part.strip().rpartition("=") for part in re.split("[,/]", text)]
    named = {name.strip(): _share(share) for name, _, share in parts}
    if named.keys() == {""}:
        return [_share(share) for _, _, share in parts]
    if "" in named or len(named) < len(parts):
        raise click.BadParameter("Name each arm once, as in A=90,B=10, or name none.")
    return named


def _pairs(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        if not (found := _PAIR.fullmatch(text)):
            raise click.BadParameter(f"{text!r} is not of the form {flag.metavar}.")
        if (name := found[1].strip()) in pairs:
            raise click.BadParameter(f"{name} is given twice.")
        pairs[name] = found[2].strip()
    return pairs


def _priors(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> Any:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    if {"flat", "jeffreys"} & {*given}:
        raise click.BadParameter("flat or jeffreys sets every prior, so it must stand alone.")
    return _pairs(context, flag, given) or None


def _numbers(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> Any:
    return [_number(part) for text in given for part in text.split(",")] or None


def _row_and_points(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> Any:
    plain = tuple(text for text in given if re.fullmatch(r"[-+.\d][-+.,\de ]*", text))
    row = _pairs(context, flag, tuple(text for text in given if text not in plain))
    return row, _numbers(context, flag, plain)


def _values(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> Any:
    return {name: _number(text) for name, text in _pairs(context, flag, given).items()}


def _limits(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> Any:
    pairs = _pairs(context, flag, given).items()
    return {name: _numbers(context, flag, (ends,)) for name, ends in pairs} or None


def _codes(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> Any:
    """Codes for every column, or else for each named one."""
    codes: dict[str, list[str]] = {}
    for text in given:
        column, _, listed = text.rpartition("=")
        codes.setdefault(column.strip(), []).extend(listed.split(","))
    if "" in codes and len(codes) > 1:
        raise click.BadParameter("Name the column for all the codes, as in age=999, or for none.")
    return codes.get("", codes) or None


def _flag(usage: str, text: str, **options: Any) -> Flag:
    """`usage` is the flag and its value as --help shows them. Values between bars are choices."""
    name, _, value = usage.partition(" ")
    if "|" in value:
        options["type"] = click.Choice(value.split("|"))
    if "callback" in options:
        options["multiple"] = True
    if not value:
        return Flag([name], help=text, is_flag=True, **options)
    return Flag([name], help=text, metavar=value, **options)


def _under(heading: str, *flags: Flag) -> list[click.Parameter]:
    for flag in flags:
        flag.heading = heading
    return list(flags)


def take(given: dict[str, Any], flags: list[click.Parameter]) -> dict[str, Any]:
    """The values of those flags that were given, by name."""
    values = {str(flag.name): given.get(str(flag.name)) for flag in flags}
    return {name: value for name, value in values.items() if value not in (None, (), {})}


MODEL = _under(
    "The model",
    _flag("--family FAMILY", "; ".join(f"{name}: {use}" for name, use in FAMILIES.items()) + "."),
    _flag("--trials COLUMN", "The trials of each row: a column, or one number."),
    _flag("--exposure COLUMN", "The time, distance or population of each row, or one number."),
    _flag("--se COLUMN", "The known standard error of each measurement, or one number."),
    _flag("--by COLUMN", "An answer for each group. Repeat it, or use commas.", multiple=True),
    _flag("--pool", "Let the groups of --by borrow from each other."),
    _flag("--cluster COLUMN", "The unit that was randomised or sampled, such as the user."),
    _flag("--robust", "Take each row as such a unit, for intervals that trust the model less."),
    _flag("--survey-weights COLUMN", "Sampling weights, to estimate the population's value."),
    _flag("--prior NAME=DIST", "As 'p=beta(4, 4)'; flat or jeffreys sets all.", callback=_priors),
    _flag("--formula NAME=TERMS", "Predictors of another parameter: sigma=arm.", callback=_pairs),
    _flag(
        "--link LINK",
        "The scale on which predictors add up: log, logit, probit, cloglog, identity.",
    ),
    _flag("--reference COLUMN=LEVEL", "A predictor's reference level.", callback=_pairs),
    _flag("--drop-missing", "Leave out rows with missing values, and count them."),
)
OUTCOME = _under(
    "The outcome",
    _flag("--zeros inflated|hurdle", "Zeros come from a process of their own."),
    _flag("--levels A,B,C", "The categories, from lowest to highest.", multiple=True),
    _flag("--event COLUMN", "True where the event was seen, or a test such as 'status == 2'."),
    _flag("--censored COLUMN", "Holds left, right or none. Cells such as <5 need no flag."),
    _flag("--upper COLUMN", "Upper limits, where the outcome is the lower. A blank is none."),
    _flag("--truncated LOW,HIGH", "No row outside could be seen: numbers, columns or blanks."),
    _flag("--weights COLUMN", "How many rows each row stands for."),
)
NEW_SIZES = _under(
    "The new rows",
    *(
        _flag(f"--{name} N", "One number for every row, if no column has it.", type=_round_number)
        for name in ("trials", "exposure", "se")
    ),
)
FITTING = _under(
    "Fitting",
    _flag("--method auto|exact|nuts|pymc|grid", "auto, the default, is exact where that exists."),
    _flag("--seed N", "The same seed gives the same result.", type=int),
    _flag("--chains N", "Default: 4.", type=int),
    _flag("--draws N", "For each chain. Default: 1000.", type=int),
    _flag("--points N", "The points of a grid, for each parameter.", type=int),
    _flag("--limits NAME=LOW,HIGH", "The ends of a grid.", callback=_limits),
)
SUMMARY = _under(
    "The summary",
    _flag("--about COLUMN", "The predictor of interest. It leads the sentences and the picture."),
    _flag("--widths W", "Of the intervals, as in 0.5,0.95. Default: 0.95.", callback=_numbers),
    _flag("--point median|mean|mode", "The estimate. Default: median."),
    _flag("--interval qi|hdi", "Equal tails (the default), or highest density."),
    _flag("--per N", "Give rates per N, as in 100000.", type=_round_number),
    _flag("--above X", "The probability that the answer or forecast is above X.", type=_number),
    _flag("--below X", "The same for below X; with --above, for between.", type=_number),
    _flag("--of NAME", "The variable that --above and --below speak of."),
)
DERIVED = _under(
    "Derived from the parameters",
    _flag("--derive [NAME=]EXPRESSION", "As 'ld50=-Intercept/dose'. Repeatable.", multiple=True),
    _flag("--r2", "The share of the variance that the model explains."),
    _flag("--bayes-factor NAME=VALUE", "For that value, against its --prior.", callback=_values),
)
NEW_FILE = _under(
    "Forecasts",
    _flag("--predict FILE", "Forecast each row of this table."),
    _flag("--predict-sheet SHEET", "Its sheet."),
    _flag("--predict-header-row N", "Its row of column names.", type=int),
)
FORECAST = _under(
    "Forecasts",
    _flag(
        "--at NAME=VALUE",
        "Forecast one typed row. Repeat it for each column. Plain numbers, as in 180,365, are the "
        "times of --kind survival, or the levels of --kind quantile.",
        callback=_row_and_points,
    ),
    _flag(
        "--kind KIND",
        "outcome (a future value, the default), expected (its mean), rate, median, quantile, "
        "survival, or probability (of each category).",
        type=click.Choice(KINDS),
    ),
    _flag(
        "--beyond LIMIT",
        "A number, or a column of the new rows, that the outcome is known to pass: a deductible, "
        "or an age reached. The forecast is of the excess.",
        type=_number_or_name,
    ),
    _flag("--total", "Forecast the sum of the rows, or add up an --effect."),
    _flag("--versus NAME=VALUE", "Contrast --at with the row so changed.", callback=_pairs),
    _flag(
        "--scale difference|ratio|lift|odds_ratio", "Of --versus or --effect. Default: difference."
    ),
)
AVERAGES = _under(
    "Averages over the rows",
    _flag("--average", "The outcome's mean, averaged over the rows."),
    _flag("--effect COLUMN", "How that average changes with a column. Takes --scale and --total."),
    _flag("--set NAME=VALUES", "First set a column in every row: smoke=0,1.", callback=_pairs),
    _flag("--average-by COLUMN", "Average each subgroup apart. Repeatable.", multiple=True),
    _flag("--over FILE", "Average over this table's rows instead."),
    _flag("--over-weights COLUMN", "Weight the rows by this column."),
    _flag("--step X", "The change in a number, for --effect. Default: 1.", type=_number),
)
CHECKS = _under(
    "Model checks",
    _flag("--check/--no-check", "On by default; off with --json and no --report.", default=None),
    _flag("--along COLUMN", "Look for a trend along this column."),
    _flag("--check-by COLUMN", "Look for differences between this column's groups."),
)
GROUPS = _under(
    "Comparing groups",
    _flag("--group COLUMN", "The arms to decide between, after any model.", multiple=True),
    _flag("--within COLUMN", "Decide in each of these segments too.", multiple=True),
    _flag("--split SHARES", "Check the arms' sizes: equal, 90,10 or A=90,B=10.", type=_shares),
    _flag("--baseline GROUP", "The group that the others are compared with."),
    _flag("--best highest|lowest", "Which end wins. Without it, no arm is recommended."),
    _flag("--margin X", "The least gain that counts: 0.01, or 2% of the baseline.", type=_margin),
    _flag("--category LABEL", "Compare the groups on this category's share."),
    _flag("--until TIME", "Compare mean times up to here. Default: the follow-up.", type=_number),
    _flag("--top K", "Rank the groups, with each one's chance of the top K.", type=int),
    _flag("--ratio", "Show a meta-analysis of log ratios as ratios."),
)
PLAN = _under(
    "The experiment",
    _flag("--family FAMILY", "binomial (the default), poisson or normal.", default="binomial"),
    _flag("--baseline X", "Today's proportion, rate or mean: 0.05, or 5%.", type=_share),
    _flag("--lift X", "The least relative change to detect: 0.1, or 10%.", type=_share),
    _flag("--difference X", "The same as a difference, in place of --lift.", type=_number),
    _flag("--sd X", "The standard deviation of single measurements.", type=_number),
    _flag("--probability P", "That a winner needs. Default: 0.975.", type=_share, default="0.975"),
    _flag("--power P", "The chance of finding it. Default: 0.8.", type=_share, default="0.8"),
    _flag("--json", "Print JSON, and nothing else."),
)
READING = _under(
    "Reading a file that is ambiguous",
    _flag("--sheet SHEET", "A workbook's sheet, by name or position."),
    _flag("--decimal .|,", "The decimal mark."),
    _flag("--delimiter CHARACTER", "What separates the cells, or tab."),
    _flag("--encoding NAME", "Such as cp1252."),
    _flag("--header-row N", "The row of column names.", type=int),
    _flag("--totals drop|keep", "What to do with rows that look like totals."),
    _flag("--na-values CODES", "Mean missing, as in 999,-99 or age=999.", callback=_codes),
)
TABLE_OUTPUT = _under(
    "Output",
    _flag("--json", "Print JSON at full precision, and nothing else."),
    _flag("--output FILE.csv", "Write the main table. Also .tsv and .parquet."),
)
COMPARING = _under(
    "What is predicted",
    _flag("--future COLUMN", "Each row from earlier rows. The default with walk() or ar()."),
    _flag("--leave-out COLUMN", "Each row without any row of its group."),
    _flag("--single-rows", "Each row from all the others, even with walk() or ar()."),
) + _under("Output", _flag("--pointwise FILE.csv", "Write each row's score under each model."))
OUTPUT = TABLE_OUTPUT + _under(
    "Output", _flag("--plot FILE.png", "Draw the answer. Also .svg and .pdf.")
)
FIT_OUTPUT = OUTPUT + _under(
    "Output",
    _flag("--plot-kind " + "|".join(PICTURES), "Draw this picture instead."),
    _flag("--plot-along COLUMN", "The predictor whose effect is drawn."),
    _flag("--plot-by COLUMN", "Draw a line for each value of this predictor or grouping."),
    _flag("--plot-at NAME=VALUE", "Hold a predictor, in place of averaging it.", callback=_pairs),
    _flag("--plot-lines N", "Draw N curves in place of the band.", type=int),
    _flag("--plot-prior", "Draw the prior in place of the posterior.", default=None),
    _flag("--report FILE.html", "Write one page with the answer, pictures and checks."),
    _flag("--title TEXT", "The report's title."),
    _flag("--save FILE.nc", "Save the fit, for predict and compare."),
    _flag("--keep COLUMN", "Save this unused column with the fit. Repeatable.", multiple=True),
)
