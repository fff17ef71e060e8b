"""Estimates, tests by group, covariates, owners and the log, imported studies, and their views.

No table of results is rewritten: a column that is added empty costs nothing on either database.
"""

from collections.abc import Iterable
from statistics import stdev
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

FIRST_METHODS = (
    *("mh", "logistic", "standardization", "breslow_day", "sibtest", "crossing_sibtest"),
    *("delta_plot", "mantel", "gmh", "liu_agresti", "lord", "raju", "irt_lrt"),
)

NEW_METHODS = (
    *("irt_wald", "irt_score", "rasch_wald", "score_test", "mnlfa", "lasso"),
    *("robust_scaling", "residual", "rmsd", "drf"),
)

# Default privileges cover only what the role that set them creates, and another may upgrade.
SHARE_LIKE_PROGRESS = """
DO $$
DECLARE
    given record;
BEGIN
    FOR given IN
        SELECT a.privilege_type,
            CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(a.grantee AS regrole) AS text) END
                AS grantee
        FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = CAST('progress' AS regclass)
    LOOP
        EXECUTE 'GRANT ' || given.privilege_type || ' ON {table} TO ' || given.grantee;
    END LOOP;
    EXECUTE 'ALTER TABLE {table} OWNER TO ' || (
        SELECT CAST(CAST(relowner AS regrole) AS text)
        FROM pg_class WHERE oid = CAST('progress' AS regclass)
    );
END $$"""

DIFFERENCES = ("a_difference", "b_difference", "p_difference", "signed_area", "unsigned_area")


def scored(name: str) -> str:
    """An item's true DIF for the analysis: its row `x` in scored_items, or else its own."""
    return f"CASE WHEN x.position IS NULL THEN i.{name} ELSE x.{name} END"


# As before, but mh's infinite effects (status 5), which were stored with no class, now show one.
RESULTS = f"""
    SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, i.item,
        {scored("dif_type")} <> 'none' AS is_dif, {scored("dif_type")} AS dif_type,
        t.statistic, t.df, t.p_value, t.effect, t.effect_se, u.name AS status,
        CASE t.effect_class WHEN 0 THEN 'A' WHEN 1 THEN 'B' WHEN 2 THEN 'C' ELSE
            CASE WHEN t.status = 5 AND a.method = 'mh' THEN
                CASE WHEN t.p_value <= 0.05 THEN 'C' WHEN t.p_value > 0.05 THEN 'A' END
            END
        END AS effect_class,
        t.decision = 1 AS decision, i.block, i.form, i.a, i.b, i.c,
        {", ".join(f"{scored(name)} AS {name}" for name in DIFFERENCES)}, i.position,
        a.method, a.method_version, o.run_id, (a.retired OR c.replications = 0) AS retired,
        COALESCE(i.dif_along, CASE i.dif_type WHEN 'none' THEN 'none' ELSE 'group' END) AS dif_along
    FROM studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    JOIN analyses a ON a.study_id = s.id
    JOIN outcomes o ON o.condition_id = c.id AND o.analysis_id = a.id
    JOIN replications r ON r.condition_id = o.condition_id AND r.replication = o.replication
    JOIN statistics t ON t.outcome_id = o.id
    JOIN items i ON i.test_id = r.test_id AND i.position = t.position
    LEFT JOIN scored_items x ON x.condition_id = c.id AND x.analysis_id = a.id
        AND x.test_id = i.test_id AND x.position = i.position
    LEFT JOIN statuses u ON u.code = t.status"""

OF_OUTCOMES = """
    FROM studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    JOIN analyses a ON a.study_id = s.id
    JOIN outcomes o ON o.condition_id = c.id AND o.analysis_id = a.id
    JOIN replications r ON r.condition_id = o.condition_id AND r.replication = o.replication"""

ESTIMATES = f"""
    SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, n.name,
        i.item, g.name AS group_name, e.value, e.se, e.p_value, e.truth, e.form, i.position,
        a.method, (a.retired OR c.replications = 0) AS retired
    {OF_OUTCOMES}
    JOIN estimate_values e ON e.outcome_id = o.id
    JOIN estimate_names n ON n.id = e.name_id
    LEFT JOIN items i ON i.test_id = r.test_id AND i.position = e.position
    LEFT JOIN condition_groups g ON g.condition_id = c.id AND g.group_number = e.group_number"""

GROUP_DIFFERENCES = ", ".join(
    f"CASE WHEN f.dif_type IS NULL THEN 0.0 ELSE f.{name} END AS {name}" for name in DIFFERENCES
)

GROUP_RESULTS = f"""
    SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, i.item,
        g.name AS group_name, f.dif_type IS NOT NULL AS is_dif,
        COALESCE(f.dif_type, 'none') AS dif_type,
        t.statistic, t.df, t.p_value, t.effect, t.effect_se, u.name AS status,
        CASE t.effect_class WHEN 0 THEN 'A' WHEN 1 THEN 'B' WHEN 2 THEN 'C' END AS effect_class,
        t.decision = 1 AS decision, i.block, i.form, i.a, i.b, i.c, {GROUP_DIFFERENCES},
        i.position, a.method, a.method_version, o.run_id,
        (a.retired OR c.replications = 0) AS retired
    {OF_OUTCOMES}
    JOIN group_statistics t ON t.outcome_id = o.id
    JOIN items i ON i.test_id = r.test_id AND i.position = t.position
    JOIN condition_groups g ON g.condition_id = c.id AND g.group_number = t.group_number
    LEFT JOIN focal_items f
        ON f.test_id = r.test_id AND f.position = t.position AND f.group_number = t.group_number
    LEFT JOIN statuses u ON u.code = t.status"""

# The columns of `conditions` that the views show, and that an imported condition may have.
FACTS: dict[str, Any] = {
    **dict.fromkeys(("group_count", "reference_n", "focal_n", "total_n"), sa.Integer),
    **dict.fromkeys(("ability_gap", "ability_sd_ratio", "item_count"), sa.Double),
    "form_count": sa.Integer,
    **dict.fromkeys(("dif_item_share", "scale_d"), sa.Double),
    "item_model": sa.Text,
}
NEW_FACTS: dict[str, Any] = {  # a replaced view on Postgres may only gain columns at its end
    "smallest_n": sa.Integer,
    "impact_sd": sa.Double,
    "trait_count": sa.Integer,
    "covariate_count": sa.Integer,
    "cluster_n": sa.Integer,
    "ability_icc": sa.Double,
    "booklet_count": sa.Integer,
    "items_per_person": sa.Double,
    "testlet_count": sa.Integer,
    "dif_cell_share": sa.Double,
    "covariate_dif_share": sa.Double,
}
DOUBLE = "DOUBLE PRECISION"
ITEM_NUMBERS = ("a", "b", "c", *DIFFERENCES)

EXTERNAL = "studies s JOIN external_conditions c ON c.study_id = s.id AND s.name IS NOT NULL"
EXTERNAL_RATES = f"""{EXTERNAL}
    JOIN external_rates t ON t.condition_id = c.id
    JOIN analyses a ON a.id = t.analysis_id"""


def upgrade() -> None:
    for name in ("token", "earlier", "recomputed"):
        op.add_column("amendments", sa.Column(name, sa.Text()))
    op.add_column("outcomes", sa.Column("persons_dropped", sa.Double()))
    for name, kind in (("dropped_count", sa.Integer()), ("dropped_sum", sa.Double())):
        op.add_column("progress", sa.Column(name, kind, nullable=False, server_default="0"))
    op.add_column("populations", sa.Column("weights", sa.LargeBinary()))
    op.add_column("populations", sa.Column("criterion_names", sa.Text()))
    op.add_column("populations", sa.Column("criteria", sa.LargeBinary()))
    create_owed()
    add_catalogue_and_log()
    add_estimates()
    add_tests_by_group()
    add_warnings()
    add_further_parameters()
    add_later_facts()
    create_scored_items()
    replace_view("results", RESULTS)
    create_external_tables()
    create_option_values()
    create_views_across_studies()
    pin_classic_forms()
    rename_own_methods()
    # Format 0001 left these behind when a design was replaced after an interrupted recompute.
    op.execute("DELETE FROM replications WHERE condition_id NOT IN (SELECT id FROM conditions)")


def create_table(
    name: str, key: dict[str, Any], *columns: Any, parent: tuple[str, str] | None = None
) -> None:
    """`parent` is a column, and the table whose rows take these with them when they are deleted."""
    parts = [*required(**key), *columns, sa.PrimaryKeyConstraint(*key, name=op.f(f"pk_{name}"))]
    if parent:
        column, table = parent
        label = op.f(f"fk_{name}_{column}")
        parts.append(sa.ForeignKeyConstraint([column], [f"{table}.id"], label, ondelete="CASCADE"))
    op.create_table(name, *parts, sqlite_with_rowid=False)
    share(name)


def required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(x, kind, nullable=False, autoincrement=False) for x, kind in kinds.items()]


def optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def create_view(name: str, query: str) -> None:
    op.execute(f"CREATE VIEW {name} AS {query}")
    share(name)


def share(table: str) -> None:
    if is_postgres():
        op.execute(SHARE_LIKE_PROGRESS.format(table=table))


def create_owed() -> None:
    replications = {"first_replication": sa.Integer, "last_replication": sa.Integer}
    key = {"condition_id": ID, "analysis_id": ID, **replications}
    create_table("owed", key, parent=("condition_id", "conditions"))


def add_catalogue_and_log() -> None:
    for name in ("seed_name", "owner"):
        op.add_column("studies", sa.Column(name, sa.Text()))
    column: sa.Column[Any]
    for name in ("locked", "excluded"):
        column = sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        op.add_column("studies", column)
    column = sa.Column("priority", sa.Integer(), nullable=False, server_default="0")
    op.add_column("studies", column)
    op.execute("UPDATE studies SET seed_name = name")
    op.create_index("ix_studies_seed_name_seed", "studies", ["seed_name", "seed"], unique=True)
    op.add_column("amendments", sa.Column("surplus", sa.Text()))
    op.add_column("runs", sa.Column("speed", sa.Double()))
    create_table("study_tags", {"study_id": ID, "tag": sa.Text}, parent=("study_id", "studies"))
    create_table(
        "log",
        {"study_id": ID, "token": sa.Text},
        *required(study=sa.Text, logged_at=sa.DateTime(timezone=True)),
        *required(user_name=sa.Text, host=sa.Text, action=sa.Text, detail=sa.Text),
        *optional(sa.Text, "value", "kept"),
    )


def add_estimates() -> None:
    for name in ("estimates", "truth"):
        op.add_column("analyses", sa.Column(name, sa.Text()))
    column = sa.Column("estimate_count", sa.BigInteger(), nullable=False, server_default="0")
    op.add_column("progress", column)
    unique = sa.UniqueConstraint("name", name=op.f("uq_estimate_names_name"))
    create_table("estimate_names", {"id": ID}, *required(name=sa.Text), unique)
    place = {"group_number": sa.SmallInteger, "position": sa.Integer, "form": sa.Integer}
    create_table(
        "estimate_values",
        {"outcome_id": ID, "name_id": ID, **place},
        *optional(sa.Double, "value", "se", "p_value", "truth"),
    )
    create_view("estimates", ESTIMATES)


def add_tests_by_group() -> None:
    create_table(
        "group_statistics",
        {"outcome_id": ID, "group_number": sa.SmallInteger, "position": sa.Integer},
        *required(status=sa.SmallInteger),
        sa.Column("effect_class", sa.SmallInteger),
        *optional(sa.Double, "statistic", "df", "p_value", "effect", "effect_se"),
        sa.Column("decision", sa.SmallInteger),
    )
    create_view("group_results", GROUP_RESULTS)


def add_warnings() -> None:
    op.add_column("outcomes", sa.Column("warnings", sa.Integer()))
    op.add_column("outcomes", sa.Column("warning", sa.Text()))
    create_view(
        "warnings",
        """
        SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis,
            o.warnings, o.warning AS first_message
        FROM outcomes o JOIN analyses a ON a.id = o.analysis_id
        JOIN conditions c ON c.id = o.condition_id JOIN studies s ON s.id = c.study_id
        WHERE o.warnings IS NOT NULL AND s.name IS NOT NULL""",
    )


def add_further_parameters() -> None:
    """DIF along covariates, and item parameters beyond a, b, c and nuisance_a."""
    op.add_column("tests", sa.Column("further", sa.Text()))
    op.add_column("items", sa.Column("dif_along", sa.Text()))
    numbers = ("a", "b", "c", "nuisance_a", *ITEM_NUMBERS[3:])
    item = {"test_id": ID, "position": sa.Integer}
    create_table(
        "covariate_items",
        {**item, "contrast_number": sa.SmallInteger},
        *optional(sa.Double, *numbers),
        *required(dif_type=sa.Text, along=sa.Text, contrast=sa.Text),
    )
    key = {**item, "group_number": sa.SmallInteger, "name": sa.Text}
    create_table("further_parameters", key, *required(value=sa.Double))
    heading = "s.name AS study, c.id AS condition_id, r.replication, i.position, i.item"
    of_items = """studies s
        JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
        LEFT JOIN replications r ON r.condition_id = c.id AND c.test_id IS NULL
        JOIN items i ON i.test_id = COALESCE(c.test_id, r.test_id)"""
    create_view(
        "covariate_dif",
        f"""
        SELECT {heading}, v.along, v.contrast, v.dif_type {columns_of("v", numbers)}
        FROM {of_items}
        JOIN covariate_items v ON v.test_id = i.test_id AND v.position = i.position""",
    )
    create_view(
        "item_further_parameters",
        f"""
        SELECT {heading}, g.name AS group_name, v.contrast, p.name, p.value
        FROM {of_items}
        JOIN further_parameters p ON p.test_id = i.test_id AND p.position = i.position
        LEFT JOIN condition_groups g ON g.condition_id = c.id AND g.group_number = p.group_number
        LEFT JOIN covariate_items v ON v.test_id = i.test_id AND v.position = i.position
            AND v.contrast_number = -p.group_number
        WHERE g.name IS NOT NULL OR v.contrast IS NOT NULL""",
    )


def add_later_facts() -> None:
    for name, kind in NEW_FACTS.items():
        op.add_column("conditions", sa.Column(name, kind))
    op.execute(
        """UPDATE conditions SET
        covariate_count = 0, cluster_n = 1, ability_icc = 0, booklet_count = 1, testlet_count = 0,
        covariate_dif_share = 0, items_per_person = item_count,
        smallest_n = (SELECT MIN(size) FROM condition_groups WHERE condition_id = conditions.id),
        trait_count = CASE WHEN population_id IS NOT NULL THEN NULL
            WHEN recipe LIKE '%"nuisance": {%' THEN 2 ELSE 1 END,
        dif_cell_share = CASE WHEN group_count = 2 THEN dif_item_share
            WHEN test_id IS NOT NULL THEN ROUND(
                (SELECT COUNT(*) FROM focal_items f WHERE f.test_id = conditions.test_id) * 1.0
                / (item_total * (group_count - 1)), 12) END"""
    )
    if is_postgres():
        op.execute(
            """UPDATE conditions SET impact_sd = (
            SELECT ROUND(CAST(STDDEV_SAMP(ability_mean) AS numeric), 9)
            FROM condition_groups WHERE condition_id = conditions.id)"""
        )
    elif not op.get_context().as_sql:  # SQLite may lack a square root
        add_impact_sds(op.get_bind())


def add_impact_sds(connection: sa.Connection) -> None:
    means: dict[int, list[float]] = {}
    query = "SELECT condition_id, ability_mean FROM condition_groups WHERE ability_mean IS NOT NULL"
    for condition, mean in connection.execute(sa.text(query)):
        means.setdefault(condition, []).append(mean)
    if means:
        connection.execute(
            sa.text("UPDATE conditions SET impact_sd = :sd WHERE id = :id"),
            [{"id": condition, "sd": round(stdev(own), 9)} for condition, own in means.items()],
        )


def create_scored_items() -> None:
    create_table(
        "scored_items",
        {"condition_id": ID, "analysis_id": ID, "test_id": ID, "position": sa.Integer},
        sa.Column("dif_type", sa.Text),
        *optional(sa.Double, *DIFFERENCES),
        parent=("condition_id", "conditions"),
    )


def create_external_tables() -> None:
    op.add_column("studies", sa.Column("citation", sa.Text()))
    create_table(
        "external_conditions",
        {"id": ID},
        *required(study_id=ID, replications=sa.Integer),
        *(sa.Column(name, kind) for name, kind in (FACTS | NEW_FACTS).items()),
        parent=("study_id", "studies"),
    )
    op.create_index("ix_external_conditions_study_id", "external_conditions", ["study_id"])
    create_table(
        "external_levels",
        {"condition_id": ID, "factor": sa.Text},
        *required(label=sa.Text),
        sa.Column("value", sa.Double),
        parent=("condition_id", "external_conditions"),
    )
    create_table(
        "external_rates",
        {"condition_id": ID, "position": sa.Integer},
        *required(analysis_id=ID),
        sa.Column("alpha", sa.Double),
        *required(is_dif=sa.Boolean, rate=sa.Double, variance=sa.Double),
        *required(replications=sa.Integer, tests=sa.BigInteger),
        *optional(sa.Text, "item", "block", "dif_type"),
        sa.Column("form", sa.Integer),
        *optional(sa.Double, *ITEM_NUMBERS),
        parent=("condition_id", "external_conditions"),
    )


def create_option_values() -> None:
    """A table, since SQLite lets no view of an untrusted file read JSON."""
    key, parent = {"analysis_id": ID, "name": sa.Text}, ("analysis_id", "analyses")
    create_table("option_values", key, *required(value=sa.Text), parent=parent)
    options = "json_each(a.options)"
    value = """CASE o.type
        WHEN 'true' THEN 'true' WHEN 'false' THEN 'false'
        WHEN 'real' THEN REPLACE(CAST(o.value AS TEXT), '.0e', 'e')
        WHEN 'array' THEN (SELECT group_concat(e.value, ',') FROM json_each(o.value) e)
        ELSE CAST(o.value AS TEXT) END"""
    if is_postgres():
        options = "json_each(CAST(a.options AS json))"
        value = """CASE json_typeof(o.value)
            WHEN 'array' THEN array_to_string(ARRAY(SELECT json_array_elements_text(o.value)), ',')
            ELSE o.value #>> '{}' END"""
    op.execute(
        f"INSERT INTO option_values SELECT a.id, o.key, COALESCE({value}, '') "
        f"FROM analyses a, {options} o WHERE a.method IS NOT NULL"
    )


def create_views_across_studies() -> None:
    replace_view("condition_facts", condition_facts())
    replace_view("condition_levels", condition_levels())
    replace_view("item_rates", item_rates())
    for view in (analysis_options, condition_rates, study_facts):
        create_view(view.__name__, view())


def columns_of(table: str, names: Iterable[str]) -> str:
    return "".join(f", {table}.{name}" for name in names)


def condition_facts() -> str:
    facts = f"""{columns_of("c", FACTS)}, c.replications,
        c.replications = 0 AS retired {columns_of("c", NEW_FACTS)}"""
    return f"""
        SELECT s.name AS study, c.id AS condition_id {facts}
        FROM studies s JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
        UNION ALL
        SELECT s.name, c.id {facts} FROM {EXTERNAL}"""


def condition_levels() -> str:
    """A retired cell is shown only if its condition has no other, or joins would count it twice."""
    return f"""
        SELECT s.name AS study, e.id AS cell_id, e.condition_id, f.name AS factor, v.label,
            v.value, e.retired
        FROM studies s
        JOIN cells e ON e.study_id = s.id AND s.name IS NOT NULL
        JOIN conditions c ON c.id = e.condition_id AND (NOT e.retired OR c.replications = 0)
        JOIN cell_levels x ON x.cell_id = e.id
        JOIN levels v ON v.id = x.level_id
        JOIN factors f ON f.id = v.factor_id
        UNION ALL
        SELECT s.name, c.id, c.id, v.factor, v.label, v.value, 1 = 0
        FROM {EXTERNAL} JOIN external_levels v ON v.condition_id = c.id"""


def item_rates() -> str:
    """Names come from the fixed test, or else from any one that was drawn.

    A method without a p-value is tallied alike under every alpha, so one of them serves.
    """
    values = {name: f"i.{name}" for name in ITEM_NUMBERS}
    for name in DIFFERENCES:  # tested for each group, an item may have DIF in others only
        of_others = "NOT t.is_dif AND i.dif_type <> 'none'"
        values[name] = f"CASE WHEN {of_others} THEN 0.0 ELSE {scored(name)} END"
    fixed = [f"MIN(CASE WHEN c.test_id > 0 THEN {x} END) AS {name}" for name, x in values.items()]
    return f"""
        SELECT s.name AS study, c.id AS condition_id, i.item, a.name AS analysis,
            CASE WHEN a.has_p_value THEN t.alpha END AS alpha, t.is_dif,
            MIN(CASE WHEN NOT t.is_dif THEN 'none' WHEN c.test_id > 0 THEN {scored("dif_type")} END)
                AS dif_type,
            SUM(t.flagged) AS flagged, SUM(t.tests) AS tests, SUM(t.undefined) AS undefined,
            CASE WHEN SUM(t.undefined) < SUM(t.tests)
                THEN CAST(SUM(t.flagged) AS {DOUBLE}) / SUM(t.tests) END AS rate,
            SUM(t.effect_sum) / NULLIF(SUM(t.effects), 0) AS mean_effect,
            MIN(i.block) AS block, CASE WHEN COUNT(*) = 1 THEN MIN(i.form) END AS form,
            {", ".join(fixed)},
            (a.retired OR c.replications = 0 OR a.has_p_value AND l.retired) AS retired, a.method
        FROM studies s
        JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
        JOIN item_tallies t ON t.condition_id = c.id
        JOIN analyses a ON a.id = t.analysis_id
        JOIN alphas l ON l.study_id = s.id AND l.alpha = t.alpha
        JOIN items i ON i.position = t.position AND i.test_id = COALESCE(
            c.test_id, (SELECT r.test_id FROM replications r WHERE r.condition_id = c.id LIMIT 1)
        )
        LEFT JOIN scored_items x ON x.condition_id = c.id AND x.analysis_id = a.id
            AND x.test_id = c.test_id AND x.position = t.position
        WHERE a.has_p_value OR l.id = (SELECT MIN(id) FROM alphas WHERE study_id = s.id)
        GROUP BY s.name, c.id, a.id, a.name, l.id, t.alpha, i.item, t.is_dif
        UNION ALL
        SELECT s.name, c.id, t.item, a.name, t.alpha, t.is_dif, t.dif_type,
            CAST(ROUND(t.rate * t.tests) AS BIGINT), t.tests, 0, t.rate, NULL, t.block, t.form
            {columns_of("t", ITEM_NUMBERS)}, 1 = 0, a.method
        FROM {EXTERNAL_RATES} WHERE t.item IS NOT NULL"""


def analysis_options() -> str:
    return """
        SELECT s.name AS study, a.name AS analysis, a.method, o.name AS option, o.value,
            a.method_version, a.retired
        FROM studies s
        JOIN analyses a ON a.study_id = s.id AND s.name IS NOT NULL AND a.method IS NOT NULL
        LEFT JOIN option_values o ON o.analysis_id = a.id"""


def condition_rates() -> str:
    """The variance is that of a ratio of sums over replications, as in `stats.monte_carlo`."""
    tests = f"CAST(t.tests AS {DOUBLE})"
    rate = f"(t.flagged / {tests})"
    squares = f"t.flagged_squares - 2 * {rate} * t.products + {rate} * {rate} * t.tests_squares"
    facts = columns_of("c", FACTS | NEW_FACTS)
    kind = "CASE WHEN t.is_dif THEN 'detection' ELSE 'false_positive' END"
    return f"""
        SELECT s.name AS study, c.id AS condition_id, a.name AS analysis, a.method,
            CASE WHEN a.has_p_value THEN t.alpha END AS alpha, {kind} AS kind, {rate} AS rate,
            CASE WHEN t.tests_squares >= {tests} * t.tests THEN NULL
                WHEN {squares} <= 1e-13 * t.flagged_squares THEN 0
                ELSE ({squares}) * t.replications / (t.replications - 1) / ({tests} * t.tests)
            END AS variance,
            t.replications {facts}, t.tests, t.undefined,
            a.method_version, a.options, 1 = 0 AS external
        FROM studies s
        JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL AND c.replications > 0
        JOIN tallies t ON t.condition_id = c.id AND t.tests > t.undefined
        JOIN analyses a ON a.id = t.analysis_id AND NOT a.retired
        JOIN alphas l ON l.study_id = s.id AND l.alpha = t.alpha
        WHERE NOT s.excluded AND CASE WHEN a.has_p_value THEN NOT l.retired
            ELSE l.id = (SELECT MIN(id) FROM alphas WHERE study_id = s.id) END
        UNION ALL
        SELECT s.name, c.id, a.name, a.method, t.alpha, {kind},
            SUM(t.rate * t.tests) / SUM({tests}),
            SUM(t.variance * t.tests * t.tests) / (SUM({tests}) * SUM({tests})),
            MAX(t.replications) {facts}, CAST(SUM(t.tests) AS BIGINT), 0,
            a.method_version, a.options, 1 = 1
        FROM {EXTERNAL_RATES} WHERE NOT s.excluded
        GROUP BY s.name, c.id, a.id, t.alpha, t.is_dif"""


def study_facts() -> str:
    def listed(query: str) -> str:
        if is_postgres():
            return f"""(SELECT string_agg(word, ' ' ORDER BY word COLLATE "C") FROM ({query}) w)"""
        return f"(SELECT group_concat(word, ' ') FROM ({query} ORDER BY 1))"

    ranges = [
        (end, name)
        for name in ("focal_n", "total_n", "item_count", "ability_gap", "dif_item_share")
        for end in ("min", "max")
    ]
    current = "analyses WHERE study_id = s.id AND method IS NOT NULL AND NOT retired"
    return f"""
        SELECT s.name AS study, s.description, s.owner,
            {listed("SELECT tag AS word FROM study_tags WHERE study_id = s.id")} AS tags,
            s.locked, s.excluded, s.priority, s.citation IS NOT NULL AS external, s.citation,
            {listed(f"SELECT DISTINCT method AS word FROM {current}")} AS methods,
            (SELECT COUNT(*) FROM {current}) AS analyses, f.conditions, f.replications,
            NOT EXISTS (SELECT 1 FROM work WHERE study_id = s.id) AS finished,
            {", ".join(f"f.{end}_{name}" for end, name in ranges)}
        FROM studies s JOIN (
            SELECT study, COUNT(*) AS conditions, SUM(replications) AS replications,
                {", ".join(f"{end}({name}) AS {end}_{name}" for end, name in ranges)}
            FROM condition_facts WHERE NOT retired GROUP BY study
        ) f ON f.study = s.name"""


def is_postgres() -> bool:
    return op.get_context().dialect.name == "postgresql"


def replace_view(name: str, query: str) -> None:
    if is_postgres():  # in place, which keeps its grants and the views that users built on it
        op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
    else:
        op.execute(f"DROP VIEW {name}")
        op.execute(f"CREATE VIEW {name} AS {query}")


def pin_classic_forms() -> None:
    """A stored design must give its results anywhere, whatever options methods have gained."""
    document = "document"
    for method in FIRST_METHODS:
        line = f'\nmethod = "{method}"\n'
        document = f"REPLACE({document}, '{line}', '{line}classic = true\n')"
    for table in ("studies", "amendments"):
        op.execute(f"UPDATE {table} SET document = {document}")


def rename_own_methods() -> None:
    """Or a built-in method that now has such a name would add to a user's method's results."""
    for method in NEW_METHODS:
        op.execute(f"UPDATE analyses SET method = 'own_{method}' WHERE method = '{method}'")
        old, new = (f'\nmethod = "{name}"\n' for name in (method, f"own_{method}"))
        for table in ("studies", "amendments"):
            op.execute(
                f"UPDATE {table} SET document = REPLACE(document, '{old}', '{new}') "
                f"WHERE document LIKE '%{old}%'"
            )
