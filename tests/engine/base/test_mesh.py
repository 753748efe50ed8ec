import downselect as ds


def test_cells_may_come_from_an_iterator():
    mesh = ds.Mesh([0.0, 1.0, 2.0], zip([0, 1], [1, 2], strict=True))
    assert mesh.cells.tolist() == [[0, 1], [1, 2]]
