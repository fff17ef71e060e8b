"""Small designs, written as Python data and loaded from real files."""

from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from difdb.design import load_design

ITEMS = [{"a": a, "b": b} for a in (0.8, 1.4) for b in (-1, 0, 0.5, 1)]
BASE = {
    "name": "trial",
    "seed": 1,
    "replications": 3,
    "sizes": 50,
    "test": {"scale": 1.7, "items": ITEMS},
    "analyses": {"lr": {"method": "logistic"}},
}


def write(folder, **changes):
    """Write the base design with some top-level keys replaced, or removed by None."""
    path = Path(folder) / "design.toml"
    design = {key: value for key, value in (BASE | changes).items() if value is not None}
    path.write_text(tomli_w.dumps(design), encoding="utf-8")
    return path


def load(**changes):
    with TemporaryDirectory() as folder:
        return load_design(write(folder, **changes))


def condition(**changes):
    (only,) = load(**changes).conditions
    return only


def focal(**keys):
    """The groups table with these keys for the focal group."""
    return {"reference": {}, "focal": keys}


def uniform(low, high):
    return {"distribution": "uniform", "min": low, "max": high}
