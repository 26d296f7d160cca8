from xml.etree import ElementTree

import numpy as np
import pytest
import pytrec_eval
from sklearn.metrics import average_precision_score

from hlf.errors import InputError
from hlf.evaluation.runs import feature_numbers, write_runs
from hlf.evaluation.trec import score_run


def listed(folder):
    lines = (folder / "run.txt").read_text(encoding="utf-8").splitlines()
    return [(fields[0], fields[2]) for fields in map(str.split, lines)]


def test_pytrec_eval_gives_a_written_run_the_same_score(tmp_path):
    rng = np.random.default_rng(0)
    scores = 1 - rng.random((300, 3)) * 1e-10  # all equal in 32 bits
    labels = rng.integers(-1, 2, size=(300, 3))
    labels[:, 0] = labels[:, 0] > 0
    scores[:, 2] = rng.integers(4, size=300)
    ids = [f"shot{row}_1" for row in range(300)]

    write_runs(tmp_path, ids, ["a", "b", "c"], scores, labels=labels)

    ours = score_run(tmp_path / "run.txt", tmp_path / "qrels.txt").metrics["concepts"]
    with (tmp_path / "run.txt").open() as run, (tmp_path / "qrels.txt").open() as qrels:
        judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"map", "infAP"})
        theirs = judge.evaluate(pytrec_eval.parse_run(run))
    assert list(ours) == sorted(theirs) == ["1001", "1002", "1003"]
    for topic, row in theirs.items():
        assert ours[topic]["ap"] == pytest.approx(row["map"], abs=1e-9)
        assert ours[topic]["inf_ap"] == pytest.approx(row["infAP"], abs=1e-9)
    assert ours["1001"]["ap"] == pytest.approx(average_precision_score(labels[:, 0], scores[:, 0]))


def test_files_hold_the_ranking_and_users_text_stays_text(tmp_path):
    scores = np.array([[0.1, 0.9, np.nan], [0.7, np.nan, np.nan]])

    write_runs(
        tmp_path, ['<é"&', "007"], ["Sky", "=1+1", "x"], scores, numbers={"sKY": 14}, name="my run"
    )

    assert (tmp_path / "run.txt").read_text(encoding="utf-8").splitlines() == [
        "1014 0 007 1 2 my%20run",
        '1014 0 <é"& 2 1 my%20run',
        '1002 0 <é"& 1 1 my%20run',
    ]
    (run,) = ElementTree.parse(tmp_path / "run.xml").getroot()
    assert set(run.attrib) == {"trType", "sysId", "priority", "desc"}
    assert {f.get("fNum"): [(i.get("seqNum"), i.get("shotId")) for i in f] for f in run} == {
        "14": [("1", "007"), ("2", '<é"&')],
        "2": [("1", '<é"&')],
    }
    topics = (tmp_path / "topics.csv").read_text().split()
    assert topics == ["topic,concept", "1014,Sky", "1002,'=1+1", "1003,x"]
    assert not (tmp_path / "qrels.txt").exists()


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 100), ({"length": 9}, 9), ({"priors": [0.07]}, 7), ({"priors": [0.5], "length": 9}, 9)],
)
def test_lists_stop_at_the_limit_or_the_prior(tmp_path, options, count):
    write_runs(tmp_path, [*map(str, range(100))], ["a"], -np.arange(100.0)[:, None], **options)

    assert listed(tmp_path) == [("1001", str(row)) for row in range(count)]


@pytest.mark.parametrize("ids", ["abcd", "dcba", "cadb"])
def test_ties_at_the_limit_do_not_depend_on_row_order(tmp_path, ids):
    write_runs(tmp_path, ids, ["a"], np.zeros((4, 1)), length=2)

    assert listed(tmp_path) == [("1001", "d"), ("1001", "c")]


def test_numbers_may_cover_more_concepts_than_are_ranked():
    assert feature_numbers(["Snow"], {"sky": 14, "snow": 15}) == [15]


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ({"sky": 2}, "both be feature 2"),
        ({"sky": 1014}, "from 1 to 999"),
        ({"sky": "one"}, "from 1 to 999"),
        ({"sky": 14, "snoww": 15}, 'Did you mean "snow"'),
    ],
)
def test_bad_numbers_are_refused(numbers, message):
    with pytest.raises(InputError, match=message):
        feature_numbers(["sky", "snow"], numbers)
