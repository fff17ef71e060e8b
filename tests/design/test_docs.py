import re
import tomllib

import jsonschema
import pytest

import difdb
from difdb.design import design_json_schema, limits, load_design
from difdb.design.bundled import bundled_studies, find_design
from difdb.simulate import generate
from tests.design import reference_page
from tests.design.designs import BASE, write

PAGE = reference_page.PAGE.with_name("designs.md").read_text(encoding="utf-8")
FURTHER_PAGES = [
    reference_page.PAGE.with_name(f"{name}.md").read_text(encoding="utf-8")
    for name in ("covariates", "traits", "many-groups")
]
EXAMPLES = re.findall(r"```toml\n(.*?)```", "".join([PAGE, *FURTHER_PAGES]), re.DOTALL)
SCHEMA = jsonschema.Draft202012Validator(design_json_schema())


@pytest.fixture
def folder(tmp_path):
    rows = "".join(f"{0.6 + item / 20:.2f},{item % 5 / 2 - 1},0.2\n" for item in range(20))
    (tmp_path / "items.csv").write_text(f"a,b,c\n{rows}", encoding="utf-8")
    difdb.new(tmp_path / "resampling.toml", source="resampling")
    return tmp_path


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_example_fits_the_schema_and_gives_data(folder, example):
    changes = {"test": {"scale": 1.7, "items": "items.csv"}} | tomllib.loads(example)
    changes |= (
        {"sizes": None} if " size = " in example.replace("\n", " ") and "groups" in changes else {}
    )
    changes |= {"test": None} if "population" in changes else {}
    path = write(folder, **changes)
    SCHEMA.validate(tomllib.loads(path.read_text(encoding="utf-8")))
    for condition in load_design(path).conditions:
        assert generate(condition, [1]).forms[0].responses.any()


def test_the_first_example_runs_as_it_stands(folder):
    (folder / "design.toml").write_text(EXAMPLES[0], encoding="utf-8")
    db = folder / "lab.sqlite"
    difdb.register(folder / "design.toml", db=db, replications=2)
    difdb.run(db=db)
    assert set(difdb.rates(db=db).column("analysis")) == {"mh", "mh_low", "either"}


def test_the_page_states_every_limit_and_bundled_design():
    stated = re.findall(r"\| ([\d,]+) \|\n", PAGE)
    assert stated == [f"{value:,}" for name, value in vars(limits).items() if name.isupper()]
    assert all(f"| `{name}` |" in PAGE for name in bundled_studies())


def test_the_reference_page_is_up_to_date():
    stale = "Run `python -m tests.design.reference_page`."
    assert reference_page.PAGE.read_text(encoding="utf-8") == reference_page.render(), stale


def test_the_schema_accepts_every_bundled_design_and_the_starter(tmp_path):
    SCHEMA.check_schema(SCHEMA.schema)
    for path in [*map(find_design, bundled_studies()), *difdb.new(tmp_path / "new.toml")]:
        SCHEMA.validate(tomllib.loads(path.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "changes",
    [
        {"replicatons": 3},
        {"seed": "$n"},
        {"sizes": 1},
        {"sizes": "n"},
        {"test": {"items": "items.csv"}},
        {"test": {"scale": 1, "items": [{"b": 0, "c": 1}]}},
        {"groups": {"focal": {"ability": {"distribution": "cauchy"}}}},
        {"dif": [{"items": [1], "shift": 1}]},
    ],
)
def test_the_schema_rejects_a_slip(changes):
    assert SCHEMA.is_valid(BASE)
    assert not SCHEMA.is_valid(BASE | changes)


def test_the_examples_of_item_tables_fit_the_schema_and_give_items(tmp_path):
    page = reference_page.PAGE.with_name("item-tables.md").read_text(encoding="utf-8")
    files = {
        "coefficients.csv": '"","items.a1","items.d"\n"x",2,-1\n"y",1,0\n',
        "bank.csv": "Frage;Steigung;Lage;c;tau1;tau2\nx;2;0,5;7;-1;1\ny;1;0;8;-2;2\n",
        "run-prm.txt": "".join(f"1\t{x}\t{g}\t1\t2\t2\t-{g}\t2\n" for g in "12" for x in "xy"),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    examples = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert len(examples) == len(files)
    for example in map(tomllib.loads, examples):
        SCHEMA.validate(BASE | example)
        test = load_design(write(tmp_path, **example)).conditions[0].test
        assert (test.names, test.parameters.b[0, 0, 0]) == (("x", "y"), 0.5)
