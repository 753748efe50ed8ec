"""Nothing of the user's is overwritten or deleted, by any command that writes files."""

import pytest

import downselect as ds


@pytest.fixture
def result(graphs, tmp_path):
    problem = ds.Problem(graphs(5), len, "min", export=lambda graph, outcome: {".txt": "ours"})
    return ds.search(problem, budget=5, strategy="random", path=tmp_path / "study")


@pytest.mark.parametrize("name", ["files.csv", "top.jsonl", "top.csv", "report.html"])
def test_a_file_of_the_users_is_refused_by_name(result, tmp_path, name):
    (tmp_path / "wing.step").write_text("mine")
    (tmp_path / name).write_text(listing := "id,file\n3,wing.step\n")
    with pytest.raises(ds.InputError, match=name):
        result.export(tmp_path)
        result.save(tmp_path)
    assert (tmp_path / name).read_text() == listing and (tmp_path / "wing.step").exists()


def test_an_export_removes_its_own_old_files_but_not_edited_ones(result, tmp_path):
    *_, edited, untouched, _ = result.export(tmp_path / "out")
    edited.write_text("tuned by hand")
    result.export(tmp_path / "out", 2)
    assert edited.read_text() == "tuned by hand" and not untouched.exists()


def test_edits_in_the_studys_folder_are_kept_beside_the_new_file(result, tmp_path):
    table = tmp_path / "study/top.csv"
    fresh = table.read_text()
    for number in (1, 2):
        table.write_text(f"my notes {number}")
        result.save()
        assert table.with_name(f"top-kept-{number}.csv").read_text() == f"my notes {number}"
    result.save()
    assert table.read_text() == fresh and len(list(table.parent.glob("*kept*"))) == 2
