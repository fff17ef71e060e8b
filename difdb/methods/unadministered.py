"""Comparisons that a design's booklets rule out. They are no failed tests, and count in no rate."""

from dataclasses import replace

import numpy as np

from difdb.methods.combining import withhold
from difdb.model.arrays import Mask
from difdb.model.statistics import ItemStatistics, Status


def without_unadministered(found: ItemStatistics, administered: Mask) -> ItemStatistics:
    """`administered` is [group, item].

    A method that compares those groups which did get an item keeps its test.
    """
    by_group = []
    for focal, tests in enumerate(found.by_group, 1):
        ruled_out = ~administered[focal] | (~administered[0] & (tests.status != Status.OK))
        by_group.append(withhold(tests, ruled_out, Status.NOT_TESTED))
    ruled_out = ~administered.all(axis=0) & (found.status == Status.EMPTY_GROUP)
    found = withhold(replace(found, by_group=()), ruled_out, Status.NOT_TESTED)
    in_one_group = np.asarray(administered.sum(axis=0) < 2)
    return withhold(replace(found, by_group=tuple(by_group)), in_one_group, Status.NOT_TESTED)
