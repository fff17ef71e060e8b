"""No key that says how data are made may go unsaid in the Methods section."""

from pathlib import Path

import difdb.report
from tests.design.reference_page import plain_schema

OF_DATA = (
    *("Group", "Trait", "Covariate", "Clusters", "Rotation", "Test", "Block", "Dif"),
    *("Distribution", "Ability", "Missing", "GroupTrait"),
)


def test_every_key_has_its_words():
    files = "design_values", "data_text", "items_text", "persons_text"
    source = "".join((Path(difdb.report.__file__).parent / f"{x}.py").read_text() for x in files)
    schema = plain_schema()["$defs"]
    keys = {key for name in OF_DATA for key in schema[name]["properties"]}
    roots = {key.removesuffix("_ratio") if key[:7] != "ability" else key for key in keys}
    unsaid = {key for key in roots if f'"{key}"' not in source and f"'{key}'" not in source}
    # D comes from the conditions, and the nuisance trait's slope is that of any named trait.
    assert unsaid == {"scale", "nuisance_a", "shared_nuisance_a"}
