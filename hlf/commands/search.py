"""``hlf search``: rank shots by a sentence or an example image, with no labels."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from hlf.commands.detect import described_input, place
from hlf.component import build
from hlf.descriptors.backbones.image_text import ImageTextEmbedding
from hlf.errors import InputError
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Preview
from hlf.files import user_path
from hlf.launch.job import Job
from hlf.media.folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from hlf.report.results import Results
from hlf.report.terminal import print_table
from hlf.results.outputs import check_ranking, results_of, write_findings
from hlf.training.sources import image_keyframes

COLUMN = "score"
_UNUSED_WORKING_SIZE = (32, 32)  # the embedding has a size of its own
_KEYFRAMES_PER_BATCH = 16_384
_SHOWN = 10


def run(job: Job) -> None:
    folder = job.run_folder()
    check_ranking(job, [COLUMN])
    with folder.opened():
        results = find(job)
        write_findings(job, results, None)
    scores = results.scores[:, 0]
    best = np.argsort(-scores, kind="stable")[:_SHOWN]
    table = {"shot": [place(results.shots, row) for row in best], COLUMN: scores[best]}
    print_table(pd.DataFrame(table, dtype=object), f"The best of {len(scores):,}")
    job.note(f"Open {job.output / 'report.html'} to see them, and mark them to train on.")


def find(job: Job) -> Results:
    query = _one_query(job.settings["query"])
    embedding: ImageTextEmbedding = build(job.settings["embedding"])
    embedding.resources()
    by_example = query.lower().endswith(IMAGE_SUFFIXES)
    if by_example:
        image = image_keyframes([(query, user_path(query).absolute())])
        unread = FeatureSet.of(image, _UNUSED_WORKING_SIZE, job.cache, job.device)
        example = unread.described([embedding])[0]
        for skipped in example.collection.skipped:
            raise InputError(f"Cannot search by the example image {query}: {skipped.reason}")
        wanted = example[embedding][0].to(job.device)
    else:
        if "{}" not in (prompt := str(job.settings["prompt"])):
            raise InputError(f'prompt="{prompt}" leaves no room for the query. Put {{}} in it.')
        sentence = prompt.replace("{}", query.rstrip("."))
        wanted = embedding.embed_text([sentence], job.device)[0]
    features = described_input(job, [COLUMN], _UNUSED_WORKING_SIZE, [embedding, Preview()])
    cosines = torch.empty(len(features), 1, dtype=torch.float64)
    for rows, batch in features.batches(_KEYFRAMES_PER_BATCH):
        cosines[rows, 0] = (batch[embedding].to(job.device).double() @ wanted.double()).cpu()
    # The model's own probability is for a picture and a sentence, not for two pictures.
    scores = (cosines.clamp(-1, 1) + 1) / 2 if by_example else embedding.confidence(cosines)
    column = re.sub(r"\W+", "_", Path(query).stem if by_example else query).strip("_")
    return replace(results_of(query, features, scores.numpy()), mark_as=[column or "match"])


def _one_query(given: object) -> str:
    """Refuse what would be searched for as a sentence, but is none."""
    query = str(given).strip()
    if not isinstance(given, str | int | float) or re.fullmatch(r"\[[^\[\]]*\]", query):
        raise InputError(
            f"query={query} is a list, and a search takes one sentence or picture. Search for "
            "each in turn, as `hlf search -m query=snow,aircraft` does."
        )
    if not query:
        raise InputError('The query is empty. Describe the shot, as in query="snowy road".')
    exists = os.path.exists(user_path(query))  # noqa: PTH110 - Path's raises for long sentences
    is_path = query.lower().endswith(VIDEO_SUFFIXES) or (exists and re.search(r"[./\\]", query))
    if is_path and not query.lower().endswith(IMAGE_SUFFIXES):
        raise InputError(
            f"query={query} names a file or folder that is no picture. To search by example, give "
            "one frame of a video, such as a keyframe from `hlf shots`."
        )
    return query
