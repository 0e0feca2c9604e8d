from scheduler_core.model.units import natural_order


def test_names_sort_by_the_numbers_in_them():
    names = ["node", "node2.a", "Node9.a", "node10.a", "node.a", "slot1_2", "slot1_10", "slot2"]
    assert sorted(set(names), key=natural_order) == names
