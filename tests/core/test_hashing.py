from evalkit.core.hashing import path_digest


def test_a_folders_hash_follows_its_files_but_not_its_clutter(tmp_path):
    (tmp_path / "tests/__pycache__").mkdir(parents=True)
    (tmp_path / "tests/check.py").write_text("assert True")
    clean = path_digest(tmp_path)

    (tmp_path / ".DS_Store").write_text("icons")
    (tmp_path / "tests/__pycache__/check.pyc").write_text("compiled")
    assert path_digest(tmp_path) == clean

    (tmp_path / "tests/.config").write_text("strict")
    assert path_digest(tmp_path) != clean
