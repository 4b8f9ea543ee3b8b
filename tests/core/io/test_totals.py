import numpy as np
import pandas as pd
import pytest

from mlreg import InputError
from tabular import meaning, text, written


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    region = ["North"] * 20 + ["South"] * 20
    price, units = rng.uniform(1000, 9000, 40).round(2), rng.integers(1, 50, 40)
    return pd.DataFrame({"region": region, "price": price, "units": units})


def summed(rows, label="Total", how="sum", digits=2):
    return pd.DataFrame([{"region": label, **rows[["price", "units"]].agg(how).round(digits)}])


def dressed(frame):
    return frame.assign(price=frame.price.map("${:,.2f}".format))


@pytest.mark.parametrize(
    ("parts", "rows"),
    [
        (lambda f: [f, summed(f)], "42"),
        (lambda f: [f, summed(f, "GRAND TOTAL:", digits=0)], "42"),
        (lambda f: [f, summed(f, "All")], "42"),
        (lambda f: [f, summed(f, "Average", "mean")], "42"),
        (lambda f: [f, summed(f, "Mean", "mean", digits=1)], "42"),
        (lambda f: [f, summed(f, "Total of all regions").assign(units=None)], "42"),
        (lambda f: [dressed(f), dressed(summed(f))], "42"),
        (lambda f: [summed(f), f], "2"),
        (lambda f: [f[:20], summed(f[:20], "Subtotal"), f[20:]], "22"),
        (
            lambda f: [
                *(f[:20], summed(f[:20], "North Total")),
                *(f[20:], summed(f[20:], "South Total")),
                summed(f, "Grand Total"),
            ],
            "22,43,44",
        ),
    ],
)
@pytest.mark.parametrize("how", [{}, {"sep": ";", "decimal": ","}])
def test_totals_are_named_wherever_they_stand(tmp_path, sales, parts, rows, how):
    path = written(tmp_path, text(pd.concat(parts(sales)), **how))
    with pytest.raises(InputError, match=f"like totals.*--skip-rows {rows}, or"):
        meaning(path)
    assert len(meaning(path, keep_totals=True).table) > 40
    assert meaning(path, skip_rows=rows.split(",")).numbers("price").tolist() == [*sales.price]


def test_a_short_table_can_end_in_totals_too(tmp_path):
    with pytest.raises(InputError, match="row 4 looks like totals"):
        meaning(written(tmp_path, "id,x,z\na,1,2\nb,5,3\nTotal,,\n"))


@pytest.mark.parametrize("word", ["total", "average", "knee total"])
@pytest.mark.parametrize("rows", [[39], [0], [5, 20], range(0, 40, 2)])
def test_the_same_words_can_be_data(tmp_path, sales, word, rows):
    sales.loc[rows, "region"] = word
    assert len(meaning(written(tmp_path, text(sales.assign(later=None)))).table) == 40
