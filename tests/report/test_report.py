import re
from html.parser import HTMLParser
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import tetherfit as tt
from benchmarks.experiments import composite, simulate
from benchmarks.oceans import SIGMA

ODD = ["<script>alert(1)</script>", "$5 or $6", "[b]_x"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append((self.lasttag, data))


def test_a_report_opens_with_its_findings_keeps_names_as_text_and_needs_no_network(rng, tmp_path):
    runs = simulate(rng, composite(2, 5), 1, None, 0.1).runs.iloc[:, :3].set_axis(ODD, axis=1)
    fit = tt.fit_surfaces(runs, ODD[:2], ODD[2])
    tt.write_report([fit.optimize({ODD[2]: tt.Maximize(0, 9)}), fit], tmp_path / "out.html")
    page = Page(html := (tmp_path / "out.html").read_text(encoding="utf-8"))

    assert html.index("The most desirable settings") < html.index("<svg") < html.index("<table")
    assert not {tag for tag, _ in page.tags} & {"script", "link", "iframe", "b"}
    links = [
        value
        for _, attrs in page.tags
        for key, value in attrs.items()
        if key.endswith(("href", "src"))
    ]
    assert all(link.startswith(("#", "data:")) for link in links)
    for name in ODD:
        assert {("text", name), ("th", name)} <= set(page.texts)
        assert name in fit.summary()
    assert f"tetherfit {tt.__version__}" in html
    assert re.search(r"13 rows, with the checksum \w{12}", html)


def section():
    return tt.load_example("section")


FITS = {
    "formula": lambda: tt.fit_formula("signal ~ log(1 + time)", tt.load_example("decay")),
    "damped": lambda: tt.fit_linear(
        np.vander(np.arange(9.0) / 9, 5), np.arange(18.0).reshape(9, 2) ** 0.5, damping=0.1
    ),
    "curve": lambda: tt.fit_curve(
        lambda x, a, k: a * np.exp(-k * x), [0, 1, 2, 3], [5, 3, 2, 1], [4, 1]
    ),
    "likelihood": lambda: tt.fit_likelihood(lambda p: -np.sum((p - [1, 900]) ** 2), [0, 0]),
    "line": lambda: tt.fit_line([1, 2, 3, 4], [1, 3, 2, 5], method="sma"),
    "lines": lambda: tt.compare_lines([1, 2, 3, 4], [1, 3, 2, 5]),
    "one factor": lambda: tt.fit_surfaces(
        {"x": [1, 2, 3, 4], "y": [1, 3, 4, 2]}, "x", "y"
    ).optimize({"y": tt.Maximize(2, 5)}),
    "nothing to share": lambda: [
        tt.fit_line([1, 2, 3], [1, 3, 4], method="ols"),
        tt.compare_surfaces({"x": [1, 2, 3, 4], "y": [1, 3, 4, 2]}, "x", "y"),
    ],
    "mixture": lambda: tt.unmix(
        section(),
        tt.load_example("water_masses"),
        sigma=SIGMA,
        tracers=["theta", "salinity", "silicate"],
    ),
    "grid": lambda: tt.unmix(
        section().set_index(["latitude", "pressure"]).to_xarray().expand_dims(time=2).chunk(),
        tt.load_example("water_masses"),
    ),
}


@pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")
@pytest.mark.parametrize("kind", FITS)
def test_every_kind_of_fit_has_a_report_with_plots(kind, tmp_path):
    tt.write_report(FITS[kind](), tmp_path / "out.html")
    tags = [tag for tag, _ in Page((tmp_path / "out.html").read_text(encoding="utf-8")).tags]
    assert {"svg", "table"} <= set(tags)
    assert "pre" not in tags


def test_long_names_and_numbers_neither_overlap_nor_leave_the_figure(rng):
    names = [
        f"A very long name for quantity number {i} (degrees Celsius per hour)" for i in range(5)
    ]
    runs = simulate(rng, composite(4, 6), 1, None, 0.3).runs.iloc[:, :5].set_axis(names, axis=1)
    figure = tt.plot(tt.fit_surfaces(runs * 1500 + 120_000, names[:4], names[4]))
    FigureCanvasAgg(figure).draw()
    texts = [text for axes in figure.axes for text in (axes.xaxis.label, axes.yaxis.label)]
    for axes in figure.axes:
        low, high = axes.get_xlim()
        texts += [tick for tick in axes.get_xticklabels() if low <= tick.get_position()[0] <= high]
    boxes = [each.get_window_extent() for each in (*texts, *figure.texts, *figure.legends)]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.padded(1).contains(*corner) for box in boxes for corner in box.corners())


def test_a_plot_draws_the_fit_and_explains_a_wrong_request(tire, columns, tmp_path):
    fit = tt.fit_surfaces(tire, **columns)
    (axes,) = tt.plot(fit, "eigenvalues", responses="hardness").axes
    assert axes.lines[1].get_xdata().tolist() == fit.eigenvalues.loc["hardness"].tolist()
    with pytest.raises(tt.InputError, match='"contours", "eigenvalues"'):
        tt.plot(fit, "map")
    with pytest.raises(tt.InputError, match="It takes responses, factors and at"):
        tt.plot(fit, response="hardness")
    with pytest.raises(tt.InputError, match=r"end its name in \.html"):
        tt.write_report(fit, tmp_path / "runs.csv")
