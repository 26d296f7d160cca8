import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from hlf.report.plots import plot_bars, plot_lines, plot_recall_precision

NAMES = [r"$\nothing{$", "_first", "雪\udce9"]
SHOWN = [r"$\nothing{$", "_first", r"雪\udce9"]


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """Calls a plotting function, and gives the axes that it saved."""
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *a, **k: (saved.append(a[0]), save(*a, **k)))

    def draw(plot, *args, **kwargs):
        plot(tmp_path / "new" / "plot.png", *args, **kwargs)
        (file,) = (tmp_path / "new").iterdir()
        with Image.open(file) as picture:
            assert picture.format == "PNG"
        return saved[-1].axes[0]

    return draw


def words(texts):
    return [text.get_text() for text in texts]


def test_the_mean_curve_leaves_out_concepts_without_one(drawn):
    falling = np.linspace(1, 0, 11)
    curves = dict(zip(NAMES, [falling, np.zeros(11), falling], strict=True))
    axes = drawn(plot_recall_precision, curves | {"none": [np.nan] * 11})
    assert words(axes.get_legend().get_texts()) == ["mean of concepts", *SHOWN]
    assert axes.lines[0].get_xydata() == pytest.approx(np.c_[falling[::-1], falling * 2 / 3])


def test_among_very_many_lines_only_the_mean_is_named(drawn):
    axes = drawn(plot_recall_precision, {str(number): [0.6, 0.4] for number in range(40)})
    assert words(axes.get_legend().get_texts()) == ["mean of concepts"]
    assert len(axes.lines) == 41
    assert axes.get_ylim() == pytest.approx((0, 1), abs=0.03)


def test_bars_mark_a_missing_value_and_leave_it_out_of_the_mean(drawn):
    axes = drawn(plot_bars, dict(zip(NAMES, [0.5, None, 0.25], strict=True)), "infAP")
    assert words(axes.get_yticklabels()) == SHOWN
    assert words(axes.texts) == ["0.500", "-", "0.250"]
    assert [bar.get_width() for bar in axes.patches] == [0.5, 0, 0.25]
    assert axes.get_title("right") == "mean 0.375"


def test_numbers_are_sorted_with_their_gaps_and_spread(drawn):
    lines, spread = {"sky": [0.5, np.nan, 0.25]}, {"sky": [0.125, np.nan, 0.0]}
    axes = drawn(plot_lines, [200, 50, 100], lines, xlabel="k", ylabel="AP", spread=spread)
    np.testing.assert_equal(axes.lines[0].get_xydata(), [[50, np.nan], [100, 0.25], [200, 0.5]])
    assert axes.dataLim.intervaly.tolist() == [0.25, 0.625]


def test_categories_keep_their_order(drawn):
    x = ["svm", None, 5, NAMES[0]]
    axes = drawn(plot_lines, x, {"sky": [1, 2, 3, 4]}, xlabel=NAMES[0], ylabel="AP", title=NAMES[0])
    assert words(axes.get_xticklabels()) == ["svm", "None", "5", NAMES[0]]
    assert axes.lines[0].get_ydata().tolist() == [1, 2, 3, 4]
