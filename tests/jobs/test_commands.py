import json
import resource

import pytest
from typer.testing import CliRunner

from evalkit.cli import build
from evalkit.core import EvalkitError
from tests.support.made_jobs import full_trial, outage, trial, write


def evalkit(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False).stdout


def test_list_label_and_export(tmp_path):
    job = write(tmp_path / "base", [trial("a", answer="=1+1\x1b[2J"), outage("b")]).path
    wrong = write(tmp_path / ".wrong", [trial(score=0, answer="x" * 100)]).path
    assert "x' scored 0" in evalkit("table", wrong, "--of", "failures")
    (write(tmp_path / "broken", [trial()]).path / "evalkit.json").write_text("{")
    base, broken = json.loads(evalkit("jobs", tmp_path, "--json"))
    assert (base["planned"], base["scored"], base["mean"], broken["state"]) == (2, 1, 1, "unreadable")
    assert "openai:small" in evalkit("jobs", tmp_path)

    evalkit("label", job, "a", "lucky", "--score", "0")
    assert json.loads(evalkit("table", job, "--of", "labels", "--json"))[0]["label"] == "lucky"
    assert "rate_limit" in evalkit("table", job, "--of", "failures")
    assert "=1+1 [2J" in evalkit("table", job)
    evalkit("table", job, "--out", tmp_path / "trials.csv")
    assert "'=1+1" in (tmp_path / "trials.csv").read_text()


def test_an_export_replaces_only_an_earlier_export(tmp_path):
    job, export, questions = write(tmp_path / "job", [trial()]).path, tmp_path / "t.csv", tmp_path / "q.csv"
    questions.write_text("question,answer\nWho?,Ann\n")
    for _ in range(2):
        evalkit("table", job, "--out", export)
    for source, out in ((job, questions), (export, export)):
        with pytest.raises(EvalkitError, match="would be lost"):
            evalkit("table", source, "--of", "failures", "--out", out)
    assert "Ann" in questions.read_text()

    earlier, limits = export.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises((OSError, EvalkitError), match="too large"):
            evalkit("table", job, "--out", export)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.glob("t.*")] == [earlier]


def test_a_summary_shows_what_the_judge_cost_too(tmp_path):
    said = " ".join(evalkit("summary", write(tmp_path, [full_trial()]).path).split())
    assert "Cost $0.51" in said and "Spent in all $0.64" in said
