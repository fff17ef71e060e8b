"""The options that methods share, and the reading of any method's options."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, get_origin

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from difdb.errors import InputError, suggest
from difdb.methods.interface import Method, Options
from difdb.methods.selections import SELECTIONS, SelectionName


def as_list(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    return [value] if isinstance(value, str) else value


ItemEntries = Annotated[list[int | str], BeforeValidator(as_list)]
ANCHOR_OPTIONS = "anchors, subtest, true_anchors, purify or anchor_selection"


def refuse_idle(options: Options, key: str, *, used: bool, needs: str) -> None:
    """Refuse a setting that would have no effect, since its author expects one."""
    if not used and getattr(options, key) != type(options).model_fields[key].default:
        raise ValueError(f"{key} has no effect unless {needs}. Set that, or remove {key}")


class AnchorOptions(Options):
    """Which items to match or link on. `compute` turns these into the `anchors` of a test."""

    FEWEST_ANCHORS: ClassVar[int] = 1
    """The least number of other items against which the method can test one."""

    anchors: ItemEntries = Field(
        default=[],
        description="Match on these items (names, positions, FIRST:LAST, blocks); test the others.",
    )
    subtest: ItemEntries = Field(
        default=[],
        description="Match on these items (names, positions, FIRST:LAST, blocks); test all.",
    )
    true_anchors: bool = Field(
        default=False, description="Match only on items that truly have no DIF (simulations)."
    )
    anchor_selection: SelectionName = Field(
        default="none", description="How to choose the anchors from the data; all items are tested."
    )
    anchor_count: Annotated[int, Field(ge=1)] | Literal["auto"] = Field(
        default="auto", description="How many anchors to choose; auto is 4, or 1 for gini and clf."
    )
    purify: bool = Field(
        default=False, description="Test again without the flagged items, until they settle."
    )
    purify_alpha: float = Field(
        default=0.05,
        gt=0,
        lt=1,
        description="The level at which purification or anchor selection flags an item.",
    )
    purify_passes: int = Field(
        default=10, ge=1, le=100, description="The most retests; 1 is two-stage purification."
    )

    @model_validator(mode="after")
    def _check_anchors(self) -> Self:
        if self.anchors and (self.subtest or self.purify):
            other = "subtest" if self.subtest else "purify"
            raise ValueError(
                f"anchors fixes the matching items, so {other} cannot go with it. To purify a "
                "chosen set of items, give it as subtest"
            )
        selection = SELECTIONS.get(self.anchor_selection)
        if selection and (self.anchors or self.purify):
            raise ValueError(
                "anchor_selection chooses the anchors, so anchors and purify cannot go with it. "
                "To choose among some of the items, give those as subtest"
            )
        has_count = bool(selection and selection.usual_count)
        flags_items = self.purify or bool(selection and not has_count)
        needs = "anchor_selection is ao, mpt, mtt, gini or clf"
        refuse_idle(self, "anchor_count", used=has_count, needs=needs)
        needs = "purify is true, or anchor_selection finds the number of anchors by tests"
        refuse_idle(self, "purify_alpha", used=flags_items, needs=needs)
        refuse_idle(self, "purify_passes", used=self.purify, needs="purify is true")
        return self

    @property
    def selects_anchors(self) -> bool:
        return self.anchor_selection in SELECTIONS

    @property
    def may_leave_items_out(self) -> bool:
        """Whether any of the ANCHOR_OPTIONS is set. Otherwise every item is an anchor."""
        chooses = self.true_anchors or self.purify or self.selects_anchors
        return bool(self.anchors or self.subtest or chooses)

    @property
    def anchor_length(self) -> int:
        """How many anchors the selection takes; 0 if it finds that number itself."""
        if self.anchor_count == "auto":
            return SELECTIONS[self.anchor_selection].usual_count
        return self.anchor_count

    def describe_anchors(self) -> list[str]:
        """Sentences on the anchors, as far as `describe` has not told of them."""
        return self.describe_all_anchors()

    def describe_all_anchors(self, varying: Collection[str] = ()) -> list[str]:
        """The `varying` options have their defaults here, of which nothing may be said."""
        sentences = []
        if self.anchors:
            sentences.append(f"The anchors, which are not tested, are {_items(self.anchors)}.")
        if self.subtest:
            sentences.append(f"The anchors come from {_items(self.subtest)}.")
        if self.true_anchors:
            sentences.append("Only items that truly have no DIF serve as anchors.")
        if self.purify:
            sentences.append(f"The anchors are {self.describe_purification(varying)}.")
        return sentences + self.describe_selection(varying)

    def describe_purification(self, varying: Collection[str] = ()) -> str:
        times = " once" if self.purify_passes == 1 else f" up to {self.purify_passes} times"
        level = f" at the {self.purify_alpha:g} level"
        return (
            f"purified{'' if 'purify_passes' in varying else times} of the items "
            f"flagged{'' if 'purify_alpha' in varying else level}"
        )

    def describe_selection(self, varying: Collection[str] = ()) -> list[str]:
        if not self.selects_anchors:
            return []
        anchors = "item" if self.anchor_length == 1 else f"{self.anchor_length} items"
        if "anchor_count" in varying:
            anchors = "set of items"
        alpha = "the level purify_alpha" if "purify_alpha" in varying else f"{self.purify_alpha:g}"
        return [SELECTIONS[self.anchor_selection].description.format(anchors=anchors, alpha=alpha)]

    def sources(self) -> tuple[str, ...]:
        return (SELECTIONS[self.anchor_selection].source,) if self.selects_anchors else ()


def _items(entries: Sequence[int | str]) -> str:
    return f"the items {', '.join(map(str, entries))}"


def spell_out_classic(analysis: str, method: Method, given: Mapping[str, Any]) -> dict[str, Any]:
    """Replace `classic` by the options that it is short for. Those that are given stand."""
    values = dict(given)
    if "classic" not in values or "classic" in method.options.model_fields:
        return values
    try:
        is_classic = TypeAdapter(bool).validate_python(values.pop("classic"))
    except ValidationError as error:
        raise InputError(
            f"Analysis {analysis!r}: classic cannot be {given['classic']!r}; "
            "it should be true or false."
        ) from error
    return method.options.classic_values() | values if is_classic else values


def read_options(
    analysis: str, method: Method, given: Mapping[str, Any], *, from_text: bool = False
) -> Options:
    """Validate `given` and fill in the defaults. With `from_text`, values may be strings."""
    fields = method.options.model_fields
    values = dict(given)
    for key, value in given.items():
        if key not in fields:
            raise InputError(
                f"Analysis {analysis!r}: {method.name} has no option {key!r}. "
                f"{suggest(key, [*fields, 'classic'])}"
            )
        kind = fields[key].annotation
        if from_text and isinstance(value, str) and list in (kind, get_origin(kind)):
            values[key] = [part.strip() for part in value.split(",") if part.strip()]
    try:
        return method.options.model_validate(values, strict=not from_text)
    except ValidationError as error:
        raise InputError(f"Analysis {analysis!r}: {_explain(error, given)}.") from error


def _explain(error: ValidationError, given: Mapping[str, Any]) -> str:
    problems = error.errors()
    if not problems[0]["loc"]:
        return problems[0]["msg"].removeprefix("Value error, ").rstrip(".")
    key = str(problems[0]["loc"][0])
    if key not in given:
        return f"the option {key} is required"
    wanted = dict.fromkeys(
        problem["msg"].removeprefix("Input should be ").replace("a valid boolean", "true or false")
        for problem in problems
        if problem["loc"][:1] == (key,)
    )
    return f"{key} cannot be {given[key]!r}; it should be {' or '.join(wanted)}"
