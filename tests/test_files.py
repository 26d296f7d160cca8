import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlf.files import guard_cell, replacing, safe_name, unguard_cell, write_csv

awkward = st.text("=+-@'./\\% aé\t", max_size=6)


@given(awkward)
def test_a_guarded_cell_is_no_formula_and_reads_back(text):
    assert not guard_cell(text).startswith(("=", "+", "-", "@", "\t"))
    assert unguard_cell(guard_cell(text)) == text


@given(awkward, awkward)
def test_safe_names_are_single_distinct_components(first, second):
    name = safe_name(first)
    assert name
    assert not name.startswith(".")
    assert not set(name) & set("/\\ \t")
    assert (name == safe_name(second)) == (first == second)


def test_long_names_fit_a_file_system_and_stay_distinct():
    names = [safe_name("é" * 400 + end) for end in "ab"]
    assert names[0] != names[1]
    assert len(names[0].encode()) < 200


def test_csv_guards_text_but_not_numbers(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"=1+1": ["@x", "007"], "n": [-1.5, 2.0]}))
    assert (tmp_path / "t.csv").read_text() == "'=1+1,n\n'@x,-1.5\n007,2.0\n"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "f") as partial:
        partial.write_text("ne")
        raise KeyboardInterrupt
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"f": "old"}
