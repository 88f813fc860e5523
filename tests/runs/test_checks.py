import pytest

import evalkit as ek


@pytest.mark.parametrize(
    "option", [{"attempts": "2"}, {"attempts": 1.5}, {"concurrency": "2"}, {"timeout": "9"}]
)
def test_what_is_no_number_is_refused_before_there_is_a_job(tmp_path, option):
    with pytest.raises(ek.EvalkitError, match=f"{next(iter(option))} must be a .*number"):
        ek.run([ek.Task("t", "?", answer="7")], "nop", out=tmp_path / "job", **option)
    assert not (tmp_path / "job").exists()
