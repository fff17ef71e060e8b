"""The ways of choosing anchors from the data: their names, descriptions and sources."""

from typing import Literal, NamedTuple

SelectionName = Literal[
    "none", "ao", "mpt", "mtt", "forward_mtt", "gini", "clf", "one_at_a_time", "all_significant"
]


class Selection(NamedTuple):
    description: str
    """With places for the `anchors`, such as "4 items", and for `alpha`."""
    source: str
    usual_count: int = 0
    """How many anchors it takes unless told. 0 if it finds that number by tests at an alpha."""
    tries_single_anchors: bool = True


_WOODS = (
    "Woods, C. M. (2009). Empirical selection of anchors for tests of differential item "
    "functioning. Applied Psychological Measurement, 33(1), 42-57."
)
_KOPF = (
    "Kopf, J., Zeileis, A., & Strobl, C. (2015). Anchor selection strategies for DIF analysis: "
    "Review, assessment, and new approaches. Educational and Psychological Measurement, 75(1), "
    "22-56."
)
_STROBL = (
    "Strobl, C., Kopf, J., Kohler, L., von Oertzen, T., & Zeileis, A. (2021). Anchor point "
    "selection: Scale alignment based on an inequality criterion. Applied Psychological "
    "Measurement, 45(3), 214-230."
)
_STENHAUG = (
    "Stenhaug, B. A., Frank, M. C., & Domingue, B. W. (2021). Treading carefully: Agnostic "
    "identification as the first step of detecting differential item functioning [Manuscript]."
)

SELECTIONS = {
    "ao": Selection(
        "The anchor is the {anchors} with the least DIF when tested against all other items.",
        _WOODS,
        usual_count=4,
        tries_single_anchors=False,
    ),
    "mpt": Selection(
        "The anchor is the {anchors} ranked best by the mean p-value threshold criterion.",
        _KOPF,
        usual_count=4,
    ),
    "mtt": Selection(
        "The anchor is the {anchors} ranked best by the mean test statistic threshold criterion.",
        _KOPF,
        usual_count=4,
    ),
    "forward_mtt": Selection(
        "The anchor is built forward, in the order of the mean test statistic threshold criterion, "
        "to 80% of the number of items that are not significant at {alpha}.",
        _KOPF,
    ),
    "gini": Selection(
        "The anchor is the {anchors} under which the absolute effects have the highest Gini index.",
        _STROBL,
        usual_count=1,
    ),
    "clf": Selection(
        "The anchor is the {anchors} under which the effects have the least component loss.",
        _STROBL,
        usual_count=1,
    ),
    "one_at_a_time": Selection(
        "The most significant item leaves the anchor, and the others are tested again, until none "
        "is significant at {alpha}.",
        _STENHAUG,
        tries_single_anchors=False,
    ),
    "all_significant": Selection(
        "All significant items leave the anchor for good, and the others are tested again, until "
        "none is significant at {alpha}.",
        _STENHAUG,
        tries_single_anchors=False,
    ),
}
REMOVALS = ("one_at_a_time", "all_significant")
"""These start from all items. The others rank the items by p-values."""
