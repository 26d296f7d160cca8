"""Writing small label files and reading them back. Readers decode no image, so those are empty."""

from hlf.labels.reading import read_collection


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def read(*paths, **options):
    return read_collection(paths, cache=paths[0].parent / ".cache", **options)


def read_table(folder, text, **options):
    touch(folder, "a.jpg", "b.jpg", "c.jpg")
    return read(write(folder / "labels.csv", text), **options)


def by_concept(collection):
    """Each concept's labels as text: 1 is present, 0 absent and . not judged."""
    return {
        concept: "".join(".01"[label + 1] for label in labels)
        for concept, labels in zip(collection.concepts, collection.labels.T, strict=True)
    }
