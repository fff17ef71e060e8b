"""Who gets which items, where nobody gets them all."""

import numpy as np

from difdb.model.arrays import Integers, Mask
from difdb.model.datasets import MISSING
from difdb.model.recipes import Recipe
from difdb.numerics.sparse_logistic_draws import Segments
from difdb.simulate.answering import ResponseArray


def deal_booklets(
    recipe: Recipe, bounds: Integers, item_count: int
) -> tuple[Segments, Integers | None]:
    """Deal each group's booklets in turn. Also gives each person's, if there are booklets."""
    if not recipe.booklets:
        groups = np.arange(len(bounds) - 1)
        return Segments(bounds, groups, np.ones((len(groups), item_count), bool)), None
    booklets: list[int] = []
    owners, sizes = [], []
    for number, (group, persons) in enumerate(zip(recipe.groups, np.diff(bounds), strict=True)):
        own = group.booklets or range(len(recipe.booklets))
        each, more = divmod(int(persons), len(own))
        booklets += own
        owners += [number] * len(own)
        # The dealing goes on where the last group left it.
        sizes += [
            each + ((place - int(bounds[number])) % len(own) < more) for place in range(len(own))
        ]
    given = _places_from_end(recipe, item_count)[booklets] >= 0
    segments = Segments(np.cumsum([0, *sizes], dtype=np.int64), np.array(owners), given)
    return segments, np.repeat(booklets, sizes)


def administered(segments: Segments) -> Mask:
    """Give [group, item]: whether anybody in the group gets the item."""
    given = np.zeros((segments.groups.max() + 1, segments.given.shape[1]), bool)
    has_persons = np.diff(segments.bounds) > 0
    np.logical_or.at(given, segments.groups[has_persons], segments.given[has_persons])
    return given


def _places_from_end(recipe: Recipe, item_count: int) -> Integers:
    """Give [booklet, item]: 0 for its last item, and -1 for one that it lacks."""
    places = np.full((len(recipe.booklets), item_count), -1)
    for number, booklet in enumerate(recipe.booklets):
        places[number, booklet.items[::-1]] = range(len(booklet.items))
    return places


def blank_booklet_ends(
    recipe: Recipe, booklet_of: Integers, left: Integers, as_wrong: bool, responses: ResponseArray
) -> None:
    """Blank the last `left` [replication, person] items of each person's own booklet.

    What the booklet lacks is missing, and never wrong.
    """
    places = _places_from_end(recipe, responses.shape[2]).astype(np.int16)[booklet_of]
    stopped = np.nonzero(left)
    is_left = places[stopped[1]] < left[stopped][:, None]
    responses[stopped] = np.where(is_left, 0 if as_wrong else MISSING, responses[stopped])
    responses |= np.int8(MISSING) * (places < 0)  # MISSING has every bit set
