"""Methods of a user's own, which misbehave when the environment says so."""

import os
import time

import numpy as np

import difdb


@difdb.method(version=os.environ.get("COIN_VERSION", "1"))
def coin(responses, groups, rng):
    """Random p-values, some of them undefined."""
    time.sleep(float(os.environ.get("COIN_SECONDS", 0)))
    fate, *p_value = rng.random(responses.shape[1] + 1)
    if fate < float(os.environ.get("COIN_FAILS", 0)):
        raise ValueError("the coin fell off the table")
    p_value = np.array(p_value) ** float(os.environ.get("COIN_VERSION", 1))
    return {"statistic": p_value, "p_value": np.where(p_value > 0.9, np.nan, p_value / 4)}


@difdb.method(version="1", has_p_value=False)
def gap(responses, groups):
    """Flag a gap in proportion correct of more than 0.1."""
    difference = responses[groups == 0].mean(axis=0) - responses[groups == 1].mean(axis=0)
    return {"statistic": difference, "effect": difference, "decision": abs(difference) > 0.1}
