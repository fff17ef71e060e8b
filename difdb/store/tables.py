"""The tables. Users query the views, which the migrations define over these."""

import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Double, Integer, SmallInteger, Text

from difdb.model import items as model_items
from difdb.model.study import FACT_COLUMNS, LATER_FACTS


class Json(sa.TypeDecorator[Any]):
    """JSON as plain text, which both databases give back exactly as it was written."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value, allow_nan=False)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, and Postgres answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# SQLite numbers rows by itself only in a column that is declared INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")


def _numbered(name: str, *parts: sa.schema.SchemaItem) -> sa.Table:
    # Ids are never used again, so a late commit cannot attach itself to someone else's row.
    identity = sa.Column("id", Id, primary_key=True)
    return sa.Table(name, metadata, identity, *parts, sqlite_autoincrement=True)


def _keyed(name: str, key: list[str], *parts: sa.schema.SchemaItem) -> sa.Table:
    # List the key's columns first: otherwise SQLite 3.40's integrity check sees faults in error.
    return sa.Table(name, metadata, *parts, sa.PrimaryKeyConstraint(*key), sqlite_with_rowid=False)


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, autoincrement=False)


def _parent(name: str, table: str, *, index: bool = False) -> sa.Column[Any]:
    reference = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, Id, reference, nullable=False, index=index)


def _doubles(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, Double) for name in names]


PARAMETERS = ("a", "b", "c", "nuisance_a")
DIFFERENCES = model_items.DIFFERENCES

# The design

studies = _numbered(
    "studies",
    sa.Column("name", Text, unique=True),  # NULL while the study is being deleted
    _required("description", Text),
    _required("seed", BigInteger),
    _required("document", Text),
    _required("revision", Integer),  # rises with every change that runners must notice
    sa.Column("seed_name", Text),  # seeds the streams, with `seed`, and outlasts a rename
    sa.Column("owner", Text),
    sa.Column("locked", Boolean, nullable=False, server_default=sa.false()),
    sa.Column("excluded", Boolean, nullable=False, server_default=sa.false()),
    sa.Column("priority", Integer, nullable=False, server_default="0"),
    sa.Column("citation", Text),  # only an imported study has one
    sa.Index(None, "seed_name", "seed", unique=True),
)
study_tags = _keyed(
    "study_tags", ["study_id", "tag"], _parent("study_id", "studies"), _required("tag", Text)
)
log = _keyed(  # what was done to studies, besides their amendments and runs
    "log",
    ["study_id", "token"],
    _required("study_id", Id),  # no foreign key: the log outlives a study
    _required("token", Text),  # names the entry in every database
    _required("study", Text),  # its name at the time
    _required("logged_at", Moment),
    _required("user_name", Text),
    _required("host", Text),
    _required("action", Text),
    _required("detail", Text),
    sa.Column("value", Json),
    sa.Column("kept", Json),  # all that restores a deleted study
)
amendments = _numbered(
    "amendments",
    _parent("study_id", "studies", index=True),
    _required("registered_at", Moment),
    _required("user_name", Text),
    _required("host", Text),
    _required("changes", Text),
    _required("document", Text),
    sa.Column("token", Text),  # names the entry in every database; NULL in one of format 0001
    sa.Column("earlier", Json),  # the tokens of the entries that its database held before it
    sa.Column("recomputed", Json),  # the analyses of a recompute; NULL for a registration
    sa.Column("surplus", Json),  # by condition key, the replications stored, if more than asked for
)
alphas = _numbered(
    "alphas",
    _parent("study_id", "studies"),
    _required("alpha", Double),
    _required("position", Integer),
    _required("retired", Boolean),
    sa.UniqueConstraint("study_id", "alpha"),
)
factors = _numbered(
    "factors",
    _parent("study_id", "studies"),
    _required("name", Text),
    _required("position", Integer),
    _required("retired", Boolean),
    sa.UniqueConstraint("study_id", "name"),
)
levels = _numbered(
    "levels",
    _parent("factor_id", "factors", index=True),
    _required("label", Text),
    sa.Column("value", Double),
    sa.Column("definition", Json),
    _required("position", Integer),
    _required("retired", Boolean),
)
analyses = _numbered(
    "analyses",
    _parent("study_id", "studies"),
    _required("name", Text),
    sa.Column("method", Text),  # NULL for a rule, whose options hold `any` or `all`
    _required("options", Json),
    sa.Column("method_version", Text),
    _required("has_p_value", Boolean),
    _required("position", Integer),
    _required("retired", Boolean),
    sa.Column("estimates", Json),  # the kind of each estimate that is kept, by name
    sa.Column("truth", Json),  # the design's expressions for true values, by name
    sa.UniqueConstraint("study_id", "name"),
)
option_values = _keyed(  # `analyses.options` as text, behind the view analysis_options
    "option_values",
    ["analysis_id", "name"],
    _parent("analysis_id", "analyses"),
    _required("name", Text),
    _required("value", Text),
)
populations = _numbered(
    "populations",
    _parent("study_id", "studies", index=True),
    _required("key", Text),
    _required("item_names", Json),
    _required("group_names", Json),
    _required("responses", sa.LargeBinary),  # a signed byte for each person and item
    _required("person_groups", sa.LargeBinary),
    sa.Column("weights", sa.LargeBinary),  # a little-endian double for each person
    sa.Column("criterion_names", Json),
    sa.Column("criteria", sa.LargeBinary),  # such doubles, [criterion, person]
)
conditions = _numbered(
    "conditions",
    _parent("study_id", "studies"),
    _required("key", Text),
    _required("declared", Json),
    _required("recipe", Json),
    _required("generator_version", Integer),
    sa.Column("test_id", Id),  # NULL when each replication draws its own
    sa.Column("population_id", Id),
    _required("item_total", Integer),
    _required("replications", Integer),  # 0 once retired
    _required("group_count", Integer),
    _required("reference_n", Integer),
    _required("focal_n", Integer),
    _required("total_n", Integer),
    *_doubles("ability_gap", "ability_sd_ratio", "item_count"),
    _required("form_count", Integer),
    *_doubles("dif_item_share", "scale_d"),
    _required("item_model", Text),
    *(
        sa.Column(name, Integer if name.endswith(("_n", "_count")) else Double)
        for name in LATER_FACTS
    ),
    sa.UniqueConstraint("study_id", "key"),
)
condition_groups = _keyed(
    "condition_groups",
    ["condition_id", "group_number"],
    _parent("condition_id", "conditions"),
    _required("group_number", SmallInteger),  # 0 is the reference group
    _required("name", Text),
    _required("size", Integer),
    *_doubles("ability_mean", "ability_sd"),
)
cells = _numbered(
    "cells",
    _parent("study_id", "studies", index=True),
    _parent("condition_id", "conditions", index=True),
    _required("replications", Integer),
    _required("position", Integer),
    _required("retired", Boolean),
)
cell_levels = _keyed(
    "cell_levels",
    ["cell_id", "level_id"],
    _parent("cell_id", "cells"),
    _parent("level_id", "levels", index=True),
)

# Tests and results. These grow with the replications, and a foreign key on each row would cost
# ten times the write; `difdb verify` checks their references instead.

tests = _numbered(
    "tests",
    _required("study_id", Id),
    _required("group_count", SmallInteger),
    sa.Column("further", Text),  # JSON that names any further parameters and contrasts
    sa.Index(None, "study_id"),
)
items = _keyed(
    "items",
    ["test_id", "position"],
    _required("test_id", Id),
    _required("position", Integer),
    _required("form", Integer),
    *_doubles(*PARAMETERS),  # the reference group's
    *_doubles(*DIFFERENCES),  # of the focal group that differs most
    _required("dif_type", Text),
    _required("item", Text),
    _required("block", Text),
    _required("model", Text),
    sa.Column("source", Text),
    sa.Column("dif_along", Text),  # NULL in a test without DIF along covariates
)
focal_items = _keyed(  # only where a focal group differs from the reference group
    "focal_items",
    ["test_id", "position", "group_number"],
    _required("test_id", Id),
    _required("position", Integer),
    _required("group_number", SmallInteger),
    *_doubles(*PARAMETERS, *DIFFERENCES),
    _required("dif_type", Text),
)
covariate_items = _keyed(  # only where an item differs along covariates
    "covariate_items",
    ["test_id", "position", "contrast_number"],
    _required("test_id", Id),
    _required("position", Integer),
    _required("contrast_number", SmallInteger),
    *_doubles(*PARAMETERS, *DIFFERENCES),
    _required("dif_type", Text),
    _required("along", Text),
    _required("contrast", Text),
)
further_parameters = _keyed(  # the reference group's unusual ones, and others' that differ
    "further_parameters",
    ["test_id", "position", "group_number", "name"],
    _required("test_id", Id),
    _required("position", Integer),
    _required("group_number", SmallInteger),
    _required("name", Text),
    _required("value", Double),
)
thresholds = _keyed(  # the reference group's, and those of focal groups that differ
    "thresholds",
    ["test_id", "position", "group_number", "step"],
    _required("test_id", Id),
    _required("position", Integer),
    _required("group_number", SmallInteger),
    _required("step", SmallInteger),
    _required("value", Double),
)
replications = _keyed(
    "replications",
    ["condition_id", "replication"],
    _required("condition_id", Id),
    _required("replication", Integer),
    _required("test_id", Id),
    _required("checksum", BigInteger),
)
outcomes = _numbered(
    "outcomes",
    _required("condition_id", Id),
    _required("analysis_id", Id),
    _required("replication", Integer),
    _required("run_id", Id),
    sa.Column("error", Text),  # an analysis that raised has no statistics
    sa.Column("persons_dropped", Double),  # a share; NULL where it is not known
    sa.Column("warnings", Integer),  # how often a user's function warned; NULL if never
    sa.Column("warning", Text),  # the first
    sa.UniqueConstraint("condition_id", "analysis_id", "replication"),
)


def _test_columns() -> list[sa.Column[Any]]:
    return [
        _required("position", Integer),
        _required("status", SmallInteger),
        sa.Column("effect_class", SmallInteger),
        *_doubles("statistic", "df", "p_value", "effect", "effect_se"),
        sa.Column("decision", SmallInteger),
    ]


statistics = _keyed(  # keyed by a rising id, so that every write is an append
    "statistics", ["outcome_id", "position"], _required("outcome_id", Id), *_test_columns()
)
group_statistics = _keyed(  # in place of `statistics`, for an analysis with per_group
    "group_statistics",
    ["outcome_id", "group_number", "position"],
    _required("outcome_id", Id),
    _required("group_number", SmallInteger),
    *_test_columns(),
)
estimate_names = _keyed(
    "estimate_names",
    ["id"],
    _required("id", Id),
    _required("name", Text),
    sa.UniqueConstraint("name"),
)
estimate_values = _keyed(
    "estimate_values",
    ["outcome_id", "name_id", "group_number", "position", "form"],
    _required("outcome_id", Id),
    _required("name_id", Id),
    _required("group_number", SmallInteger),  # -1 if it is of no one group
    _required("position", Integer),  # 0 if it is of no one item
    _required("form", Integer),
    *_doubles("value", "se", "p_value", "truth"),
)
statuses = _keyed("statuses", ["code"], _required("code", SmallInteger), _required("name", Text))
purifications = _keyed(
    "purifications",
    ["outcome_id", "form"],
    _required("outcome_id", Id),
    _required("form", Integer),
    _required("passes", Integer),
    _required("stop_reason", Text),
)

OF_OUTCOMES = (statistics, group_statistics, estimate_values, purifications)
OF_TESTS = (items, focal_items, covariate_items, thresholds, further_parameters)

# Imported studies. They have rates in place of results, and no rows in `conditions`.

external_conditions = _keyed(
    "external_conditions",
    ["id"],
    _required("id", Id),  # negative, so that no join of views takes it for a simulated condition
    _parent("study_id", "studies", index=True),
    _required("replications", Integer),
    *(sa.Column(name, conditions.c[name].type) for name in FACT_COLUMNS),
)
external_levels = _keyed(
    "external_levels",
    ["condition_id", "factor"],
    _parent("condition_id", "external_conditions"),
    _required("factor", Text),
    _required("label", Text),
    sa.Column("value", Double),
)
external_rates = _keyed(
    "external_rates",
    ["condition_id", "position"],
    _parent("condition_id", "external_conditions"),
    _required("position", Integer),
    _required("analysis_id", Id),
    sa.Column("alpha", Double),
    _required("is_dif", Boolean),
    _required("rate", Double),
    _required("variance", Double),
    _required("replications", Integer),
    _required("tests", BigInteger),
    *(sa.Column(name, Text) for name in ("item", "block", "dif_type")),
    sa.Column("form", Integer),
    *_doubles("a", "b", "c", *DIFFERENCES),
)

# Running, and caches that commit with the results

runs = _numbered(
    "runs",
    _parent("study_id", "studies", index=True),
    _required("token", Text),  # names the run in every database that it is copied to
    _required("user_name", Text),
    _required("host", Text),
    _required("pid", BigInteger),
    _required("workers", Integer),
    _required("versions", Json),
    _required("started_at", Moment),
    _required("heartbeat_at", Moment),
    sa.Column("ending", Text),  # NULL until the run says how it ended
    sa.Column("speed", Double),  # results stored each second, lately
)
work = _numbered(
    "work",
    _parent("study_id", "studies"),
    _required("condition_id", Id),
    _required("first_replication", Integer),
    _required("last_replication", Integer),
    _required("analysis_ids", Json),
    _required("run_id", Id),  # 0 while unclaimed: Postgres will not sort along an index past NULL
    sa.Index(None, "study_id", "run_id", "first_replication"),
)
owed = _keyed(  # results that were removed to be made again, whatever the design now asks for
    "owed",
    ["condition_id", "analysis_id", "first_replication", "last_replication"],
    _parent("condition_id", "conditions"),
    _required("analysis_id", Id),
    _required("first_replication", Integer),
    _required("last_replication", Integer),
)
progress = _keyed(
    "progress",
    ["condition_id", "analysis_id"],
    _parent("condition_id", "conditions"),
    _required("analysis_id", Id),
    _required("done", Integer),
    _required("failed", Integer),
    _required("replication_sum", BigInteger),  # tells whether the numbers have gaps
    sa.Column("dropped_count", Integer, nullable=False, server_default="0"),
    sa.Column("dropped_sum", Double, nullable=False, server_default="0"),
    sa.Column("estimate_count", BigInteger, nullable=False, server_default="0"),
)
TALLY_SUMS = (
    *("replications", "flagged", "tests", "undefined", "failed"),
    *("flagged_squares", "tests_squares", "products"),
)
tallies = _keyed(
    "tallies",
    ["condition_id", "analysis_id", "alpha", "is_dif"],
    _parent("condition_id", "conditions"),
    _required("analysis_id", Id),
    _required("alpha", Double),
    _required("is_dif", Boolean),
    *(_required(name, BigInteger) for name in TALLY_SUMS),
)
ITEM_SUMS = ("flagged", "tests", "undefined", "effects", "effect_sum")
item_tallies = _keyed(  # behind the view item_rates
    "item_tallies",
    ["condition_id", "analysis_id", "alpha", "position", "is_dif"],
    _required("condition_id", Id),
    _required("analysis_id", Id),
    _required("alpha", Double),
    _required("position", Integer),
    _required("is_dif", Boolean),
    *(_required(name, Integer) for name in ITEM_SUMS[:-1]),
    _required("effect_sum", Double),
)
scored_items = _keyed(  # only where an item's DIF for an analysis is not that of its row in `items`
    "scored_items",
    ["condition_id", "analysis_id", "test_id", "position"],
    _parent("condition_id", "conditions"),
    _required("analysis_id", Id),
    _required("test_id", Id),
    _required("position", Integer),
    sa.Column("dif_type", Text),  # NULL for an item of neither kind
    *_doubles(*DIFFERENCES),
)
