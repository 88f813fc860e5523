import pytest

import evalkit as ek
from evalkit.core import JudgeError, ProviderError
from evalkit.models import chat_model
from tests.support.model_server import Raw, call, script

THREE = ek.TrajectoryScorer().expect(agent_steps=1).success(ek.final_text_contains("three"))


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Rain in {city}"


def test_react_works_on_files_in_a_sandbox(model_server):
    model_server.respond = script(call("bash", command="wc -l < /notes.md | tee n > /tmp/n"), "three")
    scorer = THREE.success(ek.file_equals("/tmp/n", "3\n"))
    files = {"/notes.md": "a\nb\nc\n"}
    trajectory = ek.run_agent("react", "How many lines?", initial_files=files, scorer=scorer, model="m")
    assert trajectory.files == files | {"/tmp/n": "3\n", "/app/n": "3\n"}
    assert [step.index for step in trajectory.steps] == [1, 2, 3]


def test_a_conversation_with_python_tools_gets_no_shell(model_server):
    model_server.respond = script("Where?", call("weather", city="Oslo"), "It rains.")
    scorer = ek.TrajectoryScorer().success(ek.in_turn(2, ek.tool_called("weather", {"city": "Oslo"})))
    turns = ["What is the weather?", "Oslo"]
    trajectory = ek.run_agent(
        "react", turns, tools=[weather], scorer=scorer, model="m", system_prompt="Be brief"
    )
    last = model_server.requests[-1]
    assert [tool["function"]["name"] for tool in last["tools"]] == ["weather"]
    assert (last["messages"][0]["content"], last["messages"][-1]["content"]) == ("Be brief", "Rain in Oslo")
    assert trajectory.answer == "It rains."


def test_a_deep_agents_own_files_are_judged(model_server):
    from deepagents import create_deep_agent

    model_server.respond = script(
        call("edit_file", file_path="/a.md", old_string="two", new_string="three"),
        call("write_file", file_path="/elsewhere/b.md", content="new"),
        "three",
    )
    agent = create_deep_agent(chat_model("m"))
    scorer = THREE.success(ek.file_equals("/a.md", "one three\n"))
    trajectory = ek.run_agent(agent, "Edit it", initial_files={"/a.md": "one two\n"}, scorer=scorer)
    assert trajectory.files["/elsewhere/b.md"] == "new"
    assert trajectory.model == "openai:m"
    with pytest.raises(ek.EvalkitError, match="keeps its own tools"):
        ek.run_agent(agent, "Weather?", tools=[weather])


def test_a_failure_shows_what_was_expected_and_the_trajectory():
    def agent(episode):
        episode.call("weather", city="Oslo")
        return "four"

    with pytest.raises(AssertionError, match=r"(?s)contains 'three'.*'four'.*-> weather.*<- Rain in Oslo"):
        ek.run_agent(agent, "Count", tools=[weather], scorer=THREE)


@pytest.mark.parametrize("scorer", [None, ek.TrajectoryScorer().success(ek.tool_not_called("bash"))])
def test_a_crash_fails_even_when_no_assertion_notices(scorer):
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        ek.run_agent(lambda episode: 1 / 0, "Count", scorer=scorer)


def test_a_broken_provider_or_judge_is_no_assertion_error(model_server):
    model_server.respond = lambda request: Raw(401, {"error": {"message": "bad key"}})
    with pytest.raises(ProviderError, match="API key"):
        ek.run_agent("react", "Count", scorer=THREE, model="m")
    with pytest.raises(JudgeError, match="API key"):
        ek.run_agent(
            lambda episode: "three", "Count", scorer=THREE.success(ek.llm_judge("Terse")), judge_model="j"
        )


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ([], {}, "list of the user's turns"),
        ([{"role": "user", "content": "Hi"}], {}, "list of the user's turns"),
        ("Hi", {"initial_files": {"a": b"x"}}, "/app/a is given as bytes"),
        ("Hi", {"scorer": ek.final_text_contains("a")}, "must be a TrajectoryScorer"),
        ("Hi", {"scorer": ek.TrajectoryScorer()}, "scorer is empty"),
        ("Hi", {"max_steps": 0}, "max_steps"),
        (ek.eval_task("t", "Hi"), {"scorer": THREE}, "brings its own"),
    ],
)
def test_misuse_is_explained(query, options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.run_agent("nop", query, **options)


def test_a_tasks_hash_follows_its_assertions_and_not_its_expectations():
    def hashed(scorer):
        return ek.eval_task("t", "Count", scorer=scorer).hash

    assert hashed(THREE) == hashed(THREE.expect(agent_steps=9))
    assert hashed(THREE) != hashed(THREE.success(ek.tool_called("bash")))
    loose, strict = (
        ek.TrajectoryScorer().success(ek.final_text_contains("a", case)) for case in (True, False)
    )
    assert hashed(loose) != hashed(strict)
