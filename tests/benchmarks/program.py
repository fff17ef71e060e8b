"""A lab's whole program: 1,000 studies in one database, and what sharing a runner costs."""

import time

import difdb
from tests.benchmarks.whole_process import both_databases, line, typical
from tests.studies import SMALL

STUDIES = 1000
QUESTIONS = (
    ("status",),
    ("status", "--tag", "odd", "--method", "mh", "--where", "purify = true and focal_n >= 60"),
    ("log",),
)


def fill(db):
    """Studies of 20 conditions and 2 analyses, of which one in ten is left pending."""
    for number in range(STUDIES):
        design = SMALL | {
            "name": f"study-{number}",
            "tags": ["odd" if number % 2 else "even"],
            "replications": 1,
            "factors": {"n": list(range(30, 80, 5)), "dif_size": [0, 0.9]},
            "dif": [{"items": [1], "b": "$dif_size"}],
            "analyses": {"mh": {"method": "mh"}, "pure": {"method": "mh", "purify": True}},
            "rules": {},
        }
        difdb.register(design, db=db)
    started = time.process_time()
    difdb.run([f"study-{number}" for number in range(STUDIES) if number % 10], db=db)
    return time.process_time() - started


def main():
    with both_databases() as (_, new):
        for kind, make in new.items():
            cpu = fill(db := make())
            line(f"{kind}: run 900 tiny studies", f"{cpu:.1f} s CPU")
            for question in QUESTIONS:
                cost = typical(*question, db=db)
                line(f"{kind}: {' '.join(question[:3])}", cost, f"{cost.cpu:.2f} s CPU")


if __name__ == "__main__":
    main()
