import pickle

import pandas as pd
import pytest
from shops import one_shop, quick

from tsrnn import DataError


@pytest.fixture
def error():
    with pytest.raises(DataError) as caught:
        quick(target_col="sales").fit(pd.concat([one_shop(9), one_shop(9)[4:5]]))
    return caught.value


def test_rows_can_be_counted_as_a_file_counts_them(error):
    assert error.rows == (4, 9)
    assert "(rows 4 and 9)" in str(error)
    assert "(rows 6 and 11)" in str(error.renumbered(range(2, 12)))


def test_advice_that_a_caller_cannot_follow_is_replaced(error):
    assert "aggregate" in str(error)
    assert str(error.advising({"aggregate": "Sum them."})).endswith("(rows 4 and 9). Sum them.")
    assert str(error.advising({"pipeline": ""})) == str(error)


def test_the_fields_survive_a_prefix_and_another_process(error):
    again = pickle.loads(pickle.dumps(error.within("sales.csv")))
    assert str(again) == f"sales.csv: {error}"
    assert (again.rows, again.remedies) == (error.rows, error.remedies)
