"""Refuse responses that plainly are not ordered scores of one test, and say what mends them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from difdb.errors import InputError
from difdb.files import coherence, roles
from difdb.files.coherence import Categories, RestCorrelations
from difdb.files.scales import missing_option
from difdb.files.scoring import Item
from difdb.model.arrays import Mask
from difdb.model.datasets import MISSING, GroupCodes

_NO_ANSWER = re.compile(
    r"(\d+\W* )?(i )?(do ?n.?t know|do not know|dk|no opinion|can.?t (say|choose)|cannot say|"
    r"refus(ed|al)|(prefer|rather) not\b.*|not applicable|does not apply|inap(plicable)?|n/?a|"
    r"no (answer|response)|not (answered|asked|reached|administered|presented|ascertained)|"
    r"skip(ped)?|omit(ted)?|missing|blank|invalid|multiple (marks?|responses?)|"
    r"wei(ß|ss) nicht|keine angabe|ne sai[st] pas|no sabe|no contesta)( ?[/,(].*| or .*)?\W*"
)


@dataclass(frozen=True, eq=False)
class _Sample:
    items: Sequence[Item]
    scores: Sequence[Sequence[float]]
    """[item][category], as the file has them."""
    responses: Categories
    groups: GroupCodes

    def names(self, chosen: Mask) -> list[str]:
        return [self.items[index].name for index in np.flatnonzero(chosen).tolist()]


def screen(
    items: Sequence[Item],
    scores: Sequence[Sequence[float]],
    responses: Categories,
    groups: GroupCodes,
) -> list[str]:
    """Raise InputError on clear evidence of a misreading. Give notes on what is only doubtful."""
    rows = coherence.sample_rows(*responses.shape)
    sample = _Sample(items, scores, responses[rows], groups[rows])
    # Each kind of fault distorts the evidence for those after it, so only the first is named.
    _refuse(sample, _labelled_codes(items) + _sums(sample) + _named_background(items))
    _refuse(sample, _unfitting_key(items))
    correlations = coherence.rest_correlations(sample.responses, sample.groups)
    problems = _codes(sample) or _reversed(sample, correlations)
    # Once the file is refused anyway, it only remains to tell which advice is the likelier.
    ratio, errors = (1.2, 0.0) if problems else (1.5, 2.5)
    if coherence.evidence_of_options(sample.responses, sample.groups, ratio) > errors:
        problems = [
            "the values look like the options that persons chose, not like ordered scores: the "
            "items agree better when the commonest option counts as right. Give the right answers "
            "in the option 'key'."
        ]
    _refuse(sample, problems)
    return _unrelated(sample, correlations)


def refuse_patterns(
    source: str, unused: Sequence[str], responses: Categories, groups: GroupCodes
) -> None:
    """Refuse a table of response patterns whose frequencies are among the `unused` columns."""
    if not unused or len(responses) > 100_000:
        return
    named = [name for name in unused if roles.may_hold_counts(name)]
    # Persons repeat each other's patterns at least as often as if all were equally likely.
    values = np.maximum(responses.max(0), 1) + 1.0 + (responses.min(0) == MISSING)
    pairs = sum(size * (size - 1) / 2 for size in np.bincount(groups).tolist())
    repeats_expected = pairs * np.exp(-np.log(values).sum())
    is_frequency = any("freq" in name.casefold() for name in named)
    if not is_frequency and repeats_expected < (3 if named else 7):
        return
    if len(np.unique(np.column_stack([groups, responses]), axis=0)) == len(groups):
        raise InputError(
            f"{source}: no two rows have the same responses, as in a table of patterns, but each "
            f"would count as one person. If {(named or unused)[-1]!r} or another column says how "
            "many persons a row stands for, give it in the option 'counts'. If not, use the option "
            "'as_scored'."
        )


def _refuse(sample: _Sample, problems: Sequence[str]) -> None:
    if problems:
        text = " Also, ".join(problems)
        raise InputError(
            f"{sample.items[0].column.source}: {text} If the file is right as it is, use the "
            "option 'as_scored'."
        )


def _labelled_codes(items: Sequence[Item]) -> list[str]:
    """A "don't know" in the middle of a scale is part of it."""
    found: dict[tuple[str, str], list[Item]] = {}
    for item in items:
        codes = [x for x in item.counts if _NO_ANSWER.fullmatch(item.label(x).casefold())]
        answers = [score for score in item.counts if score not in codes]
        for code in codes:
            if not answers or not min(answers) < code < max(answers):
                found.setdefault((item.written(code), item.label(code)), []).append(item)
    problems = []
    for (written, label), affected in found.items():
        alike = [item for (other, _), each in found.items() if other == written for item in each]
        meaning = repr(label) if written == label else f"{written}, labelled {label!r},"
        problems.append(
            f"{meaning} would count as a score in {roles.listed(x.name for x in affected)}. To "
            f"take it for no answer, give {missing_option(written, alike, items)} in the option "
            "'missing'."
        )
    return problems


def _unfitting_key(items: Sequence[Item]) -> list[str]:
    """Even on a hard test, the right answers are not far rarer than the commonest wrong ones."""
    keyed = [item for item in items if item.is_keyed]
    right = sum(item.counts.get(1, 0) for item in keyed)
    commonest = sum(item.sizes[np.isfinite(item.scores)].max() for item in keyed)
    if len(keyed) < 8 or right >= commonest / 2:
        return []
    answers = sum(sum(item.counts.values()) for item in keyed)
    return [
        f"by the key only {right / answers:.0%} of the answers are right, while "
        f"{commonest / answers:.0%} are an item's commonest. Check that the option 'key' is for "
        "this form, and in the order of its items."
    ]


def _sums(sample: _Sample) -> list[str]:
    sums = coherence.find_sums(sample.responses)
    if not sums:
        return []
    names = [item.name for item in sample.items]
    made = [
        f"column {names[whole]!r} is made of {roles.listed(names[part] for part in parts)}"
        for whole, parts in sums.items()
    ]
    return [
        f"{'; '.join(made)}. As an item it would count them twice. "
        f"Give {','.join(names[whole] for whole in sums)} in the option 'ignore'."
    ]


def _named_background(items: Sequence[Item]) -> list[str]:
    names = [item.name for item in items]
    odd = [name for name, is_odd in zip(names, roles.stand_out(names), strict=True) if is_odd]
    if found := [name for name in odd if roles.may_be_background(name)]:
        return [
            f"{roles.listed(found)} would count among the items, but the name says otherwise. "
            f"{roles.how_to_leave_out(found)}"
        ]
    return []


def _codes(sample: _Sample) -> list[str]:
    found: dict[str, list[Item]] = {}
    for category, chosen in coherence.find_codes(sample.responses, sample.groups).items():
        for index in np.flatnonzero(chosen).tolist():
            item = sample.items[index]
            score = sample.scores[index][category]
            if score in item.counts:
                found.setdefault(item.written(score), []).append(item)
    return [
        f"{code} does not go with the scale in {roles.listed(item.name for item in affected)}: on "
        "the other items, those who give it are less extreme than those who give the scores next "
        f'to it. If it marks a skip or "don\'t know", give '
        f"{missing_option(code, affected, sample.items)} in the option 'missing'."
        for code, affected in found.items()
    ]


def _reversed(sample: _Sample, correlations: RestCorrelations) -> list[str]:
    against = coherence.find_reversed(correlations)
    if not against.any():
        return []
    indices = np.flatnonzero(against).tolist()
    shown = ", ".join(f"{sample.items[i].name!r} ({correlations.r[i]:.2f})" for i in indices[:12])
    problem = f"{len(indices)} item(s) correlate negatively with the rest: {shown}"
    problem += ", ..." if len(indices) > 12 else "."
    if all(sample.items[index].is_keyed for index in indices):
        return [f"{problem} Check their answers in the option 'key'."]
    # An item that was reversed by mistake is mended by leaving it as it is.
    is_reversed = np.array([own[0] > own[-1] for own in sample.scores])
    wanted = sample.names(against != is_reversed)
    if wanted:
        problem += f" If they are scored the other way round, give {','.join(wanted)} in the option"
        problem += " 'reverse', in place of what it has." if is_reversed.any() else " 'reverse'."
    else:
        problem += " They were reversed on request, so leave out the option 'reverse'."
    if against.mean() > 1 / 3:
        problem += " Reversing the others instead turns the scale, and the signs of effects, round."
    if sample.responses.max() > 1:
        problem += " If the values are the options that persons chose, use 'key' instead."
    return [f"{problem} Columns that measure something else go in 'ignore'."]


def _unrelated(sample: _Sample, correlations: RestCorrelations) -> list[str]:
    """A weak item is as unrelated as a background variable, so something else must set it apart."""
    answered = sample.responses != MISSING
    tops = sample.responses.max(0)
    varies = np.where(answered, sample.responses, tops).min(0) < tops
    typical = float(np.median(correlations.r[varies])) if varies.any() else 0.0
    if typical < 0.2:
        return []
    names = [item.name for item in sample.items]
    is_unrelated = varies & (correlations.upper_limit(3) < typical / 2)
    is_weak = (
        varies & (correlations.r < typical / 2) & (correlations.upper_limit(2) < 0.75 * typical)
    )
    has_odd_name = np.array(roles.stand_out(names))
    has_background_name = np.array([roles.may_be_background(name) for name in names])
    has_odd_range = (tops == 1) & (np.mean(tops >= 3) >= 0.75) & (correlations.r < typical / 5)
    no_items = (is_unrelated & (has_odd_name | has_odd_range)) | (is_weak & has_background_name)
    if no_items.any():
        found = sample.names(no_items)
        problem = (
            f"{roles.listed(found)} would count among the items, but the correlation with the "
            f"rest is at most {correlations.r[no_items].max():.2f}, and a "
            f"typical item's is {typical:.2f}. {roles.how_to_leave_out(found)}"
        )
        _refuse(sample, [problem])
    doubtful = is_unrelated & (correlations.r < 0.1)
    if not doubtful.any():
        return []
    return [
        f"Hardly related to the other items, but counted as items: "
        f"{roles.listed(sample.names(doubtful))}."
    ]
