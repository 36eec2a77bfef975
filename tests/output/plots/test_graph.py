from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.quantity.drawing.panels import panel

pytestmark = pytest.mark.filterwarnings("error")

TABLE = pd.DataFrame(
    {"y": np.arange(24) % 5, "n": 9, "x": np.sqrt(np.arange(24)), "g": list("abcdefghijkl") * 2}
).assign(**{"$死亡 a very long name of a column, and then some more$": lambda t: 300.0 * t["y"]})
CONJUGATE = {"mu": "normal(0, 2 * sigma)", "variance": "inv_gamma(3, 20)"}
MODELS = {
    "single": (lambda: pb.binomial(6, trials=9), 0, 2),
    "one trial a row": (lambda: pb.binomial([1, 0, 1]), 1, 1),
    "conjugate": (lambda: pb.normal("y", TABLE, priors=CONJUGATE), 1, 3),
    "long name": (lambda: pb.normal(TABLE.columns[-1], TABLE), 1, 2),
    "by": (lambda: pb.poisson("y", TABLE, exposure="n", by="g"), 2, 2),
    "pooled": (lambda: pb.normal("y", TABLE, by="g", pool=True), 2, 4),
    "regression": (lambda: pb.student_t("y ~ x", TABLE), 1, 6),
    "many coefficients": (lambda: pb.poisson("y ~ x + g", TABLE), 1, 3),
    "group term": (lambda: pb.binomial("y ~ x + (x | g)", TABLE, trials="n"), 2, 7),
}


def nodes(figure, drawn):
    roles = ("unknown", "observed", "given", "computed")
    return [patch for role in roles for patch in drawn(figure, role)]


@pytest.mark.parametrize(("make", "plates", "arrows"), MODELS.values(), ids=MODELS)
def test_every_layout_is_complete_and_nothing_collides(drawn, make, plates, arrows):
    figure = make().plot_graph()
    figure.draw_without_rendering()
    assert [len(drawn(figure, name)) for name in ("plate", "arrow")] == [plates, arrows]
    assert len(drawn(figure, "observed")) == 1
    boxes = [patch.get_window_extent() for patch in nodes(figure, drawn)]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    frames = boxes + [patch.get_window_extent() for patch in drawn(figure, "plate")]
    for text in figure.axes[0].texts:
        corners = text.get_window_extent().corners()
        assert any(box.count_contains(corners) == 4 for box in frames), text.get_text()


def test_a_plate_holds_the_rows_and_not_the_parameters(drawn, gaussian):
    priors = {"mu": "normal(120, 5)", "sigma": "cauchy(0, 1)"}
    figure, ax = panel(size=(3, 2))
    assert pb.normal("y", gaussian, priors=priors).plot_graph(ax=ax) is figure
    plate = drawn(figure, "plate")[0].get_window_extent()
    inside = [one for one in nodes(figure, drawn) if plate.overlaps(one.get_window_extent())]
    assert [one.get_label() for one in inside] == ["y"]
    texts = {text.get_text() for text in ax.texts}
    assert {"~ normal(120, 5)", "~ cauchy(0, 1)", "above 0", "20 rows"} <= texts


def test_a_default_priors_degrees_of_freedom_are_not_rounded_away(airline):
    table = airline.assign(a=[*"xy"] * 5, b=[*"pqrst"] * 2)
    figure = pb.normal(
        "deaths ~ (1 | a) + (1 | b)", table, priors={"sigma": "lognormal(5, 1)"}
    ).plot_graph()
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert sum(text.startswith("~ student_t(3, ") for text in texts) == 2


def test_every_regression_is_shown_and_no_nodes_overlap(airline):
    table = airline.assign(arm=[*"AB"] * 5, site=[*"pqrst"] * 2)
    model = pb.student_t("deaths ~ year + (1 | site)", table, formulas={"sigma": "arm"})
    (ax,) = model.plot_graph().axes
    texts = {text.get_text() for text in ax.texts}
    assert {"mu is linear in", "log(sigma) is linear in", "arm", "sigma~arm[B]", "nu"} <= texts
    boxes = [one.get_bbox() for one in ax.patches if one.get_gid() not in ("arrow", "plate")]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_tilde_in_a_name_does_not_split_the_formula(airline):
    table = airline.rename(columns={"deaths": "about~deaths"})
    figure = pb.poisson("`about~deaths` ~ year + offset(log(miles))", table).plot_graph()
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert texts[texts.index("log(rate) is linear in") + 1] == "year"


def test_a_loaded_fit_s_graph_has_its_formula(airline, tmp_path):
    fit = pb.normal("log(deaths) ~ year + miles - miles + offset(accidents)", airline).fit()
    fit.save(tmp_path / "fit.nc")
    (ax,) = pb.load(tmp_path / "fit.nc").model.plot_graph().axes
    texts = [text.get_text() for text in ax.texts]
    assert "year + miles - miles + offset(accidents)" in " ".join(texts)
