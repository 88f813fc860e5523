import pytest

from evalkit import EvalkitError, Task, TaskSet

TASKS = TaskSet(
    [Task(name, "?", metadata={"task": "clash"}) for name in ("a-1", "a-2", "b[1]")], source="mine"
)


def test_a_task_by_place_id_or_slice():
    assert (TASKS[1].id, TASKS["b[1]"].id) == ("a-2", "b[1]")
    assert (len(TASKS[:2]), TASKS[:2].source) == (2, "mine")


def test_globs_keep_the_sets_order_and_a_miss_is_named():
    assert list(TASKS.select(["b[1]", "a-*"], limit=2).table["task"]) == ["a-1", "a-2"]
    with pytest.raises(EvalkitError, match=r"Did you mean 'a-[12]'"):
        TASKS.select("a-3")


def test_a_repeated_id_is_refused():
    with pytest.raises(EvalkitError, match="more than one task"):
        TaskSet([Task("a", "?"), Task("a", "!")])


def test_a_sample_keeps_each_stratums_share():
    tasks = TaskSet([Task(str(n), "?", metadata={"level": "easy" if n < 72 else "hard"}) for n in range(450)])
    sample = tasks.sample(130, by="level")
    assert sample.table["level"].value_counts().to_dict() == {"easy": 21, "hard": 109}
    assert sample == tasks[::-1].sample(130, by="level")[::-1]
    assert sample != tasks.sample(130, by="level", seed=1)
