"""Advice that leads on to a model that answers the question, and checks of a clustered fit."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.cli import main
from validation import advice_ways as ways

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def flat(formula, table, **options):
    return pb.normal(formula, table, priors="flat", **options).fit()


def pasted(checks, data):
    """The model that the printed advice builds, which must be the one that is advised."""
    model = eval(checks.advice[checks.advice.index("pb.") :], {"pb": pb, "data": data})
    assert repr(model) == repr(checks.advised)
    return model


def panel(rng, users=40):
    """Five skewed visits a user. The arm and the age are the user's, and users differ widely."""
    user = np.repeat(np.arange(users), 5)
    y = rng.normal(0, 2, users)[user] + rng.exponential(size=len(user))
    table = {"y": y, "user": user, "arm": user % 2, "age": rng.uniform(20, 80, users)[user]}
    return pd.DataFrame(table).assign(week=np.tile(range(5), users), site=user // 4)


def test_codes_in_several_columns_are_left_out_at_once(rng):
    data = pd.DataFrame({"age": rng.integers(20, 80, 100), "net pay": rng.integers(10, 90, 100)})
    data["y"] = rng.normal(data["age"])
    data.loc[:19, "age"], data.loc[20:22, "net pay"] = 999, -99
    checks = flat("y ~ age + `net pay`", data).check()
    assert checks.advice.startswith("999 in age and -99 in net pay look like")
    slope = pasted(checks, data).fit()["age"]
    assert slope.mean() == pytest.approx(flat("y ~ age + `net pay`", data[23:])["age"].mean())


def test_a_code_among_counts_is_not_taken_for_dispersion(rng):
    checks = pb.poisson("y", {"y": np.append(rng.poisson(3, 90), [999] * 10)}).fit().check()
    assert checks.harm == "estimate" and checks.advised.structure.observations.count == 90


def test_the_command_that_leaves_out_a_code_runs(rng, tmp_path, capsys):
    path = tmp_path / "ages.csv"
    pd.DataFrame({"age": np.append(rng.integers(20, 80, 58), [999, 999])}).to_csv(path, index=False)
    main(["fit", str(path), "age", "--family", "normal"])
    command = shlex.split(capsys.readouterr().out.rpartition("plainbayes ")[2])
    assert command[-3:] == ["--drop-missing", "--na-values", "age=999"]
    assert not main(command)
    assert "58 rows" in capsys.readouterr().out


def test_a_ceiling_is_taken_as_censoring_unless_it_is_a_natural_bound(rng):
    y = rng.normal(55, 10, 200)
    data = pd.DataFrame({"y": np.minimum(y, 60)})
    checks = flat("y", data).check()
    mean = pasted(checks, data).fit()["mu"]
    assert checks.harm == "estimate"
    assert mean.mean() == pytest.approx(y.mean(), abs=2 * mean.sd())
    assert flat("y", data + 40).check().harm == "forecasts"


def test_a_cycle_that_neighbours_do_not_show_is_found(rng):
    dates = pd.date_range("2010-01-01", periods=48, freq="QS")
    y = rng.normal(np.tile([2, 0, -2, 0], 12))
    checks = flat("y", {"y": y, "date": dates}).check()
    assert list(checks.harms) == ["season"] and "y ~ season(date)" in checks.advice


def test_a_level_that_wanders_under_noise_usually_gets_a_walk(rng):
    tables = [ways.wandering_level(rng)[0] for _ in range(6)]
    walks = sum("walk(date)" in flat("sales ~ campaign", x).check().advice for x in tables)
    assert walks >= stats.binom.ppf(0.001, 6, 0.9)


def test_a_step_among_alike_neighbours_is_kept_from_a_hidden_trend(rng):
    t = np.arange(300)
    table = {"y": ways.fading(rng, 1, 0.4, 300), "step": 1 * (t > 200), "day": t}
    assert "y ~ step + day + ar(day)" in flat("y ~ step", table).check().advice


def test_hazards_that_cross_are_never_sent_to_a_proportional_model(rng):
    table = {"arm": np.arange(400) % 2}
    table["t"] = rng.lognormal(0, np.where(table["arm"], 2, 0.5))
    checks = pb.weibull("t ~ arm", table).fit().check()
    assert {"shape", "spread"} <= {*checks.harms}
    assert "pb.survival(" not in " ".join(checks["advice"])


def test_amounts_with_a_lognormal_shape_get_the_lognormal(rng):
    checks = pb.gamma("y", {"y": rng.lognormal(0, 0.4, 1500)}).fit().check()
    assert checks.harm == "forecasts" and checks.advised.structure.request.family == "lognormal"


def test_heavy_tails_on_both_sides_do_not_condemn_a_student_t(rng):
    errors = rng.normal(0, np.where(np.arange(300) % 12, 1, 40))
    checks = pb.student_t("y", {"y": np.append(errors, -errors)}).fit().check()
    assert checks.harms["shape"] != "estimate"


def test_too_few_units_for_cluster_get_a_group_term(rng):
    site, x = np.arange(700) % 7, rng.normal(size=700)
    table = {"y": rng.random(700) < 0.1 + site / 8, "x": x, "site": site}
    advised = pb.binomial("y ~ x", table).fit().check().advised
    assert advised.structure.request.formula == "y ~ x + (1 | site)"


def test_a_sound_clustered_fit_seldom_fails_and_says_what_was_not_checked(rng):
    found = [flat("y ~ arm", panel(rng), cluster="user").check(by="site") for _ in range(12)]
    assert sum(not one.passed for one in found) <= stats.binom.ppf(0.999, 12, 0.05)
    sentence = next(one for one in found if one.passed).sentence()
    assert "trend (week)" in sentence and "single values are not checked" in sentence


def test_a_clustered_fit_keeps_its_units_when_it_misses_a_curve(rng):
    data = panel(rng, 80)
    data["y"] += (data["age"] - 50) ** 2 / 100
    checks = flat("y ~ age", data, cluster="user").check()
    assert checks.harms["curve"] == "estimate"
    assert pasted(checks, data).structure.request.cluster == "user"


def test_larger_units_take_the_place_of_those_inside_them(rng):
    data = panel(rng, 120).assign(arm=lambda rows: rows["site"] % 2)
    data["y"] += rng.normal(0, 3, 30)[data["site"]]
    checks = flat("y ~ arm", data, cluster="user").check()
    assert checks.harms == {"groups": "interval"}
    assert checks.advised.structure.request.cluster == "site"


def test_one_unit_that_decides_the_uncertainty_fails(rng):
    data = panel(rng)
    data.loc[data["user"] == 3, "y"] += 200
    checks = pb.normal("y", data[["y", "user"]], cluster="user").fit().check()
    assert checks.harms == {"units": "interval"} and checks.advised is None


def test_groups_whose_hazards_have_shapes_of_their_own_are_fitted_apart(rng):
    data = pd.DataFrame({"arm": np.arange(400) % 2})
    data["t"] = rng.lognormal(0, np.where(data["arm"], 2, 0.5))
    checks = pb.weibull("t ~ arm", data, formulas={"shape": "arm"}).fit(seed=1).check()
    assert checks.advice.endswith('pb.survival("t", data, by="arm")')
    pasted(checks, data)
