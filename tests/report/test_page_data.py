from pathlib import Path

import numpy as np
import pytest

from hlf.report.html import MAX_PREVIEWS, listed_per_concept, page_data
from tests.report.samples import GREY, explain_left, results_of


@pytest.mark.parametrize("concepts", [1, 40])
def test_previews_and_explanations_are_asked_for_the_top_and_the_mistakes_only(concepts):
    previewed, explained = [], []
    labels = np.zeros((2000, concepts))
    labels[[0, 1999]] = 1
    results = results_of(
        np.linspace(1, 0, 2000).repeat(concepts),
        labels,
        [f"c{index}" for index in range(concepts)],
        previews=lambda rows: previewed.extend(rows) or [GREY] * len(rows),
        explain=lambda concept, rows: explained.extend(rows) or explain_left(concept, rows),
    )
    page_data(results, Path("/out"))
    assert {0, 1, 1999} <= set(previewed)
    assert len(previewed) <= 49
    assert 0 < len(explained) <= min(24 * concepts, MAX_PREVIEWS)


@pytest.mark.parametrize(
    ("shots", "concepts", "listed"),
    [(100_000, 20, 100_000), (1_000_000, 10, 10_000), (100_000, 400, 500), (300, 10_000, 300)],
)
def test_how_many_shots_are_listed(shots, concepts, listed):
    assert listed_per_concept(shots, concepts) == listed
