"""Small studies of users' own code, in the current folder."""

from pathlib import Path

import difdb

ITEMS = 5
MODELLED = {
    "sizes": 60,
    "test": {"scale": 1.7, "count": ITEMS, "b": {"from": -1, "to": 1}},
    "dif": [{"items": [1], "b": 0.8}],
}


def design(*methods, **keys):
    """Each method is a name or a whole analysis."""
    analyses = [{"method": each} if isinstance(each, str) else each for each in methods]
    return {
        "name": "own",
        "seed": 3,
        "replications": 8,
        **({} if "generator" in keys else MODELLED),
        "analyses": {each["method"]: each for each in analyses},
        **keys,
    }


def complete(given, *, db=None, methods_from=(), workers=1, **options):
    difdb.register(given, db=db, methods_from=methods_from)
    return difdb.run(db=db, methods_from=methods_from, workers=workers, **options)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def rows(query, db=None):
    return difdb.sql(query, db=db).rows


def column(query, db=None):
    return [value for (value,) in rows(query, db)]
