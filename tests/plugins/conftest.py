import pytest

from difdb.plugins import functions, importing


@pytest.fixture(autouse=True)
def in_a_folder_with_no_code_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(functions, "_defined", {})
    monkeypatch.setattr(importing, "_loaded", {})
    monkeypatch.chdir(tmp_path)
