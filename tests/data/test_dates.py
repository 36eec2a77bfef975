import numpy as np
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.data.dates import read_periods

DATES = pd.date_range("2022-03-31", periods=12, freq="QE")
Y = np.array([40, 36, 37, 30, 28, 27, 21, 22, 17, 16, 12, 11])


@pytest.mark.parametrize(
    "when", [DATES, DATES.tz_localize("UTC"), DATES.date, DATES.strftime("%Y-%m-%d")]
)
def test_dates_count_in_years_also_after_loading(when, tmp_path):
    years = 1970 + (DATES - pd.Timestamp("1970")).days / 365.25
    fit, plain = (pb.normal("y ~ t", {"y": Y, "t": t}, priors="flat").fit() for t in (when, years))
    assert fit["t"].mean() == pytest.approx(plain["t"].mean())
    expected = plain.predict({"t": [1970 + 20454 / 365.25]}).mean()
    for one in (fit, pb.load(fit.save(tmp_path / "fit.nc"))):
        assert one.predict({"t": ["2026-01-01"]}).mean() == pytest.approx(expected)
    assert fit.plot("fit", new={"t": ["2026-01-01"]}).axes[0].get_xlim()[1] > 20454
    with pytest.raises(pb.PlainbayesError, match="A date is needed"):
        fit.predict({"t": [2026]})


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y"])
def test_c_keeps_dates_as_categories(form):
    model = pb.normal("y ~ C(t)", {"y": Y, "t": DATES[:3].strftime(form).repeat(4)})
    assert len(model.structure.regression.design.names) == 3


def test_a_stray_word_does_not_turn_dates_into_categories():
    with pytest.raises(pb.PlainbayesError, match=r"row 11: t is 'soon'\. A date is needed"):
        pb.poisson("y ~ t", {"y": Y, "t": [*DATES[:11].strftime("%Y-%m-%d"), "soon"]})


@pytest.mark.parametrize("form", ["Q%q %Y", "%YQ%q", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"])
def test_checks_follow_quarters_and_local_dates(form):
    table = {"y": Y, "text": DATES.to_period("Q").strftime(form), "step": range(12)}
    fit = pb.poisson("y", table).fit()
    found, expected = (fit.check(along=name) for name in ("text", "step"))
    assert found["observed"][1] == pytest.approx(expected["observed"][1], rel=0.02)
    assert ("rank(" in found.advice) == (form == "%YQ%q")


def test_dates_that_read_both_ways_are_refused_by_checks():
    fit = pb.poisson("y", {"y": Y, "t": [f"01/{month:02}/2022" for month in range(1, 13)]}).fit()
    with pytest.raises(pb.PlainbayesError, match="order is not known"):
        fit.check(along="t")


MONTHS = pd.date_range("2019-01-01", periods=24, freq="MS")
STEP = np.repeat([10, 40], 12)


@pytest.mark.parametrize(
    "test", ["t >= 2020", 't >= "2020-01-01"', '"2019-12-31" < t', "t - 2020 >= 0"]
)
@pytest.mark.parametrize(
    "when",
    [MONTHS, MONTHS.tz_localize("Asia/Tokyo"), MONTHS.to_period("M"), MONTHS.strftime("%Y-%m-%d")],
)
def test_a_comparison_follows_the_calendar(test, when):
    model = pb.poisson(f"y ~ I({test})", {"y": STEP, "t": when})
    assert model.structure.regression.fixed.coded.columns[:, 1].tolist() == (STEP == 40).tolist()


def test_a_loaded_comparison_reads_new_times_on_the_fitted_clock(tmp_path):
    when = MONTHS.tz_localize("Asia/Tokyo")
    fit = pb.poisson("y ~ I(t >= 2020)", {"y": STEP, "t": when}, priors="flat").fit()
    fit = pb.load(fit.save(tmp_path / "fit.nc"))
    texts = ["2019-12-31T14:59:59Z", "2019-12-31T15:00:00Z"]
    for new in (when[11:13].tz_convert("UTC"), ["2019-12-31", "2020-01-01"], texts):
        assert fit.predict({"t": new}, "rate").mean().tolist() == pytest.approx([10, 40], rel=1e-3)


@pytest.mark.parametrize(
    ("test", "message"),
    [('x > "2020-01-01"', "compared with is not"), ('t > "soon"', "not a date")],
)
def test_only_dates_are_compared_with_dates(test, message):
    with pytest.raises(pb.PlainbayesError, match=message):
        pb.poisson(f"y ~ I({test})", {"y": STEP, "t": MONTHS, "x": range(24)})


@pytest.mark.parametrize(
    ("zone", "written"),
    [
        ("America/New_York", ["2020-01-05"]),
        ("America/New_York", pd.to_datetime(["2020-01-05"])),
        ("America/New_York", ["2020-01-05T05:00Z"]),
        (None, pd.to_datetime(["2020-01-05"]).tz_localize("Asia/Tokyo")),
    ],
)
def test_an_update_reads_new_dates_on_the_fitted_clock(zone, written):
    days = pd.date_range("2020-01-01", periods=8, tz=zone)
    formula = 'y ~ I(day >= "2020-01-05")'
    table = pd.DataFrame({"day": days, "y": [1.0, 2, 3, 2, 11, 12, 13, 12]})
    fit = pb.normal(formula, table, priors="jeffreys").fit()
    found = fit.update({"day": written, "y": [17.0]}).model.maximum_likelihood()
    assert found["Intercept"] == pytest.approx(2, abs=1e-4)
    assert found['I(day >= "2020-01-05")[True]'] == pytest.approx(11, abs=1e-4)


def test_an_update_refuses_a_time_that_the_fitted_clock_shows_twice():
    days = pd.date_range("2022-10-01", periods=5, tz="Europe/Berlin")
    fit = pb.normal("y ~ day", {"day": days, "y": [1.0, 3, 2, 5, 4]}, priors="jeffreys").fit()
    with pytest.raises(pb.DataError, match=r"2022-10-30 02:30.*shows twice"):
        fit.update({"day": ["2022-10-30 02:30"], "y": [9.0]})


@pytest.mark.parametrize("form", ["%b-%y", "%b %Y", "%B/%y"])
@pytest.mark.parametrize("step", ["MS", "QS"])
def test_named_months_are_put_in_order(form, step):
    months = pd.date_range("2023-04-01", periods=10, freq=step, tz="UTC")[::-1]
    assert read_periods(pd.Series(months.strftime(form))).tolist() == months.tolist()


@pytest.mark.parametrize(("step", "count"), [("D", 365), ("W", 20), ("ME", 6)])
def test_days_are_not_taken_for_years(step, count):
    days = pd.date_range("2023-01-01", periods=count, freq=step)
    with pytest.raises(pb.DataError, match="or a month and a day"):
        read_periods(pd.Series(days.strftime("%b-%d")))
