"""Each study file has its own directory of results."""

from pathlib import Path

from core.studies.config import load_study
from core.studies.storage import claim_storage_name, load_stored_study


def write_study(path, question):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f'question = "{question}"\nbase = {{system = "mpf"}}')
    return path


def test_claim_storage_name_separates_files_of_one_name():
    first = write_study("a/mine.toml", "First?")
    second = write_study("b/mine.toml", "Second?")

    assert claim_storage_name(load_study(first)) == "mine"
    assert claim_storage_name(load_study(second, "quick")) == "mine-2"
    assert claim_storage_name(load_study("b/../a/mine.toml", "quick")) == "mine"
    assert claim_storage_name(load_study(write_study("b/mine-2.toml", "Third?"))) == "mine-2-2"

    study, _ = load_stored_study("mine-2", "quick")
    assert study.question == "Second?"


def test_claim_storage_name_reserves_builtin_names():
    assert claim_storage_name(load_study(write_study("a/history.toml", "Mine?"))) == "history-2"
    assert claim_storage_name(load_study("history")) == "history"
