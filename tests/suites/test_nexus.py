import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit as ek
from evalkit.suites.nexus import parse_calls, syntax_tree

KEY = "sort_results(places=get_recommendations(topics=['food'], lat_long=(1, -2)), ascending=True); pi()"
TASK = ek.Task("t", "?", answer=KEY, judge=syntax_tree)


@pytest.mark.parametrize(
    "answer",
    [
        'sort_results(ascending=True, places=get_recommendations(lat_long=(1.0,-2), topics=["food"]));pi();',
        "sort_results(get_recommendations(['food'], (1, -2)), ascending=True)\npi()",
        f"Here it is:\n```python\n{KEY}\n```",
        f"`{KEY}`",
    ],
)
def test_the_same_calls_in_another_spelling(answer, verdict):
    assert verdict(TASK, answer).score == 1


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (KEY.replace("food", "Food"), "at sort_results(places), at get_recommendations(topics)"),
        (KEY.replace("True", "1"), "at sort_results(ascending)"),
        (KEY.replace("True", "True, sort=None"), "at sort_results(sort)"),
        (KEY.replace("True", "True, sort=..."), "neither a call"),
        (KEY.replace("pi()", "3.14"), "expression 2"),
        (KEY.replace("; pi()", ""), "2 expressions"),
        ("add(1, a=1)", "twice"),
        ("x = pi()", "neither a call"),
        ("I would sort the places.", "cannot be read"),
        ("f(" * 5000 + ")" * 5000, "cannot be read"),
        ("-" * 15_000 + "1", "cannot be read"),
        ("pi();" * 5000, "longer than"),
        (None, "no answer"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_answer_gets_its_reason(answer, reason, verdict):
    result = verdict(TASK, answer)
    assert result.score == 0
    assert reason in result.rationale


def test_nothing_is_run(verdict, tmp_path):
    assert verdict(TASK, f"open({str(tmp_path / 'ran')!r}, 'w')").score == 0
    assert not (tmp_path / "ran").exists()


VALUES = st.integers(-9, 9) | st.booleans() | st.none() | st.text("a'\"\\ é", max_size=3)
CALLS = st.recursive(
    VALUES,
    lambda inner: st.lists(inner, max_size=2) | st.tuples(st.sampled_from(["add", "power"]), inner, inner),
    max_leaves=6,
).map(lambda tree: ("subtract", tree, 0))


def spelled(tree, by_name):
    if isinstance(tree, list):
        return f"[{', '.join(spelled(item, by_name) for item in tree)}]"
    if not isinstance(tree, tuple):
        return json.dumps(tree) if by_name and isinstance(tree, str) else repr(tree)
    a, b = (spelled(argument, by_name) for argument in tree[1:])
    return f"{tree[0]}(b = {b},\n a={a})" if by_name else f"{tree[0]}({a}, {b})"


@given(CALLS, CALLS)
def test_calls_match_exactly_when_their_trees_do(one, other):
    key = parse_calls(spelled(one, by_name=False))
    assert parse_calls(spelled(one, by_name=True)) == key
    assert (parse_calls(spelled(other, by_name=True)) == key) == (repr(one) == repr(other))


PIECES = [
    "",
    "...",
    ", x=...",
    "*",
    "**",
    "-",
    "(",
    ")",
    "[",
    "{}",
    ",",
    ";",
    "`",
    "\n",
    "\0",
    "1e999",
    "b''",
]


@settings(max_examples=150)
@given(st.integers(0, len(KEY)), st.integers(0, 6), st.sampled_from(PIECES) | st.text(max_size=3))
def test_a_damaged_answer_gets_a_verdict(start, length, piece):
    answer = KEY[:start] + piece + KEY[start + length :]
    result = syntax_tree(ek.Submission(TASK, ek.Trajectory(answer=answer)))
    assert result.score in (0, 1)
    assert result.score == 0 or all(word in answer for word in ("food", "True", "pi"))


@pytest.mark.parametrize(("source", "size"), [("nexus", 9), ("nexus:files", 5)])
def test_each_key_can_be_written_from_what_the_agent_is_shown(shared_data, source, size, tmp_path):
    tasks = ek.load_tasks(source)
    for task in tasks:
        shown = task.instruction + "".join(task.environment.files.values())
        assert all(name in shown for name in re.findall(r"(\w+)[(=]", task.answer))
    assert list(ek.run(tasks, "oracle", out=tmp_path / "oracle").trials.score) == [1] * size
    assert list(ek.run(tasks, "nop", out=tmp_path / "nop").trials.score) == [0] * size


def test_indentation_makes_no_difference():
    assert parse_calls("```python\n    f(1);\n     g(2)\n```") == parse_calls("f(1); g(2)")
