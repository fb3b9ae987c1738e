import numpy as np
import pytest
from numpy.testing import assert_allclose

import tetherfit as tt
from benchmarks.experiments import quadratic_terms


def coded(q, **options):
    sheet = tt.make_design({f"x{i}": (-1, 1) for i in range(q)}, **options)
    return sheet.filter(like="x").to_numpy(), sheet.get("block", 1 + 0 * sheet["run"]).to_numpy()


@pytest.mark.parametrize(
    ("q", "corners"),
    [(2, 4), (3, 8), (4, 16), (5, 16), (6, 32), (7, 64), (8, 64), (11, 128), (12, 256)],
)
def test_a_composite_design_is_rotatable_on_the_usual_fraction(q, corners, rng):
    x, _ = coded(q)
    assert (np.abs(x) == 1).all(axis=1).sum() == corners
    design = np.column_stack([np.ones(len(x)), quadratic_terms(x)])
    points = rng.normal(size=(9, q))
    rows = np.column_stack(
        [np.ones(9), quadratic_terms(points / np.linalg.norm(points, axis=1)[:, None])]
    )
    variances = np.vecdot(rows @ np.linalg.inv(design.T @ design), rows)
    assert np.ptp(variances) < 0.01 * variances[0]


@pytest.mark.parametrize(
    ("kind", "q", "blocks"),
    [
        *(
            ("composite", *each)
            for each in ((2, 2), (3, 3), (4, 3), (5, 2), (5, 5), (6, 9), (12, 9))
        ),
        *(("box-behnken", *each) for each in ((4, 3), (5, 2), (6, 2), (7, 2))),
    ],
)
def test_blocks_are_orthogonal_to_the_surface(kind, q, blocks):
    x, labels = coded(q, kind=kind, blocks=blocks)
    terms = quadratic_terms(x)
    assert np.linalg.matrix_rank(terms - terms.mean(axis=0)) == terms.shape[1]
    means = [terms[labels == block].mean(axis=0) for block in range(1, blocks + 1)]
    assert_allclose(means - terms.mean(axis=0), 0, atol=0.005)
    assert (np.diff(labels) >= 0).all()


@pytest.mark.parametrize(("q", "edges"), [(3, 12), (4, 24), (5, 40), (6, 48), (7, 56)])
def test_box_behnken_designs_have_their_published_sizes(q, edges):
    assert coded(q, kind="box-behnken")[0].any(axis=1).sum() == edges


def test_axial_runs_keep_within_the_limits_and_the_sheet_keeps_its_coding(rng):
    factors = {"sugar": (0.1, 0.7), "temp": (150, 200), "charge": (-1, 3)}
    sheet = tt.make_design(factors, "y", blocks=3, bounds={"temp": (None, 205), "sugar": (None, 9)})
    assert sheet[list(factors)].agg(["min", "max"]).T.to_numpy().tolist() == [
        [0, 0.8],
        [145, 205],
        [-2.27, 4.27],
    ]
    assert len(sheet.attrs["notes"]) == 2
    fit = tt.fit_surfaces(sheet.assign(y=rng.normal(size=20)), list(factors), "y", block="block")
    assert_allclose(list(fit.coding.values()), [(0.4, 0.3), (175, 25), (1, 2)])


def test_a_seed_sets_the_order():
    first, again, other = (coded(3, rng=seed)[0].tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert sorted(first) == sorted(other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blocks": 3}, "can have 1 or 2 blocks"),
        ({"kind": "box-behnken"}, "3 to 7 factors"),
        ({"bounds": {"a": (0.5, 9)}}, "outside its bounds"),
        ({"responses": "Run"}, "two columns"),
        ({"axial": "far"}, '"rotatable"'),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(tt.InputError, match=message):
        tt.make_design({"a": (0, 1), "b": (0, 1)}, **options)
