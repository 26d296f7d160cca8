import json
from pathlib import Path

import pytest

from hlf.errors import InputError
from hlf.evaluation.trec import score_run

CASES = sorted(path.parent for path in Path(__file__).parent.glob("nist/*/run.txt"))
RUN = "1001 Q0 a 1 3 x\n1001 Q0 b 2 2 x\n1001 Q0 c 3 1 x\n"
QRELS = "1001 0 a 1\n1001 0 b 0\n1001 0 c 1\n"


@pytest.fixture
def score(tmp_path):
    def score(run=RUN, qrels=QRELS, encoding="utf-8", **options):
        (tmp_path / "run").write_bytes(run.encode(encoding))
        (tmp_path / "qrels").write_bytes(qrels.encode(encoding))
        return score_run(tmp_path / "run", tmp_path / "qrels", **options)

    return score


def assert_as_nist(case):
    expected = json.loads((case / "expected.json").read_text())
    trec_eval = expected.get("trec_eval_10_c") or expected["trec_eval_10"]
    checks = [("qrels4.txt", 5, "ap", trec_eval, "map")]
    checks += [("qrels4.txt", 5, "inf_ap", trec_eval, "infAP")]
    if (case / "qrels5.txt").exists():
        checks += [("qrels5.txt", 5, "ap", trec_eval, "map")]
        for limit in (1000, 2000):
            checks += [("qrels5.txt", limit, "xinf_ap", expected[f"sample_eval_{limit}"], "infAP")]
    for qrels, limit, ours, nist, theirs in checks:
        metrics = score_run(case / "run.txt", case / qrels, limit).metrics
        found = {topic: row[ours] for topic, row in metrics["concepts"].items()}
        found = {topic: value for topic, value in found.items() if value is not None}
        found["all"] = metrics[f"mean_{ours}"]
        wanted = {topic: row[theirs] for topic, row in nist.items()}
        assert found == pytest.approx(wanted, abs=1e-9, rel=0), (case.name, ours, limit)
        json.dumps(metrics, allow_nan=False)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_scores_are_nists(case):
    assert_as_nist(case)


def test_scores_are_nists_on_long_and_real_runs(shared):
    runs = list(shared.glob("trecvid/scoring/*/run.txt"))
    assert len(runs) > len(CASES)
    for run in runs:
        assert_as_nist(run.parent)


def test_xinf_ap_weighs_strata_and_stops_at_the_limit(score):
    # Half of stratum 2 is judged, so its one hit stands for two, of three in all.
    qrels = "1001 0 a 2 1\n1001 0 z 2 -1\n1001 0 c 1 1\n"

    assert score(qrels=qrels, limit=2).metrics["mean_xinf_ap"] == pytest.approx(2 / 2)
    assert score(qrels=qrels).metrics["mean_xinf_ap"] == pytest.approx((2 + 2 / 3) / 3, abs=1e-4)


def test_curves_are_interpolated_and_estimated_from_the_sample(score):
    half_judged = "1001 0 a -1\n1001 0 b -1\n1001 0 c 1\n1001 0 z 1\n"

    assert score().curves == {"1001": [1] * 6 + [2 / 3] * 5}
    assert score(qrels=half_judged).curves == {"1001": [2 / 3] * 6 + [0] * 5}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t").replace("\n", " \r"),
        lambda text: "# a comment\n\n" + text.replace(" ", "  ").rstrip(),
    ],
)
def test_files_as_editors_save_them(score, save):
    assert score(save(RUN), save(QRELS)) == score()


def test_a_repeated_judgment_counts_once_and_grades_are_relevant(score):
    assert score(qrels=QRELS + "1001 0 c 2\n").metrics["mean_ap"] == pytest.approx(5 / 6)


def test_topics_in_one_file_only_are_noted(score):
    missing, extra = score(RUN + "7 0 a 1 1 x\n", QRELS + "8 0 a 1\n").notes

    assert missing.endswith("a score of 0: 8.")
    assert extra.endswith("ignored: 7.")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"run": RUN + "\n1001 0 d 4 1\n"}, "run, line 5: expected 6 fields"),
        ({"run": RUN + "1001 0 d 4 0,5 x\n"}, 'run, line 4: the score "0,5"'),
        ({"run": RUN + "1001 0 d 4 nan x\n"}, 'run, line 4: the score "nan"'),
        ({"run": RUN + "1001 0 a 4 0 x\n"}, "run, line 4: .* a second time"),
        ({"run": QRELS, "qrels": RUN}, "run, line 1: expected 6 fields"),
        ({"run": RUN.replace("1001", "1")}, "plus 1000"),
        ({"qrels": QRELS + "1001 0 d P\n"}, 'qrels, line 4: the judgment "P"'),
        ({"qrels": QRELS + "1001 0 d 1 1\n"}, "qrels, line 4: 5 fields, where earlier"),
        ({"qrels": QRELS + "1001 0 a 0\n"}, "qrels, line 4: an earlier line judges a"),
        ({"qrels": "\n"}, "qrels is empty"),
        ({"encoding": "utf-16"}, "save it as UTF-8"),
    ],
)
def test_bad_input_is_named(score, given, message):
    with pytest.raises(InputError, match=message):
        score(**given)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone"):
        score_run(tmp_path / "gone", tmp_path)
