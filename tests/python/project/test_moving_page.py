"""docs/moving.md: its snippets run, and the three libraries agree."""

import re
from pathlib import Path

import pytest
from deltalake import DeltaTable

PAGE = Path(__file__).parents[3] / "docs/moving.md"


def rows(table):
    return sorted(tuple(row.values()) for row in table.to_pylist())


@pytest.mark.usefixtures("in_tmp_path")
@pytest.mark.parametrize("table_format", ["delta", "iceberg"])
def test_each_task_gives_the_same_rows_in_all_three(table_format):
    names, reads = {}, []
    for task in PAGE.read_text().replace('format="delta"', f'format="{table_format}"').split("\n## "):
        for code in re.findall(r"```python\n(.*?)```", task, re.DOTALL):
            exec(code, names)
        if "lake" in names:
            ours = rows(names["lake"].sql("FROM shop.stock").to_arrow_table())
            assert ours == rows(DeltaTable("delta/stock").to_pyarrow_table()) == rows(names["table"].scan().to_arrow())
        if "from_tarn" in names:
            reads.append(rows(names.pop("from_tarn")))
            assert reads[-1] == rows(names["from_delta_rs"]) == rows(names["from_pyiceberg"])
    assert reads == [[("bell", 12, None), ("tyre", 8, None)], [("bell", 12), ("pump", 3)]]
    names["lake"].close()
