import pickle
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import plainbayes as pb
from plainbayes.quantity.drawing.look import look, plain, png
from plainbayes.quantity.drawing.panels import panel, panels

pytestmark = pytest.mark.filterwarnings("error")


def visible_ticks(axis):
    axis.axes.figure.draw_without_rendering()
    low, high = axis.get_view_interval()
    pairs = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
    return [(value, label) for value, label in pairs if low <= value <= high]


def test_global_settings_stay_as_the_user_set_them():
    pyplot.get_backend()
    with matplotlib.rc_context({"font.size": 31, "text.usetex": True}):
        before = dict(matplotlib.rcParams)
        png(pb.binomial(6, trials=9).fit().plot())
        with pytest.raises(KeyError), look():
            raise KeyError
        assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("size", [(6.4, 3), (2.5, 2)])
@pytest.mark.parametrize(
    ("low", "high"), [(3e-11, 5e-11), (1e9 - 1e-3, 1e9 + 1e-3), (-0.3, 0.3), (0, 1e12)]
)
def test_each_tick_reads_as_its_own_value_and_none_overlap(low, high, size):
    _, ax = panel(size=size)
    ax.plot([low, high], [0, 1])
    ticks = visible_ticks(ax.xaxis)
    assert len(ticks) >= 2
    for value, label in ticks:
        number, _, word = label.get_text().replace(",", "").replace("−", "-").partition(" ")
        read = float(number) * {"": 1, "million": 1e6, "billion": 1e9, "trillion": 1e12}[word]
        assert abs(read - value) < (high - low) / 1000
    boxes = [label.get_window_extent() for _, label in ticks]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert ax.xaxis.get_offset_text().get_text() == ""


def test_categories_keep_their_own_ticks():
    _, ax = panel()
    ax.bar(["north", "south"], [1, 2])
    assert [label.get_text() for _, label in visible_ticks(ax.xaxis)] == ["north", "south"]


def test_users_text_stays_text_in_any_script():
    figure, ax = panel()
    for name in ["_first", r"$\nonsense{$", "死亡者", "मृत्यु", "tab\there"]:
        ax.plot([0, 1], label=plain(name))
    assert len(ax.legend().get_texts()) == 5
    for kind in ("png", "svg", "pdf"):
        figure.savefig(file := BytesIO(), format=kind, bbox_inches="tight")
        assert file.tell() > 1000


def test_long_labels_wrap_and_stay_distinct():
    first, second = (plain("word " * 100 + end) for end in "AB")
    assert first != second
    assert [len(line) <= 40 for line in first.split("\n")] == [True] * 3


def test_pictures_do_not_pile_up_and_the_users_figures_stay():
    pyplot.close("all")
    own = pyplot.figure()
    figures = [panel()[0] for _ in range(30)]
    assert pyplot.gcf() is figures[-1]
    assert pyplot.fignum_exists(own.number)
    assert len(pyplot.get_fignums()) < 20
    assert png(figures[0]).startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error")
def test_a_notebook_keeps_every_picture_until_the_cell_ends(monkeypatch):
    pyplot.close("all")
    monkeypatch.setattr(pyplot, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figures = [panel()[0] for _ in range(25)]
    assert pyplot.get_fignums() == [figure.number for figure in figures]
    pyplot.close("all")


def test_a_notebook_shows_a_returned_picture_once():
    figure, _ = panel()
    open_before = len(pyplot.get_fignums())
    assert figure._repr_mimebundle_()[0]["image/png"].startswith(b"\x89PNG")
    assert len(pyplot.get_fignums()) == open_before - 1


def test_other_threads_stay_out_of_pyplot():
    before = pyplot.get_fignums()
    with ThreadPoolExecutor(1) as pool:
        figure, axes = pool.submit(panels, 1, 2).result()
    assert pyplot.get_fignums() == before
    assert np.shape(axes) == (1, 2)
    assert len(pickle.loads(pickle.dumps(figure)).axes) == 2


def test_ax_must_be_one_panel():
    with pytest.raises(pb.InputError, match="one Matplotlib Axes"):
        panel(panels(1, 2)[1])
