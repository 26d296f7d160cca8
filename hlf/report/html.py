"""``report.html``: one page that opens from disk, with no server or network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from hlf.files import write_text
from hlf.report.page_data import listed_per_concept, page_data
from hlf.report.results import Results
from hlf.report.text import figure

_PAGE = Path(__file__).with_name("page")
_STYLES = ("layout", "shots", "views")
_SCRIPTS = (
    "data", "marks", "pictures", "viewer", "cards", "ranking", "accuracy", "timeline", "main"
)  # fmt: skip


def write_report(results: Results, path: Path) -> None:
    """Write the page. It finds keyframes and videos relative to ``path``."""
    environment = Environment(
        loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["figure"] = figure
    shots, metrics = results.shots, results.metrics or {}
    page = environment.get_template("report.html").render(
        results=results,
        mean_ap=metrics.get("mean_ap"),
        figures=[metrics.get("concepts", {}).get(name, {}) for name in shots.concepts],
        unit="shot" if (shots.keyframes["shot"] != "").any() else "image",
        picked=shots.keyframes["picked"].any(),
        listed=listed_per_concept(len(shots), len(shots.concepts)),
        data=page_data(results, path.parent),
        style=_joined(_STYLES, ".css"),
        script=_joined(_SCRIPTS, ".js"),
    )
    write_text(path, page)


def _joined(names: tuple[str, ...], suffix: str) -> str:
    return "\n".join((_PAGE / (name + suffix)).read_text(encoding="utf-8") for name in names)
