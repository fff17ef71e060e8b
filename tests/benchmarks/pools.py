"""Pools, regressions and views over 1,000 studies."""

import difdb
from tests.benchmarks.whole_process import both_databases, line, typical
from tests.studies import SMALL

STUDIES = 1000
FALSE_POSITIVES = ("--where", "kind = false_positive", "--alpha", "0.05")
QUESTIONS = {
    "rates --pool": ("rates", "--pool"),
    "rates --pool --by n": ("rates", "--pool", "--by", "n"),
    "rates --pool --by dif_size": ("rates", "--pool", "--by", "dif_size"),
    "rates --pool --by purify": ("rates", "--pool", "--method", "mh", "--by", "purify"),
    "regress on focal_n": ("regress", "--formula", "rate ~ focal_n", *FALSE_POSITIVES),
    "all of condition_rates": ("sql", "SELECT COUNT(variance) FROM condition_rates"),
    "all of study_facts": ("sql", "SELECT * FROM study_facts"),
}


def design(number):
    """8 conditions and 3 analyses at 2 alphas, under names that differ between studies."""
    analyses = {
        ("mh", "MH", "mh_plain")[number % 3]: {"method": "mh"},
        "purified": {"method": "mh", "purify": True},
        "lr": {"method": "logistic"},
    }
    factors = {"n": [n + number % 20 for n in (40, 60, 80, 100)], "dif_size": [0.4, 0.9]}
    dif = [{"items": [1], "b": "$dif_size"}]
    changes = {"factors": factors, "dif": dif, "analyses": analyses, "rules": {}}
    return SMALL | {"name": f"study-{number}", "replications": 10, **changes}


def main():
    with both_databases() as (_, new):
        for kind, make in new.items():
            db = make()
            for number in range(STUDIES):
                difdb.register(design(number), db=db)
            difdb.run(db=db)
            for title, question in QUESTIONS.items():
                cost = typical(*question, db=db)
                line(f"{kind}: {title}", cost, f"{cost.cpu:.2f} s CPU")


if __name__ == "__main__":
    main()
