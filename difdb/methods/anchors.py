"""Choosing the items to match on, and purifying them, for every method."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from difdb.errors import InputError, suggest
from difdb.methods.anchor_selection import NO_EFFECTS, best_ranked, overwrite, remove_flagged
from difdb.methods.combining import combine, withhold
from difdb.methods.interface import ItemTest, Method
from difdb.methods.options import AnchorOptions
from difdb.methods.selections import REMOVALS, SELECTIONS
from difdb.model.arrays import Mask
from difdb.model.datasets import DataSets
from difdb.model.item_names import ItemNames
from difdb.model.statistics import ItemStatistics, Status
from difdb.stats.flags import is_significant


def _find_items(
    entries: Sequence[int | str], names: Sequence[str], blocks: Sequence[str] | None
) -> Mask:
    """Mark what the entries name: an item, else a block, else a range "first:last"."""
    chosen, items = np.zeros(len(names), bool), ItemNames(names)
    for entry in entries:
        if blocks and entry in blocks and entry not in names:
            chosen |= np.array(blocks) == entry
        else:
            chosen[items.find_range(entry, digits_count=True)] = True
    return chosen


def check_anchors(
    options: AnchorOptions,
    names: Sequence[str],
    blocks: Sequence[str] | None,
    study_names: Collection[str],
    *,
    has_truth: bool,
) -> None:
    """Raise InputError unless the options leave items to match on and items to test."""
    if len(names) < 2:
        raise InputError("a test of one item has no other item to match on. Give more items.")
    if options.true_anchors and not has_truth:
        raise InputError("true_anchors needs a simulation's known DIF. List the items as anchors.")
    key, entries = ("anchors", options.anchors) if options.anchors else ("subtest", options.subtest)
    for entry in entries:
        if entry in study_names or _find_items([entry], names, blocks).any():
            continue
        if isinstance(entry, int):
            raise InputError(f"{key} has position {entry}; positions run from 1 to {len(names)}.")
        known = dict.fromkeys((*names, *(blocks or ()), *study_names))
        raise InputError(f"{key} has {entry!r}, which is no item or block. {suggest(entry, known)}")
    chosen = _find_items(entries, names, blocks)
    if entries and not chosen.any():
        raise InputError(f"{key} has no item of one form. Name items that every form has.")
    if options.anchors and chosen.all():
        raise InputError("anchors has every item, so none is left to test. Name fewer.")


def check_selection(
    options: AnchorOptions, method: Method, names: Sequence[str], blocks: Sequence[str] | None
) -> None:
    """Raise InputError unless the method can choose its anchors in the way that is asked."""
    if not options.selects_anchors:
        return
    name = options.anchor_selection
    if name not in REMOVALS and not method.has_p_value:
        raise InputError(
            f"anchor_selection = {name!r} needs p-values, and {method.name} has none. "
            "Use one_at_a_time or all_significant."
        )
    if name in ("gini", "clf") and not method.has_effect:
        raise InputError(NO_EFFECTS)
    if SELECTIONS[name].tries_single_anchors and options.FEWEST_ANCHORS > 1:
        raise InputError(
            f"anchor_selection = {name!r} tests against single anchors, and {method.name} needs "
            f"{options.FEWEST_ANCHORS}. Use ao, one_at_a_time or all_significant."
        )
    count = _find_items(options.subtest, names, blocks).sum() if options.subtest else len(names)
    if options.anchor_length and not options.FEWEST_ANCHORS <= options.anchor_length < count:
        raise InputError(
            f"anchor_selection would choose {options.anchor_length} of {count} items. Give an "
            f"anchor_count of at least {options.FEWEST_ANCHORS} that leaves some out."
        )


def run_on_anchors(test: ItemTest, data: DataSets, options: AnchorOptions) -> ItemStatistics:
    """Test the items against the anchors that the options ask for."""
    sets, _, items = data.responses.shape
    anchors, tested = np.ones((sets, items), bool), np.ones(items, bool)
    if entries := options.anchors or options.subtest:
        anchors &= _find_items(entries, data.item_names, data.item_blocks)
    if options.anchors:
        tested = ~anchors[0]
    if options.true_anchors:
        assert data.is_dif is not None
        anchors &= ~data.is_dif

    run = partial(_run, test, options)
    if options.purify:
        statistics, anchors = _purify(partial(run, tested=tested), data, anchors, options)
    elif options.anchor_selection in REMOVALS:
        statistics, anchors = remove_flagged(run, data, anchors, options)
    else:
        if options.selects_anchors:
            anchors = best_ranked(partial(_run, test, options.keeping(())), data, anchors, options)
        statistics = withhold(run(data, anchors, tested), ~tested, Status.NOT_TESTED)
    if options.purify or options.selects_anchors or options.keeps("in_anchor"):
        return replace(statistics, estimates={**statistics.estimates, "in_anchor": anchors})
    return statistics


def _run(
    test: ItemTest, options: AnchorOptions, data: DataSets, anchors: Mask, tested: Mask
) -> ItemStatistics:
    return withhold_unanchored(test(data, options, anchors, tested), anchors)


def withhold_unanchored(statistics: ItemStatistics, anchors: Mask) -> ItemStatistics:
    """Blank each item that has no other to be matched on: impact would pass for its DIF."""
    if np.count_nonzero(anchors) == anchors.size and anchors.shape[1] > 1:
        return statistics
    return withhold(statistics, anchors.sum(axis=1, keepdims=True) == anchors, Status.NO_ANCHORS)


class _Course:
    """One data set's purification: the anchors of each pass so far, and why it ended."""

    def __init__(self, anchors: Mask, cap: int) -> None:
        self.history = [anchors.tobytes()]
        self.cap = self.last_pass = cap
        self.stop = "cap"

    @property
    def passes(self) -> int:
        return self.cap if self.stop == "cycle" else len(self.history) - 1

    def goes_on(self, anchors: Mask, any_varies: bool) -> bool:
        """Decide whether to test again, with the anchors that the latest pass left unflagged."""
        key, done = anchors.tobytes(), len(self.history) - 1
        if key == self.history[-1]:
            self.stop, self.last_pass = "converged" if done else "none_flagged", done
        elif not any_varies:
            self.stop, self.last_pass = "all_flagged", done
        elif self.stop != "cycle" and key in self.history:
            # Whole turns change nothing, so go only as far round as the cap would end.
            period = done + 1 - self.history.index(key)
            self.stop, self.last_pass = "cycle", done + (self.cap - done) % period
        if done == self.last_pass:
            return False
        self.history.append(key)
        return True


def _purify(
    run: Callable[[DataSets, Mask], ItemStatistics],
    data: DataSets,
    eligible: Mask,
    options: AnchorOptions,
) -> tuple[ItemStatistics, Mask]:
    statistics, anchors = run(data, eligible), eligible.copy()
    courses = [_Course(each, options.purify_passes) for each in eligible]
    active = np.arange(len(courses))
    while True:
        flagged = is_significant(statistics.p_value, statistics.decision, options.purify_alpha)
        unflagged = eligible & ~flagged
        varies = (unflagged & (statistics.status != Status.CONSTANT_ITEM.value)).any(axis=1)
        active = active[[courses[each].goes_on(unflagged[each], varies[each]) for each in active]]
        if not active.size:
            break
        anchors[active] = unflagged[active]
        # A selection has its own shared work, so a pass's tables are freed when it ends.
        if active.size == len(courses):
            statistics = run(data.select(slice(None)), unflagged)
        else:
            retest = run(data.select(active), unflagged[active])
            statistics = combine([statistics, retest], partial(overwrite, active))
    passes = np.array([course.passes for course in courses])
    stops = tuple(course.stop for course in courses)
    return replace(statistics, purification_passes=passes, purification_stop=stops), anchors
