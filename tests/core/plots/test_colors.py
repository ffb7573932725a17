from core.plots.colors import assign_colors


def test_assign_colors_is_independent_of_other_models():
    assert assign_colors(["FNO", "MAWNO"])["MAWNO"] == assign_colors(["MAWNO"])["MAWNO"]


def test_assign_colors_distinguishes_labels_with_same_first_word():
    first_color, second_color = assign_colors(["MoNO (2 × FNO)", "MoNO (4 × FNO)"]).values()
    assert first_color != second_color
