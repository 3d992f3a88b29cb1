import numpy as np
import pytest

from tests.filters.scenes import f_score, scene
from uavloc import filter_matches
from uavloc.filters.rfm_ad import cof_factor, lof_factor, rfm_ad_factor
from uavloc.settings.filters import PublishedRfmAdSettings


def papers_factors(matches, k):
    """LOF, the improved COF and RFM-AD, from the paper's definitions on the full matrix."""
    x, y = matches.query_xy, matches.target_xy
    dx, dy, dm = (
        np.linalg.norm((part[:, None] - part) / np.ptp(part, axis=0), axis=2)
        for part in (x, y, x - y)
    )
    d = dx + dy + (1 + 15 * np.exp(-np.minimum(dx, dy))) * dm
    np.fill_diagonal(d, np.inf)

    def lof(pool):
        near = pool[np.argsort(d[:, pool], axis=1)[:, :k]]
        distances = np.take_along_axis(d, near, 1)
        density = 1 / np.maximum(distances, distances[near, -1]).mean(axis=1)
        return density[near].mean(axis=1) / density

    near, chaining = np.argsort(d, axis=1)[:, :k], np.zeros(len(d))
    for p in range(len(d)):
        path, rest = [p], list(near[p])
        for i in range(1, k + 1):
            gaps = d[np.ix_(path, rest)].min(axis=0)
            chaining[p] += 2 * (k + 1 - i) / ((k + 1) * k) * gaps.min()
            path.append(rest.pop(gaps.argmin()))
    cof = k * chaining / chaining[near].sum(axis=1).max()
    return lof(np.arange(len(d))), cof, lof(np.flatnonzero(cof <= 0.2))


@pytest.mark.parametrize("turn_deg", [0, 8])
def test_the_tree_search_gives_the_factors_of_the_full_matrix(turn_deg):
    matches, settings = scene(turn_deg=turn_deg)[0], PublishedRfmAdSettings()
    lof, cof, guided = papers_factors(matches, k=16)
    assert lof_factor(matches, settings) == pytest.approx(lof, rel=1e-3)
    assert cof_factor(matches, settings) == pytest.approx(cof, rel=1e-3)
    in_doubt = guided < 5
    assert rfm_ad_factor(matches, settings)[in_doubt] == pytest.approx(guided[in_doubt], rel=1e-3)
    assert (filter_matches(matches, "rfm-ad-published") == (guided <= 2.5)).all()
    assert (filter_matches(matches, "lof") == (lof <= 1.7)).all()
    assert (filter_matches(matches, "cof") == (cof <= 0.4)).all()


@pytest.mark.parametrize("case", [{"turn_deg": 180}, {"wrong": 0}])
def test_the_default_survives_what_the_published_form_does_not(case):
    matches, right = scene(**case)
    assert f_score(filter_matches(matches, "rfm-ad-published"), right) < 0.5
    assert f_score(filter_matches(matches, "rfm-ad"), right) > 0.98
