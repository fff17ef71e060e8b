"""The ancestry of amendments, results owed, persons dropped, and populations' weights.

No table of results is rewritten: a column that is added empty costs nothing on either database.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

FIRST_METHODS = (
    *("mh", "logistic", "standardization", "breslow_day", "sibtest", "crossing_sibtest"),
    *("delta_plot", "mantel", "gmh", "liu_agresti", "lord", "raju", "irt_lrt"),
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

# As before, but mh's infinite effects (status 5), which were stored with no class, now show one.
RESULTS = """
    SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, i.item,
        i.dif_type <> 'none' AS is_dif, i.dif_type,
        t.statistic, t.df, t.p_value, t.effect, t.effect_se, u.name AS status,
        CASE t.effect_class WHEN 0 THEN 'A' WHEN 1 THEN 'B' WHEN 2 THEN 'C' ELSE
            CASE WHEN t.status = 5 AND a.method = 'mh' THEN
                CASE WHEN t.p_value <= 0.05 THEN 'C' WHEN t.p_value > 0.05 THEN 'A' END
            END
        END AS effect_class,
        t.decision = 1 AS decision, i.block, i.form, i.a, i.b, i.c, i.a_difference,
        i.b_difference, i.p_difference, i.signed_area, i.unsigned_area, i.position,
        a.method, a.method_version, o.run_id, (a.retired OR c.replications = 0) AS retired
    FROM studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    JOIN analyses a ON a.study_id = s.id
    JOIN outcomes o ON o.condition_id = c.id AND o.analysis_id = a.id
    JOIN replications r ON r.condition_id = o.condition_id AND r.replication = o.replication
    JOIN statistics t ON t.outcome_id = o.id
    JOIN items i ON i.test_id = r.test_id AND i.position = t.position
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
    f"CASE WHEN f.dif_type IS NULL THEN 0.0 ELSE f.{name} END AS {name}"
    for name in ("a_difference", "b_difference", "p_difference", "signed_area", "unsigned_area")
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
    replace_view("results", RESULTS)
    pin_classic_forms()
    # Format 0001 left these behind when a design was replaced after an interrupted recompute.
    op.execute("DELETE FROM replications WHERE condition_id NOT IN (SELECT id FROM conditions)")


def create_owed() -> None:
    key = ("condition_id", "analysis_id", "first_replication", "last_replication")
    op.create_table(
        "owed",
        sa.Column("condition_id", ID, nullable=False),
        sa.Column("analysis_id", ID, autoincrement=False, nullable=False),
        sa.Column("first_replication", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("last_replication", sa.Integer(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["condition_id"],
            ["conditions.id"],
            name=op.f("fk_owed_condition_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(*key, name=op.f("pk_owed")),
        sqlite_with_rowid=False,
    )
    share("owed")


def share(table: str) -> None:
    if is_postgres():
        op.execute(SHARE_LIKE_PROGRESS.format(table=table))


def add_catalogue_and_log() -> None:
    for name in ("seed_name", "owner"):
        op.add_column("studies", sa.Column(name, sa.Text()))
    for name in ("locked", "excluded"):
        column = sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        op.add_column("studies", column)
    column = sa.Column("priority", sa.Integer(), nullable=False, server_default="0")
    op.add_column("studies", column)
    op.execute("UPDATE studies SET seed_name = name")
    op.create_index("ix_studies_seed_name_seed", "studies", ["seed_name", "seed"], unique=True)
    op.add_column("amendments", sa.Column("surplus", sa.Text()))
    op.add_column("runs", sa.Column("speed", sa.Double()))
    op.create_table(
        "study_tags",
        sa.Column("study_id", ID, nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=op.f("fk_study_tags_study_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("study_id", "tag", name=op.f("pk_study_tags")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "log",
        sa.Column("study_id", ID, autoincrement=False, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("study", sa.Text(), nullable=False),
        sa.Column("logged_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("value", sa.Text()),
        sa.Column("kept", sa.Text()),
        sa.PrimaryKeyConstraint("study_id", "token", name=op.f("pk_log")),
        sqlite_with_rowid=False,
    )
    share("study_tags")
    share("log")


def add_estimates() -> None:
    for name in ("estimates", "truth"):
        op.add_column("analyses", sa.Column(name, sa.Text()))
    column = sa.Column("estimate_count", sa.BigInteger(), nullable=False, server_default="0")
    op.add_column("progress", column)
    op.create_table(
        "estimate_names",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_estimate_names")),
        sa.UniqueConstraint("name", name=op.f("uq_estimate_names_name")),
        sqlite_with_rowid=False,
    )
    key = {"outcome_id": ID, "name_id": ID, "group_number": sa.SmallInteger()}
    key |= {"position": sa.Integer(), "form": sa.Integer()}
    op.create_table(
        "estimate_values",
        *(sa.Column(name, kind, autoincrement=False, nullable=False) for name, kind in key.items()),
        *(sa.Column(name, sa.Double()) for name in ("value", "se", "p_value", "truth")),
        sa.PrimaryKeyConstraint(*key, name=op.f("pk_estimate_values")),
        sqlite_with_rowid=False,
    )
    op.execute(f"CREATE VIEW estimates AS {ESTIMATES}")
    for name in ("estimate_names", "estimate_values", "estimates"):
        share(name)


def add_tests_by_group() -> None:
    key = {"outcome_id": ID, "group_number": sa.SmallInteger(), "position": sa.Integer()}
    values = ("statistic", "df", "p_value", "effect", "effect_se")
    op.create_table(
        "group_statistics",
        *(sa.Column(name, kind, autoincrement=False, nullable=False) for name, kind in key.items()),
        sa.Column("status", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("effect_class", sa.SmallInteger()),
        *(sa.Column(name, sa.Double()) for name in values),
        sa.Column("decision", sa.SmallInteger()),
        sa.PrimaryKeyConstraint(*key, name=op.f("pk_group_statistics")),
        sqlite_with_rowid=False,
    )
    op.execute(f"CREATE VIEW group_results AS {GROUP_RESULTS}")
    for name in ("group_statistics", "group_results"):
        share(name)


def add_warnings() -> None:
    op.add_column("outcomes", sa.Column("warnings", sa.Integer()))
    op.add_column("outcomes", sa.Column("warning", sa.Text()))
    op.execute(
        """CREATE VIEW warnings AS
        SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis,
            o.warnings, o.warning AS first_message
        FROM outcomes o JOIN analyses a ON a.id = o.analysis_id
        JOIN conditions c ON c.id = o.condition_id JOIN studies s ON s.id = c.study_id
        WHERE o.warnings IS NOT NULL AND s.name IS NOT NULL"""
    )
    share("warnings")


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
