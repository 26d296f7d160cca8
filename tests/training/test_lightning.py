"""ConceptMLP and ConceptDataModule in a Trainer that is not hlf's."""

import pandas as pd
import pytest
import torch
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from sklearn.metrics import average_precision_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import hlf
from hlf.training.callbacks import BestByConcept

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:lightning")
SMALL = {"frames.size": "64x48", "regions.count": 6, "thesaurus.k": 12}
PLAIN = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}


@pytest.fixture(scope="module")
def data(table, cache):
    return hlf.ConceptDataModule(table, ["sky", "snow"], overrides=SMALL, cache=cache, batch_size=8)


def test_a_plain_trainer_fits_logs_checkpoints_and_tests(data, tmp_path):
    seed_everything(0)
    network = hlf.ConceptMLP(data.inputs, data.concepts, hidden=[16, 8])
    best = ModelCheckpoint(monitor="val_ap/Sky", mode="max")
    callbacks = [best, EarlyStopping("val_loss", patience=20)]
    trainer = Trainer(max_epochs=15, logger=CSVLogger(tmp_path), callbacks=callbacks, **PLAIN)
    trainer.fit(network, data)
    logged = pd.read_csv(next(tmp_path.rglob("metrics.csv")))
    assert logged["loss"].dropna().iloc[-1] < 0.7 * logged["loss"].dropna().iloc[0]

    loaded = hlf.ConceptMLP.load_from_checkpoint(best.best_model_path, map_location="cpu").eval()
    values, labels = data.datasets["val"].tensors
    expected = average_precision_score(labels[:, 0], loaded(values)[:, 0].detach())
    assert logged["val_ap/Sky"].max() == pytest.approx(expected)

    (tested,) = trainer.test(loaded, data, verbose=False)
    confidences, truth = torch.cat(trainer.predict(loaded, data)), data.datasets["test"].tensors[1]
    for column, name in enumerate(data.concepts):
        expected = average_precision_score(truth[:, column], confidences[:, column])
        assert tested[f"test_ap/{name}"] == pytest.approx(expected)


def test_the_data_has_the_split_of_the_command_and_is_scaled_by_training_rows(data, trained):
    split = pd.read_csv(trained / "split.csv")
    test, val = (split.split == "test").sum(), (split.fold == 0).sum()
    assert [len(rows) for rows in data.datasets.values()] == [len(split) - test - val, val, test]
    fitted = torch.cat([data.datasets[name].tensors[0] for name in ("train", "val")])
    assert fitted.shape[1] == data.inputs == 12
    torch.testing.assert_close(fitted.mean(0), torch.zeros(12), atol=1e-4, rtol=0)


def test_each_concepts_network_is_the_textbook_one():
    network, values = hlf.ConceptMLP(5, ["a", "b"], hidden=[7, 3]).eval(), torch.randn(9, 5)
    layers = [nn.Linear(5, 7), nn.Linear(7, 3), nn.Linear(3, 1)]
    for at, layer in enumerate(layers):
        network.perceptrons.biases[at].data.normal_()
        layer.weight.data = network.perceptrons.weights[at][0, 1].T
        layer.bias.data = network.perceptrons.biases[at][0, 1, 0]
    reference = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    torch.testing.assert_close(network(values)[:, 1], reference(values)[:, 0])


def test_unjudged_labels_teach_nothing_and_the_callback_keeps_the_best_epoch():
    seed_everything(0)
    values = torch.randn(400, 4)
    labels = (values[:, :1] > 0).to(torch.int8)
    labels[(labels[:, 0] == 1) & (torch.arange(400) % 5 > 0)] = -1
    rows = DataLoader(TensorDataset(values, labels), 50)
    network, options = hlf.ConceptMLP(4, ["a"]), {"logger": False, "enable_checkpointing": False}
    Trainer(max_epochs=12, callbacks=[BestByConcept(3)], **options, **PLAIN).fit(
        network, rows, rows
    )
    assert (network.eval()(values)[labels == -1] > 0).float().mean() > 0.75
