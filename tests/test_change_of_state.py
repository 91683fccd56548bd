from trodden_jobs.change import change_between
from trodden_jobs.likeness import is_same, unstable_columns

EMPTY = {"orders": [], "lines": []}


def alike(before, one, other, chosen=()):
    return is_same(change_between(before, one, chosen), change_between(before, other, chosen))


def shop(orders, lines=()):
    return {
        "orders": [{"id": number, "for": buyer} for number, buyer in orders],
        "lines": [{"order_id": number, "item": item} for number, item in lines],
    }


def test_rearranging_rows_is_no_change_but_rearranging_a_ranking_is():
    assert change_between([{"a": 1}, {"a": 2}], [{"a": 2}, {"a": 1}]) == []
    assert change_between(["a", "b"], ["b", "a"]) != []


def test_it_does_not_matter_which_new_row_got_which_id():
    assert alike(EMPTY, shop([(1, "a"), (2, "b")]), shop([(1, "b"), (2, "a")]))
    one, other = {"N1": {"for": "a"}, "N2": {"for": "b"}}, {"N1": {"for": "b"}, "N2": {"for": "a"}}
    assert alike({}, one, other)


def test_it_matters_if_the_caller_chose_the_ids():
    assert not alike(EMPTY, shop([(1, "a"), (2, "b")]), shop([(1, "b"), (2, "a")]), chosen={"1", "2"})


def test_a_reference_to_a_new_row_must_follow_that_row():
    reference = shop([(1, "a"), (2, "b")], [(1, "pen"), (1, "ink")])
    assert alike(EMPTY, reference, shop([(1, "b"), (2, "a")], [(2, "pen"), (2, "ink")]))
    assert not alike(EMPTY, reference, shop([(1, "b"), (2, "a")], [(1, "pen"), (1, "ink")]))


def test_values_that_the_world_computes_are_not_mistaken_for_ids():
    def accounts(first, second):
        return [{"name": "a", "balance": first}, {"name": "b", "balance": second}]

    assert not alike(accounts(100, 101), accounts(90, 111), accounts(111, 90))
    assert not alike([], [{"total": 5}], [{"total": 6}])


def test_it_matters_which_row_was_removed_and_how_often_one_was_added():
    assert not alike([{"id": 1}, {"id": 2}], [{"id": 1}], [{"id": 2}])
    assert not alike([], [{"to": "a"}], [{"to": "a"}, {"to": "a"}])


def test_a_random_id_is_ignored_but_not_what_refers_to_it():
    before = shop([("X0", "z")])

    def change(number, referred):
        return change_between(
            before, shop([("X0", "z"), (number, "a")], [(referred, "pen"), (referred, "ink")])
        )

    unstable = unstable_columns(change("X1", "X1"), change("X2", "X2"))
    assert is_same(change("X3", "X3"), change("X1", "X1"), unstable)
    assert not is_same(change("X3", "X0"), change("X1", "X1"), unstable)
