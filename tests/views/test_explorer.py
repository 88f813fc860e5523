from urllib.parse import unquote

import pandas as pd
import pytest
from playwright.sync_api import expect

import evalkit as ek
from evalkit.core import RunInfo, Task
from evalkit.jobs import JobWriter
from tests.support import browser
from tests.support.shown_jobs import Page, hostile_job, trial


def test_filters_are_linked_and_give_a_dataframe(job):
    explorer = ek.explore(job)
    explorer.act("outcome", value="failed")
    assert len(explorer.selection) == 5 and explorer.task_ids == ["t0", "t1", "t2"]
    explorer.act("group", value="even")
    assert Page(explorer.page).values("data-task") == ["t0", "t2"]
    assert "wrong answer agent 3" in Page(explorer.page).text
    assert "odd 3 66.7%" in Page(explorer.page).text, "a score is never taken among failures alone"
    explorer.act("ungroup", value="kind")
    explorer.act("outcome", value="flaky")
    assert explorer.task_ids == ["t2"]


def test_a_cause_filters_and_a_second_click_clears_it(job):
    explorer = ek.explore(job)
    explorer.act("cause", value="wrong_answer")
    assert len(explorer.selection) == 5
    explorer.act("cause", value="wrong_answer")
    assert len(explorer.selection) == 12


def test_search_reads_transcripts_and_is_not_a_pattern(job):
    explorer = ek.explore(job)
    explorer.act("search", search="LOOKED AT t3")
    assert explorer.task_ids == ["t3"]
    explorer.act("search", search=".*(")
    assert "No trial matches" in explorer.page


def test_the_selection_can_be_run_again(hasty):
    explorer = ek.explore(hasty)
    explorer.act("outcome", value="failed")
    assert {task.id for task in explorer.tasks()} == set(hasty.trials.query("score < 1")["task"])


def test_a_replay_runs_the_users_command_in_the_rebuilt_sandbox(hasty):
    explorer = ek.explore(hasty, hasty.trials["task"][0])
    explorer.act("replay", attempt="1", step="2", command="echo kept > /tmp/note")
    explorer.act("replay", attempt="1", step="2", command="tr a-z A-Z < /tmp/note")
    text = Page(explorer.page).text
    assert "Every recorded command gave what it gave then" in text and "KEPT" in text
    explorer.close()


def test_what_goes_wrong_is_said_on_the_page(job):
    explorer = ek.explore(job, "t0")
    explorer._receive("replay", attempt="1", step="1")  # as from a click
    assert "A replay needs t0's files" in Page(explorer.page).text


def test_a_task_opens_with_the_agent_that_tried_it():
    table = pd.DataFrame({"task": ["a", "b"], "score": [0, 1], "agent": ["x", "y"]})
    assert "1 of 1 attempt passed" in Page(ek.explore(table, "b").page).text


def test_a_mistaken_action_leaves_the_explorer_working(job):
    explorer = ek.explore(job)
    with pytest.raises(ek.EvalkitError, match="no action 'filter'"):
        explorer.act("filter", value="failed")
    with pytest.raises(ek.EvalkitError, match="Did you mean 'kind'"):
        explorer.act("by", value="knid")
    assert len(explorer.selection) == 12


def test_search_finds_labels_and_notes(job):
    explorer = ek.explore(job, "t1")
    explorer.act("label", attempt="2", label="Substring", note="York is not New York")
    for words in ("substring", "new york"):
        explorer.act("search", search=words)
        assert explorer.selection[["task", "attempt"]].to_numpy().tolist() == [["t1", 2]]


def test_a_widget_has_a_static_rendering(job):
    data, _ = ek.explore(job)._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert "58.3%" in Page(data["text/html"]).text


@pytest.mark.skipif(not browser.find_chromium(), reason="needs Chromium")
def test_in_jupyterlab(hasty, tmp_path):
    hostile = hostile_job(tmp_path / "hostile")
    cells = [
        f"import evalkit as ek\nek.explore({str(hasty.path)!r})",
        "ek.drilldown('hostile')",
        "ek.watch('live')",
    ]
    browser.write_notebook(
        tmp_path / "book.ipynb",
        *cells,
        "from IPython.display import HTML\nHTML('$z^2$')",
        f"ek.drilldown({str(hasty.path)!r})",
    )
    live = JobWriter(tmp_path / "live", RunInfo("s", "a"), [Task("only", "q", answer="42")])
    with live, browser.jupyterlab(tmp_path) as address, browser.chromium() as chromium:
        page, dialogs = chromium.new_page(viewport=browser.LAPTOP), []
        page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
        browser.open_notebook(page, address("book.ipynb"))
        browser.run_all(page)
        explorer, still, watched, control = (
            page.locator(".jp-CodeCell .jp-OutputArea").nth(n) for n in range(4)
        )
        expect.set_options(timeout=60_000)

        def open_first_failure():
            explorer.get_by_role("button", name="Failed").first.click()
            expect(explorer.locator(".tile")).to_have_count(hasty.trials.query("score < 1")["task"].nunique())
            explorer.locator(".tile").first.click()
            return explorer.locator(".attempt[open]").first

        expect(explorer.locator(".figure .main-svg").first).to_be_visible()
        explorer.get_by_label("Search").press_sequentially(hasty.trials["task"][0].upper())
        explorer.get_by_label("Search").press("Enter")
        expect(explorer.locator(".tile")).to_have_count(1)
        explorer.locator(".chip").press("Enter")
        attempt = open_first_failure()
        explorer.get_by_role("link", name="Go to step").first.click()
        expect(explorer.locator(".step.flagged:focus")).to_be_in_viewport()
        task = explorer.locator("h1").inner_text()
        call = attempt.locator(".step:not(.flagged) .call:has(.output)").first
        expect(call.locator(".output")).to_be_hidden()
        call.locator("summary").click()
        expect(call.locator(".output")).to_be_visible()
        attempt.get_by_label("Label").fill("too hasty")
        attempt.get_by_text("Replay in a new sandbox").click()
        attempt.get_by_label("Command").fill("not yet sent")
        attempt.get_by_role("button", name="Save").click()
        expect(attempt.get_by_role("status")).to_have_text("Saved with the job.")
        expect(attempt.get_by_label("Command")).to_have_value("not yet sent")
        expect(call.locator(".output")).to_be_visible()

        expect(control.locator("mjx-container")).to_have_count(1)
        expect(still.locator(".question")).to_contain_text("costs $5 or $x^2$ and \\(y\\)")
        expect(still.locator(".main-svg").first).to_be_attached()
        assert still.locator("mjx-container, .ek img").count() == 0 and not dialogs
        assert hostile.trials["task"][0] in still.locator("h1").text_content()

        plain = page.locator(".jp-CodeCell .jp-OutputArea").nth(4)
        plain.locator(".attempt[open] > summary").first.click()
        link = plain.get_by_role("link", name="Go to step").first
        link.click()
        expect(plain.locator(unquote(link.get_attribute("href")))).to_be_in_viewport()

        expect(watched).to_contain_text("0 of 1 trial")
        live.add(trial("only", 1, 1))
        expect(watched).to_contain_text("1 of 1 trial")

        browser.restart_kernel(page)
        browser.run_all(page)
        expect(open_first_failure().locator(".facts").first).to_contain_text("too hasty")
    assert hasty.labels[["task", "label"]].to_numpy().tolist() == [[task, "too hasty"]]
