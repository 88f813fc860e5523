"""The explorer and a long transcript in a real JupyterLab, until Chromium has painted them."""

import time
from functools import cache
from pathlib import Path

from tests.speed.harness import IMPORTS, fill
from tests.speed.inputs import CLEANUP
from tests.support import browser

RUN_CELL = """code => {
    const notebook = window.jupyterapp.shell.currentWidget.content;
    notebook.activeCellIndex = 0;
    notebook.activeCell.model.sharedModel.setSource(code);
    return window.jupyterapp.commands.execute("notebook:run-cell");
}"""
# From a click until the page that answers it has been painted. Its figure is drawn after that.
CLICK = """selector => new Promise(done => {
    const began = performance.now(), root = document.querySelector(".ek.live");
    const stop = () => done((performance.now() - began) / 1000);
    const painted = () => requestAnimationFrame(() => setTimeout(stop));
    new MutationObserver(painted).observe(root, {childList: true});
    const control = root.querySelector(selector);
    control.tagName === "FORM" ? control.requestSubmit() : control.click();
})"""
CLICKS = {
    "Filter to failures": "[data-action=outcome][value=failed]",
    "Filter by metadata": "[data-action=group]",
    "Filter by cause": "td [data-action=cause]",
    "Open a task": ".tile",
    "Save a label": "[data-submit=label]",
    "Back to the overview": "[data-action=open]",
}
SEARCHES = {"First search": "American Express", "Later search": "no such words"}
OPEN = "Open the explorer"


@cache
def _page():
    browser.write_notebook(Path("bench.ipynb"), "")
    address = CLEANUP.enter_context(browser.jupyterlab(Path.cwd()))
    page = CLEANUP.enter_context(browser.chromium()).new_page(viewport=browser.LAPTOP)
    browser.open_notebook(page, address("bench.ipynb"))
    page.evaluate(RUN_CELL, IMPORTS)
    _show(page, fill("ek.explore('{published}')", 10), ".ek.live .main-svg")  # loads pandas and plotly
    return page


def _show(page, code, selector):
    page.evaluate("window.jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    began = time.perf_counter()
    page.evaluate(RUN_CELL, code)
    page.wait_for_function("selector => document.querySelector(selector)?.offsetHeight", arg=selector)
    return time.perf_counter() - began


@cache
def transcript(steps):
    return _show(_page(), fill("ek.drilldown('{long_job}')", steps), ".attempt .step")


@cache
def explorer(trials):
    """The seconds to open it from the job's folder, and those of each click and search."""
    page = _page()
    seconds = {OPEN: _show(page, fill("ek.explore('{job}')", trials), ".ek.live .tile")}
    for name, selector in CLICKS.items():
        page.wait_for_selector(".ek.live .main-svg")
        seconds[name] = page.evaluate(CLICK, selector)
    page.click(".chip[data-action=ungroup]")
    page.wait_for_selector(".chip[data-action=ungroup]", state="detached")
    # Nobody types this fast, so the first search has had no time to read the transcripts ahead.
    for name, words in SEARCHES.items():
        page.fill("input[name=search]", words)
        seconds[name] = page.evaluate(CLICK, "[data-submit=search]")
    return seconds
