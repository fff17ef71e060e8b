"""The first schema: its tables and the documented views."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


OUTCOMES = """
    studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    JOIN analyses a ON a.study_id = s.id
    JOIN outcomes o ON o.condition_id = c.id AND o.analysis_id = a.id"""

# Each item of each test in use, once for each group. A fixed test has no replication.
ITEMS_BY_GROUP = """
    studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    LEFT JOIN replications r ON r.condition_id = c.id AND c.test_id IS NULL
    JOIN items i ON i.test_id = COALESCE(c.test_id, r.test_id)
    JOIN condition_groups g ON g.condition_id = c.id
    LEFT JOIN focal_items f
        ON f.test_id = i.test_id AND f.position = i.position AND f.group_number = g.group_number"""

DIFFERENCES = ("a_difference", "b_difference", "p_difference", "signed_area", "unsigned_area")
GROUP_DIFFERENCES = ", ".join(
    f"CASE WHEN f.test_id IS NULL THEN 0 ELSE f.{name} END AS {name}" for name in DIFFERENCES
)
FIXED_COLUMNS = ", ".join(
    f"MIN(CASE WHEN c.test_id > 0 THEN i.{name} END) AS {name}"
    for name in ("a", "b", "c", *DIFFERENCES)
)

VIEWS = {
    "results": f"""
        SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, i.item,
            i.dif_type <> 'none' AS is_dif, i.dif_type,
            t.statistic, t.df, t.p_value, t.effect, t.effect_se, u.name AS status,
            CASE t.effect_class WHEN 0 THEN 'A' WHEN 1 THEN 'B' WHEN 2 THEN 'C' END AS effect_class,
            t.decision = 1 AS decision, i.block, i.form, i.a, i.b, i.c, i.a_difference,
            i.b_difference, i.p_difference, i.signed_area, i.unsigned_area, i.position,
            a.method, a.method_version, o.run_id, (a.retired OR c.replications = 0) AS retired
        FROM {OUTCOMES}
        JOIN replications r ON r.condition_id = o.condition_id AND r.replication = o.replication
        JOIN statistics t ON t.outcome_id = o.id
        JOIN items i ON i.test_id = r.test_id AND i.position = t.position
        LEFT JOIN statuses u ON u.code = t.status""",
    # Names come from the fixed test, or else from any one that was drawn. A method without a
    # p-value is tallied alike under every alpha, so one of them serves.
    "item_rates": f"""
        SELECT s.name AS study, c.id AS condition_id, i.item, a.name AS analysis,
            CASE WHEN a.has_p_value THEN t.alpha END AS alpha, t.is_dif,
            MIN(CASE WHEN NOT t.is_dif THEN 'none' WHEN c.test_id > 0 THEN i.dif_type END)
                AS dif_type,
            SUM(t.flagged) AS flagged, SUM(t.tests) AS tests, SUM(t.undefined) AS undefined,
            CAST(SUM(t.flagged) AS DOUBLE PRECISION) / SUM(t.tests) AS rate,
            SUM(t.effect_sum) / NULLIF(SUM(t.effects), 0) AS mean_effect,
            MIN(i.block) AS block, CASE WHEN COUNT(*) = 1 THEN MIN(i.form) END AS form,
            {FIXED_COLUMNS},
            (a.retired OR c.replications = 0 OR a.has_p_value AND l.retired) AS retired
        FROM studies s
        JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
        JOIN item_tallies t ON t.condition_id = c.id
        JOIN analyses a ON a.id = t.analysis_id
        JOIN alphas l ON l.study_id = s.id AND l.alpha = t.alpha
        JOIN items i ON i.position = t.position AND i.test_id = COALESCE(
            c.test_id, (SELECT r.test_id FROM replications r WHERE r.condition_id = c.id LIMIT 1)
        )
        WHERE a.has_p_value OR l.id = (SELECT MIN(id) FROM alphas WHERE study_id = s.id)
        GROUP BY s.name, c.id, a.id, a.name, l.id, t.alpha, i.item, t.is_dif""",
    # A retired cell is shown only if its condition has no other, or joins would count it twice.
    "condition_levels": """
        SELECT s.name AS study, e.id AS cell_id, e.condition_id, f.name AS factor, v.label,
            v.value, e.retired
        FROM studies s
        JOIN cells e ON e.study_id = s.id AND s.name IS NOT NULL
        JOIN conditions c ON c.id = e.condition_id AND (NOT e.retired OR c.replications = 0)
        JOIN cell_levels x ON x.cell_id = e.id
        JOIN levels v ON v.id = x.level_id
        JOIN factors f ON f.id = v.factor_id""",
    "condition_facts": """
        SELECT s.name AS study, c.id AS condition_id, c.group_count, c.reference_n, c.focal_n,
            c.total_n, c.ability_gap, c.ability_sd_ratio, c.item_count, c.form_count,
            c.dif_item_share, c.scale_d, c.item_model, c.replications,
            c.replications = 0 AS retired
        FROM studies s JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL""",
    "item_parameters": f"""
        SELECT s.name AS study, c.id AS condition_id, r.replication, i.position, i.item, i.block,
            i.form, i.model, i.source, g.group_number, g.name AS group_name,
            COALESCE(f.a, i.a) AS a, COALESCE(f.b, i.b) AS b, COALESCE(f.c, i.c) AS c,
            COALESCE(f.nuisance_a, i.nuisance_a) AS nuisance_a,
            COALESCE(f.dif_type, 'none') AS dif_type, {GROUP_DIFFERENCES}
        FROM {ITEMS_BY_GROUP}""",
    "item_thresholds": f"""
        SELECT s.name AS study, c.id AS condition_id, r.replication, i.position, i.item,
            g.group_number, g.name AS group_name, h.step, h.value
        FROM {ITEMS_BY_GROUP}
        JOIN thresholds h ON h.test_id = i.test_id AND h.position = i.position
            AND h.group_number = COALESCE(f.group_number, 0)""",
    "failures": f"""
        SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, o.error,
            o.run_id
        FROM {OUTCOMES} WHERE o.error IS NOT NULL""",
    "purification_stops": f"""
        SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, p.form,
            p.passes, p.stop_reason
        FROM {OUTCOMES} JOIN purifications p ON p.outcome_id = o.id""",
}


def upgrade() -> None:
    create_tables()
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def create_tables() -> None:
    op.create_table(
        "focal_items",
        sa.Column("test_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("group_number", sa.SmallInteger(), nullable=False),
        sa.Column("a", sa.Double()),
        sa.Column("b", sa.Double()),
        sa.Column("c", sa.Double()),
        sa.Column("nuisance_a", sa.Double()),
        sa.Column("a_difference", sa.Double()),
        sa.Column("b_difference", sa.Double()),
        sa.Column("p_difference", sa.Double()),
        sa.Column("signed_area", sa.Double()),
        sa.Column("unsigned_area", sa.Double()),
        sa.Column("dif_type", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("test_id", "position", "group_number", name=op.f("pk_focal_items")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "item_tallies",
        sa.Column("condition_id", ID, nullable=False),
        sa.Column("analysis_id", ID, nullable=False),
        sa.Column("alpha", sa.Double(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("is_dif", sa.Boolean(), nullable=False),
        sa.Column("flagged", sa.Integer(), nullable=False),
        sa.Column("tests", sa.Integer(), nullable=False),
        sa.Column("undefined", sa.Integer(), nullable=False),
        sa.Column("effects", sa.Integer(), nullable=False),
        sa.Column("effect_sum", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint(
            "condition_id",
            "analysis_id",
            "alpha",
            "position",
            "is_dif",
            name=op.f("pk_item_tallies"),
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "items",
        sa.Column("test_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("form", sa.Integer(), nullable=False),
        sa.Column("a", sa.Double()),
        sa.Column("b", sa.Double()),
        sa.Column("c", sa.Double()),
        sa.Column("nuisance_a", sa.Double()),
        sa.Column("a_difference", sa.Double()),
        sa.Column("b_difference", sa.Double()),
        sa.Column("p_difference", sa.Double()),
        sa.Column("signed_area", sa.Double()),
        sa.Column("unsigned_area", sa.Double()),
        sa.Column("dif_type", sa.Text(), nullable=False),
        sa.Column("item", sa.Text(), nullable=False),
        sa.Column("block", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("source", sa.Text()),
        sa.PrimaryKeyConstraint("test_id", "position", name=op.f("pk_items")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "outcomes",
        sa.Column("id", ID, nullable=False),
        sa.Column("condition_id", ID, nullable=False),
        sa.Column("analysis_id", ID, nullable=False),
        sa.Column("replication", sa.Integer(), nullable=False),
        sa.Column("run_id", ID, nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_outcomes")),
        sa.UniqueConstraint(
            "condition_id",
            "analysis_id",
            "replication",
            name=op.f("uq_outcomes_condition_id_analysis_id_replication"),
        ),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "purifications",
        sa.Column("outcome_id", ID, nullable=False),
        sa.Column("form", sa.Integer(), nullable=False),
        sa.Column("passes", sa.Integer(), nullable=False),
        sa.Column("stop_reason", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("outcome_id", "form", name=op.f("pk_purifications")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "replications",
        sa.Column("condition_id", ID, nullable=False),
        sa.Column("replication", sa.Integer(), nullable=False),
        sa.Column("test_id", ID, nullable=False),
        sa.Column("checksum", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("condition_id", "replication", name=op.f("pk_replications")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "statistics",
        sa.Column("outcome_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("status", sa.SmallInteger(), nullable=False),
        sa.Column("effect_class", sa.SmallInteger()),
        sa.Column("statistic", sa.Double()),
        sa.Column("df", sa.Double()),
        sa.Column("p_value", sa.Double()),
        sa.Column("effect", sa.Double()),
        sa.Column("effect_se", sa.Double()),
        sa.Column("decision", sa.SmallInteger()),
        sa.PrimaryKeyConstraint("outcome_id", "position", name=op.f("pk_statistics")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "statuses",
        sa.Column("code", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("code", name=op.f("pk_statuses")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "studies",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_studies")),
        sa.UniqueConstraint("name", name=op.f("uq_studies_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tests",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("group_count", sa.SmallInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tests")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_tests_study_id"), "tests", ["study_id"], unique=False)
    op.create_table(
        "thresholds",
        sa.Column("test_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("group_number", sa.SmallInteger(), nullable=False),
        sa.Column("step", sa.SmallInteger(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint(
            "test_id", "position", "group_number", "step", name=op.f("pk_thresholds")
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "alphas",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("alpha", sa.Double(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_alphas_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alphas")),
        sa.UniqueConstraint("study_id", "alpha", name=op.f("uq_alphas_study_id_alpha")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "amendments",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("registered_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("changes", sa.Text(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_amendments_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_amendments")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_amendments_study_id"), "amendments", ["study_id"], unique=False)
    op.create_table(
        "analyses",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("method", sa.Text()),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("method_version", sa.Text()),
        sa.Column("has_p_value", sa.Boolean(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_analyses_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_analyses")),
        sa.UniqueConstraint("study_id", "name", name=op.f("uq_analyses_study_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "conditions",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("declared", sa.Text(), nullable=False),
        sa.Column("recipe", sa.Text(), nullable=False),
        sa.Column("generator_version", sa.Integer(), nullable=False),
        sa.Column("test_id", ID),
        sa.Column("population_id", ID),
        sa.Column("item_total", sa.Integer(), nullable=False),
        sa.Column("replications", sa.Integer(), nullable=False),
        sa.Column("group_count", sa.Integer(), nullable=False),
        sa.Column("reference_n", sa.Integer(), nullable=False),
        sa.Column("focal_n", sa.Integer(), nullable=False),
        sa.Column("total_n", sa.Integer(), nullable=False),
        sa.Column("ability_gap", sa.Double()),
        sa.Column("ability_sd_ratio", sa.Double()),
        sa.Column("item_count", sa.Double()),
        sa.Column("form_count", sa.Integer(), nullable=False),
        sa.Column("dif_item_share", sa.Double()),
        sa.Column("scale_d", sa.Double()),
        sa.Column("item_model", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_conditions_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_conditions")),
        sa.UniqueConstraint("study_id", "key", name=op.f("uq_conditions_study_id_key")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "factors",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_factors_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_factors")),
        sa.UniqueConstraint("study_id", "name", name=op.f("uq_factors_study_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "populations",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("item_names", sa.Text(), nullable=False),
        sa.Column("group_names", sa.Text(), nullable=False),
        sa.Column("responses", sa.LargeBinary(), nullable=False),
        sa.Column("person_groups", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_populations_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_populations")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_populations_study_id"), "populations", ["study_id"], unique=False)
    op.create_table(
        "runs",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", sa.BigInteger(), nullable=False),
        sa.Column("workers", sa.Integer(), nullable=False),
        sa.Column("versions", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("heartbeat_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ending", sa.Text()),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_runs_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_runs")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_runs_study_id"), "runs", ["study_id"], unique=False)
    op.create_table(
        "work",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("condition_id", ID, nullable=False),
        sa.Column("first_replication", sa.Integer(), nullable=False),
        sa.Column("last_replication", sa.Integer(), nullable=False),
        sa.Column("analysis_ids", sa.Text(), nullable=False),
        sa.Column("run_id", ID, nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_work_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_work")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_work_study_id_run_id_first_replication"),
        "work",
        ["study_id", "run_id", "first_replication"],
        unique=False,
    )
    op.create_table(
        "cells",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("condition_id", ID, nullable=False),
        sa.Column("replications", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["condition_id"],
            ["conditions.id"],
            name=op.f("fk_cells_condition_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_cells_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_cells")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_cells_condition_id"), "cells", ["condition_id"], unique=False)
    op.create_index(op.f("ix_cells_study_id"), "cells", ["study_id"], unique=False)
    op.create_table(
        "condition_groups",
        sa.Column("condition_id", ID, nullable=False),
        sa.Column("group_number", sa.SmallInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("ability_mean", sa.Double()),
        sa.Column("ability_sd", sa.Double()),
        sa.ForeignKeyConstraint(
            ["condition_id"],
            ["conditions.id"],
            name=op.f("fk_condition_groups_condition_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("condition_id", "group_number", name=op.f("pk_condition_groups")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "levels",
        sa.Column("id", ID, nullable=False),
        sa.Column("factor_id", ID, nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.Column("definition", sa.Text()),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["factor_id"], ["factors.id"], name=op.f("fk_levels_factor_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_levels")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_levels_factor_id"), "levels", ["factor_id"], unique=False)
    op.create_table(
        "progress",
        sa.Column("condition_id", ID, nullable=False),
        sa.Column("analysis_id", ID, nullable=False),
        sa.Column("done", sa.Integer(), nullable=False),
        sa.Column("failed", sa.Integer(), nullable=False),
        sa.Column("replication_sum", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["condition_id"],
            ["conditions.id"],
            name=op.f("fk_progress_condition_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("condition_id", "analysis_id", name=op.f("pk_progress")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tallies",
        sa.Column("condition_id", ID, nullable=False),
        sa.Column("analysis_id", ID, nullable=False),
        sa.Column("alpha", sa.Double(), nullable=False),
        sa.Column("is_dif", sa.Boolean(), nullable=False),
        sa.Column("replications", sa.BigInteger(), nullable=False),
        sa.Column("flagged", sa.BigInteger(), nullable=False),
        sa.Column("tests", sa.BigInteger(), nullable=False),
        sa.Column("undefined", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.BigInteger(), nullable=False),
        sa.Column("flagged_squares", sa.BigInteger(), nullable=False),
        sa.Column("tests_squares", sa.BigInteger(), nullable=False),
        sa.Column("products", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["condition_id"],
            ["conditions.id"],
            name=op.f("fk_tallies_condition_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "condition_id", "analysis_id", "alpha", "is_dif", name=op.f("pk_tallies")
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "cell_levels",
        sa.Column("cell_id", ID, nullable=False),
        sa.Column("level_id", ID, nullable=False),
        sa.ForeignKeyConstraint(
            ["cell_id"], ["cells.id"], name=op.f("fk_cell_levels_cell_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["level_id"], ["levels.id"], name=op.f("fk_cell_levels_level_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("cell_id", "level_id", name=op.f("pk_cell_levels")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_cell_levels_level_id"), "cell_levels", ["level_id"], unique=False)
