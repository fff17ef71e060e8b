"""A tiny study, and what a lab sees of it."""

import difdb

TINY = {
    "replications": 3,
    "alphas": [0.05],
    "factors": {"n": [40]},
    "dif": [{"items": [1], "b": 0.9}],
    "analyses": {"mh": {"method": "mh"}},
    "rules": None,
}


def status_of(db, study="small"):
    [row] = difdb.status(study, db=db)
    return row


def actions(db, *studies):
    return [(row["user"], row["action"]) for row in difdb.log(*studies, db=db)]
