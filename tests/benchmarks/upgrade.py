"""Upgrading a large database of format 0001. It needs 10 GB of disk; --quick takes a tenth."""

import sys
from pathlib import Path

from tests.benchmarks.whole_process import both_databases, line, timed
from tests.store.test_formats import execute, restore

ROWS = 7_900_000 if "--quick" in sys.argv else 79_000_000
ITEMS = 40


def numbers(count):
    return f"""(WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {count})
        SELECT n FROM up)"""


def fill(db, rows):
    """Add made-up results to one condition. An upgrade does not look at their values."""
    [(last, condition, analysis, run)] = execute(
        db, "SELECT MAX(id), MIN(condition_id), MIN(analysis_id), MIN(run_id) FROM outcomes"
    )
    many = numbers(rows // ITEMS)
    for statement in (
        f"INSERT INTO replications SELECT {condition}, 1000 + n, 1, n FROM {many} x",
        f"""INSERT INTO outcomes (id, condition_id, analysis_id, replication, run_id)
            SELECT {last} + n, {condition}, {analysis}, 1000 + n, {run} FROM {many} x""",
        f"""INSERT INTO statistics
                (outcome_id, position, status, statistic, df, p_value, effect, effect_se)
            SELECT id, n, 0, 1.1, 1, 0.3, 0.2, 0.4
            FROM outcomes CROSS JOIN {numbers(ITEMS)} x WHERE id > {last}""",
    ):
        execute(db, statement)


def measure(kind, db, rows):
    fill(db, rows)
    cost = timed("db", "upgrade", db=db)
    line(f"{kind}: upgrade {rows:,} rows", cost, f"{cost.cpu:.2f} s CPU")
    if kind == "SQLite":
        [old] = Path(db).parent.glob(f"{Path(db).stem}.schema-*")
        cost = timed("db", "upgrade", "--no-backup", db=old)
        size = f"{old.stat().st_size / 1e9:.1f} GB"
        line(f"{kind}: without the backup of {size}", cost, f"{cost.cpu:.2f} s CPU")


def main():
    with both_databases() as (_, new):
        for kind, make in new.items():
            restore(db := make(), "0001")
            measure(kind, db, ROWS)


if __name__ == "__main__":
    main()
