import shutil

import pytest

from hlf.report.html import write_report

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    """One context for a whole module: pages differ in path, and so in their marks."""
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield launched.new_context(viewport={"width": 1280, "height": 720}, has_touch=True)
        launched.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of some results, and fails on any console error or network request."""
    page, faults = browser.new_page(), []
    local = ("file:", "data:", "blob:")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))

    def open_report(results):
        path = tmp_path / "out" / "report.html"
        write_report(results, path)
        page.goto("about:blank")
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert not faults
