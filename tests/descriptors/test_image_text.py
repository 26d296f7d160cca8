import json

import pytest
import torch

from hlf.descriptors.backbones import weights as store
from hlf.descriptors.backbones.image_text import ImageTextEmbedding
from hlf.descriptors.base import Frames
from hlf.errors import InputError
from tests.descriptors.frame.pictures import scenes
from tests.descriptors.tiny_models import tiny_dinov2, tiny_siglip

transformers = pytest.importorskip("transformers")

SENTENCES = ["a snowy road at night", "blue sky"]


@pytest.fixture(scope="module")
def embedding(tmp_path_factory):
    return ImageTextEmbedding(tiny_siglip(tmp_path_factory.mktemp("siglip")))


@pytest.fixture(scope="module")
def expected(embedding):
    processor = transformers.SiglipImageProcessor.from_pretrained(
        embedding.weights, do_resize=False
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(embedding.weights)
    text = tokenizer(SENTENCES, padding="max_length", max_length=64, return_tensors="pt")
    pixels = processor(list(scenes(3, 32, 32)), return_tensors="pt")
    with torch.no_grad():
        return transformers.AutoModel.from_pretrained(embedding.weights)(text.input_ids, **pixels)


def embed_images(embedding, device):
    images = scenes(3, 32, 32).to(device)
    return Frames(images, {embedding.own_size(): images})[embedding]


def test_image_vectors_are_those_of_the_whole_model(embedding, expected, device):
    vectors = embed_images(embedding, device).cpu()

    assert (embedding.own_size(), vectors.dtype) == ((32, 32), torch.float16)
    torch.testing.assert_close(vectors.float(), expected.image_embeds, atol=0.01, rtol=0)


def test_text_vectors_are_those_of_the_whole_model(embedding, expected, device):
    torch.testing.assert_close(
        embedding.embed_text(SENTENCES, device), expected.text_embeds.to(device)
    )


def test_confidence_is_the_models_own_probability(embedding, expected, device):
    confidence = embedding.confidence((expected.image_embeds @ expected.text_embeds.T).to(device))

    assert confidence.dtype == torch.float64
    torch.testing.assert_close(confidence.float().cpu(), expected.logits_per_image.sigmoid())


def test_letter_case_and_spacing_do_not_matter(embedding):
    typed, clean = (embedding.embed_text([text], "cpu") for text in (" Blue\tSKY\n", "blue sky"))

    assert torch.equal(typed, clean)


def test_each_side_loads_only_its_own_tower(tmp_path, monkeypatch):
    embedding, loaded, load = ImageTextEmbedding(tiny_siglip(tmp_path)), [], store.load_tower
    monkeypatch.setattr(store, "load_tower", lambda *a: loaded.append(load(*a)) or loaded[-1])

    embedding.resources()
    embedding.confidence(torch.zeros(1))
    assert not loaded
    embedding.embed_text(SENTENCES, "cpu")
    embed_images(embedding, "cpu")
    assert [type(model).__name__ for model in loaded] == ["SiglipTextModel", "SiglipVisionModel"]


def test_the_longest_query_fits_and_a_longer_one_is_refused(embedding):
    assert embedding.embed_text(["sky " * 63], "cpu").shape == (1, 32)
    with pytest.raises(InputError, match="65 tokens"):
        embedding.embed_text(["sky " * 64], "cpu")


def test_an_empty_query_is_refused(embedding):
    with pytest.raises(InputError, match="empty"):
        embedding.embed_text([" "], "cpu")


def test_a_model_without_a_text_tower_is_refused(tmp_path):
    with pytest.raises(InputError, match=r'SigLIP.*"dinov2"'):
        ImageTextEmbedding(tiny_dinov2(tmp_path)).resources()


def test_a_current_processor_and_a_side_that_patches_do_not_fill_are_read(tmp_path):
    weights = tiny_siglip(tmp_path, patch_size=14)  # 32 = 2 * 14 + 4, as 384 = 27 * 14 + 6
    processor = transformers.SiglipImageProcessor.from_pretrained(weights, do_resize=False)
    (tmp_path / "preprocessor_config.json").unlink()
    nested = {"image_processor": processor.to_dict(), "processor_class": "SiglipProcessor"}
    (tmp_path / "processor_config.json").write_text(json.dumps(nested))
    tower = transformers.AutoModel.from_pretrained(weights).vision_model
    expected = tower(**processor(list(scenes(3, 32, 32)), return_tensors="pt")).pooler_output

    embedding = ImageTextEmbedding(weights)
    embedding.resources()

    cosines = torch.cosine_similarity(embed_images(embedding, "cpu").float(), expected)
    assert cosines.min() > 0.9995
