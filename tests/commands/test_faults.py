import errno
import json
import os
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import pytest

import hlf as api
from tests.scenes import QUICK, SMALL, contents, files_up_to, read_metrics, start


def quick(table, *more):
    return ["train", f"data.path={table}", "output=out", *QUICK, *more]


def test_the_same_run_is_left_alone_and_a_different_one_is_refused(hlf, own_table, tmp_path):
    hlf(*quick(own_table))
    before = contents(tmp_path / "out")
    assert "finished already" in hlf(*quick(own_table, "device=cpu")).err
    assert "seed was 0, and is now 1" in hlf(*quick(own_table, "seed=1"), status=1).err
    assert "different run" in hlf("detect", "model=out", "input=photos", "output=out", status=1).err
    pd.read_csv(own_table)[1:].to_csv(own_table, index=False)
    assert "data changed" in hlf(*quick(own_table), status=1).err
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("name", ["scores.csv", "run.json", "model/notes.txt", "tensorboard/x"])
def test_a_users_file_is_never_overwritten(hlf, table, tmp_path, name):
    file = tmp_path / "out" / name
    file.parent.mkdir(parents=True)
    file.write_text("mine")
    assert "does not overwrite" in hlf(*quick(table), status=1).err
    assert contents(tmp_path / "out") == {file: b"mine"}


def test_a_deleted_result_is_made_again(hlf, table, trained, tmp_path):
    hlf(*quick(table))
    (tmp_path / "out" / "scores.csv").unlink()
    hlf(*quick(table))
    assert (tmp_path / "out" / "scores.csv").read_text() == (trained / "scores.csv").read_text()


def test_nothing_is_written_beside_the_data(hlf, own_table):
    def listing():
        return {
            path: path.stat().st_mtime_ns for path in own_table.parent.parent.glob("photos/**/*")
        }

    folders = [own_table.parent, own_table.parent / "images"]
    before = listing()
    for folder in folders:
        folder.chmod(0o555)
    hlf(*quick(own_table, "cache=cold"))
    assert listing() == before
    for folder in folders:
        folder.chmod(0o755)


@pytest.mark.parametrize(
    "fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr
)
def test_a_fault_at_any_write_is_survived(hlf, table, tmp_path, monkeypatch, fault):
    """Every file appears by rename, so each attempt fails one rename later than the last."""
    arguments = [
        "train",
        f"data.path={table}",
        *SMALL,
        "thesaurus.k=8",
        "detector=ridge",
        "concept=sky",
    ]
    hlf(*arguments, "output=clean")
    rename, failed = Path.replace, set()

    def failing(source, target):
        kind = target.parent.name if "cold" in target.parts else target.name
        if kind not in failed:
            failed.add(kind)
            raise fault
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    while (outcome := hlf(*arguments, "output=out", "cache=cold", status=None)).status:
        assert outcome.status == (1 if isinstance(fault, OSError) else 130)
        assert "same command resumes" in outcome.err
    assert len(failed) > 15
    for name in ("scores.csv", "metrics.json", "model/model.json"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "clean" / name).read_bytes()
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize(
    ("how", "once", "status"),
    [
        (signal.SIGKILL, "cold/features/*/*.safetensors", -9),
        (signal.SIGKILL, "out/model/*", -9),
        (signal.SIGINT, "cold/encoders/*/*.safetensors", 130),
    ],
)
def test_a_stopped_process_resumes_to_the_same_figures(
    hlf, table, trained, tmp_path, how, once, status
):
    arguments = quick(table, "cache=cold")
    process = start(*arguments)
    while not any(tmp_path.glob(once)):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.005)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[0]
    assert process.returncode == status
    hlf(*arguments)
    assert read_metrics(tmp_path / "out") == read_metrics(trained)


@pytest.mark.parametrize(("how", "stop"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_during_training_is_a_failure(hlf, table, tmp_path, monkeypatch, how, stop):
    from hlf.training.network import ConceptMLP

    def send(*_):
        os.kill(os.getpid(), how)

    monkeypatch.setattr(ConceptMLP, "on_train_epoch_start", send)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        status = hlf(*quick(table), status=None).status
    except SystemExit as stopped:
        status = stopped.code
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert status == stop
    assert not (tmp_path / "out" / "model").exists()


def test_a_failed_save_leaves_the_earlier_model(trained, tmp_path, monkeypatch):
    folder = shutil.copytree(trained / "model", tmp_path / "model")
    model = api.load(folder)
    before, rename = model.thresholds.tolist(), Path.replace
    model.system.state["thresholds"] = model.system.state["thresholds"] / 2

    def failing(source, target):
        if target.name == "model.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "replace", failing)
        model.save(folder)
    assert api.load(folder).thresholds.tolist() == before
    model.save(folder)
    assert api.load(folder).thresholds.tolist() == [value / 2 for value in before]
    assert len(list(folder.iterdir())) == 2


def edit_record(folder, **changes):
    record = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(record | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: edit_record(folder, format_version=3), "Upgrade hlf"),
        (lambda folder: edit_record(folder, system={}), "damaged"),
        (lambda folder: (folder / "model.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "model.json").write_text("[]"), "damaged"),
        (lambda folder: next(folder.glob("weights*")).unlink(), "is missing"),
        (lambda folder: os.truncate(next(folder.glob("weights*")), 999), "cut short"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(hlf, trained, table, tmp_path, damage, message):
    damage(shutil.copytree(trained / "model", tmp_path / "model"))
    assert message in hlf("detect", "model=model", f"input={table.parent}", status=1).err


def test_the_cache_is_listed_pruned_and_refilled(hlf, table, trained, tmp_path):
    hlf(*quick(table, "cache=cold"))
    assert "mpeg7 at 64x48" in hlf("cache", "cache=cold").out
    assert "Mpeg7" not in hlf("cache", "cache=cold", "prune.idle_days=0").out
    assert not contents(tmp_path / "cold")
    assert "Described 72 of 72" in hlf(*quick(table, "cache=cold", "output=again")).err


def test_another_spelling_of_a_path_or_concept_is_the_same_run(hlf, own_table):
    hlf(*quick("photos/labels.csv", "concept=sky"))
    for path, concept in (("./photos/labels.csv", "SKY"), (f"[{own_table}]", "[Sky]")):
        assert "finished already" in hlf(*quick(path, f"concept={concept}")).err
    assert "different run" in hlf(*quick(own_table, "concept=snow"), status=1).err
    for folder, status in (("photos", 0), ("photos/", 0), ("photos/images", 1)):
        hlf("detect", "model=out/model/model.json", f"input={folder}", "output=b", status=status)


@pytest.mark.parametrize("output", ["runs/a", "a", "."])
def test_results_among_the_data_are_never_read_as_data(hlf, table, tmp_path, output):
    for row in pd.read_csv(table).itertuples():
        folder = tmp_path / ("sky" if row.Sky else "other")
        folder.mkdir(exist_ok=True)
        shutil.copy(table.parent / row.path, folder)
    command = ["train", "data.path=.", f"output={output}", *QUICK]
    hlf(*command)
    assert "finished already" in hlf(*command).err
    (tmp_path / output / "keyframes").mkdir()
    (tmp_path / "found").mkdir()
    for folder in (f"{output}/keyframes", "found"):  # the second is the user's own picture
        shutil.copy(table.parent / "images" / "000.png", folder)
    hlf("detect", f"model={output}", "input=.", "output=found")
    folders = pd.read_csv("found/scores.csv")["path"].str.split("/").str[1].value_counts()
    assert folders.to_dict() == {"sky": 49, "other": 23, "found": 1}


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_disk_that_fills_during_tensorboards_events_gives_one_message(hlf, table, trained):
    size = next((trained / "tensorboard").iterdir()).stat().st_size
    with files_up_to(size - 2000):
        outcome = hlf(*quick(table), status=1)
    assert "Free some space" in outcome.err
    assert not Path("out/report.html").exists()
    hlf(*quick(table))
    assert read_metrics(Path("out")) == read_metrics(trained)


@pytest.mark.parametrize("sweep", [[], ["-m", "seed=0,1"]], ids=["single", "sweep"])
def test_an_edited_label_starts_a_new_folder_unless_one_was_chosen(hlf, own_table, sweep):
    command = ["train", "data.path=photos", "concept=sky", "detector=ridge", *SMALL, *sweep]
    labels = pd.read_csv(own_table)
    hlf(*command)
    (first,) = Path("runs").iterdir()
    before = contents(first)
    labels.assign(Sky=labels["Sky"].mask(labels.index == 0)).to_csv(own_table, index=False)
    assert "data changed" in hlf(*command, f"output={first}", status=1).err
    assert "finished already" not in hlf(*command).err
    assert "finished already" in hlf(*command).err
    assert sorted(Path("runs").iterdir()) == [first, Path(f"{first}_v2")]
    assert contents(first) == before
    labels.to_csv(own_table, index=False)
    assert "_v2" not in hlf(*command).err
