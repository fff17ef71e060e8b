SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alphas (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    alpha double precision NOT NULL,
    "position" integer NOT NULL,
    retired boolean NOT NULL
);
CREATE SEQUENCE public.alphas_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.alphas_id_seq OWNED BY public.alphas.id;
CREATE TABLE public.amendments (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    registered_at timestamp with time zone NOT NULL,
    user_name text NOT NULL,
    host text NOT NULL,
    changes text NOT NULL,
    document text NOT NULL
);
CREATE SEQUENCE public.amendments_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.amendments_id_seq OWNED BY public.amendments.id;
CREATE TABLE public.analyses (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    name text NOT NULL,
    method text,
    options text NOT NULL,
    method_version text,
    has_p_value boolean NOT NULL,
    "position" integer NOT NULL,
    retired boolean NOT NULL
);
CREATE SEQUENCE public.analyses_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.analyses_id_seq OWNED BY public.analyses.id;
CREATE TABLE public.cell_levels (
    cell_id bigint NOT NULL,
    level_id bigint NOT NULL
);
CREATE TABLE public.cells (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    condition_id bigint NOT NULL,
    replications integer NOT NULL,
    "position" integer NOT NULL,
    retired boolean NOT NULL
);
CREATE SEQUENCE public.cells_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.cells_id_seq OWNED BY public.cells.id;
CREATE TABLE public.conditions (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    key text NOT NULL,
    declared text NOT NULL,
    recipe text NOT NULL,
    generator_version integer NOT NULL,
    test_id bigint,
    population_id bigint,
    item_total integer NOT NULL,
    replications integer NOT NULL,
    group_count integer NOT NULL,
    reference_n integer NOT NULL,
    focal_n integer NOT NULL,
    total_n integer NOT NULL,
    ability_gap double precision,
    ability_sd_ratio double precision,
    item_count double precision,
    form_count integer NOT NULL,
    dif_item_share double precision,
    scale_d double precision,
    item_model text NOT NULL
);
CREATE TABLE public.studies (
    id bigint NOT NULL,
    name text,
    description text NOT NULL,
    seed bigint NOT NULL,
    document text NOT NULL,
    revision integer NOT NULL
);
CREATE VIEW public.condition_facts AS
 SELECT s.name AS study,
    c.id AS condition_id,
    c.group_count,
    c.reference_n,
    c.focal_n,
    c.total_n,
    c.ability_gap,
    c.ability_sd_ratio,
    c.item_count,
    c.form_count,
    c.dif_item_share,
    c.scale_d,
    c.item_model,
    c.replications,
    (c.replications = 0) AS retired
   FROM (public.studies s
     JOIN public.conditions c ON (((c.study_id = s.id) AND (s.name IS NOT NULL))));
CREATE TABLE public.condition_groups (
    condition_id bigint NOT NULL,
    group_number smallint NOT NULL,
    name text NOT NULL,
    size integer NOT NULL,
    ability_mean double precision,
    ability_sd double precision
);
CREATE TABLE public.factors (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    name text NOT NULL,
    "position" integer NOT NULL,
    retired boolean NOT NULL
);
CREATE TABLE public.levels (
    id bigint NOT NULL,
    factor_id bigint NOT NULL,
    label text NOT NULL,
    value double precision,
    definition text,
    "position" integer NOT NULL,
    retired boolean NOT NULL
);
CREATE VIEW public.condition_levels AS
 SELECT s.name AS study,
    e.id AS cell_id,
    e.condition_id,
    f.name AS factor,
    v.label,
    v.value,
    e.retired
   FROM (((((public.studies s
     JOIN public.cells e ON (((e.study_id = s.id) AND (s.name IS NOT NULL))))
     JOIN public.conditions c ON (((c.id = e.condition_id) AND ((NOT e.retired) OR (c.replications = 0)))))
     JOIN public.cell_levels x ON ((x.cell_id = e.id)))
     JOIN public.levels v ON ((v.id = x.level_id)))
     JOIN public.factors f ON ((f.id = v.factor_id)));
CREATE SEQUENCE public.conditions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.conditions_id_seq OWNED BY public.conditions.id;
CREATE TABLE public.difdb_version (
    version_num character varying(32) NOT NULL
);
CREATE SEQUENCE public.factors_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.factors_id_seq OWNED BY public.factors.id;
CREATE TABLE public.outcomes (
    id bigint NOT NULL,
    condition_id bigint NOT NULL,
    analysis_id bigint NOT NULL,
    replication integer NOT NULL,
    run_id bigint NOT NULL,
    error text
);
CREATE VIEW public.failures AS
 SELECT s.name AS study,
    c.id AS condition_id,
    o.replication,
    a.name AS analysis,
    o.error,
    o.run_id
   FROM (((public.studies s
     JOIN public.conditions c ON (((c.study_id = s.id) AND (s.name IS NOT NULL))))
     JOIN public.analyses a ON ((a.study_id = s.id)))
     JOIN public.outcomes o ON (((o.condition_id = c.id) AND (o.analysis_id = a.id))))
  WHERE (o.error IS NOT NULL);
CREATE TABLE public.focal_items (
    test_id bigint NOT NULL,
    "position" integer NOT NULL,
    group_number smallint NOT NULL,
    a double precision,
    b double precision,
    c double precision,
    nuisance_a double precision,
    a_difference double precision,
    b_difference double precision,
    p_difference double precision,
    signed_area double precision,
    unsigned_area double precision,
    dif_type text NOT NULL
);
CREATE TABLE public.items (
    test_id bigint NOT NULL,
    "position" integer NOT NULL,
    form integer NOT NULL,
    a double precision,
    b double precision,
    c double precision,
    nuisance_a double precision,
    a_difference double precision,
    b_difference double precision,
    p_difference double precision,
    signed_area double precision,
    unsigned_area double precision,
    dif_type text NOT NULL,
    item text NOT NULL,
    block text NOT NULL,
    model text NOT NULL,
    source text
);
CREATE TABLE public.replications (
    condition_id bigint NOT NULL,
    replication integer NOT NULL,
    test_id bigint NOT NULL,
    checksum bigint NOT NULL
);
CREATE VIEW public.item_parameters AS
 SELECT s.name AS study,
    c.id AS condition_id,
    r.replication,
    i."position",
    i.item,
    i.block,
    i.form,
    i.model,
    i.source,
    g.group_number,
    g.name AS group_name,
    COALESCE(f.a, i.a) AS a,
    COALESCE(f.b, i.b) AS b,
    COALESCE(f.c, i.c) AS c,
    COALESCE(f.nuisance_a, i.nuisance_a) AS nuisance_a,
    COALESCE(f.dif_type, 'none'::text) AS dif_type,
        CASE
            WHEN (f.test_id IS NULL) THEN (0)::double precision
            ELSE f.a_difference
        END AS a_difference,
        CASE
            WHEN (f.test_id IS NULL) THEN (0)::double precision
            ELSE f.b_difference
        END AS b_difference,
        CASE
            WHEN (f.test_id IS NULL) THEN (0)::double precision
            ELSE f.p_difference
        END AS p_difference,
        CASE
            WHEN (f.test_id IS NULL) THEN (0)::double precision
            ELSE f.signed_area
        END AS signed_area,
        CASE
            WHEN (f.test_id IS NULL) THEN (0)::double precision
            ELSE f.unsigned_area
        END AS unsigned_area
   FROM (((((public.studies s
     JOIN public.conditions c ON (((c.study_id = s.id) AND (s.name IS NOT NULL))))
     LEFT JOIN public.replications r ON (((r.condition_id = c.id) AND (c.test_id IS NULL))))
     JOIN public.items i ON ((i.test_id = COALESCE(c.test_id, r.test_id))))
     JOIN public.condition_groups g ON ((g.condition_id = c.id)))
     LEFT JOIN public.focal_items f ON (((f.test_id = i.test_id) AND (f."position" = i."position") AND (f.group_number = g.group_number))));
CREATE VIEW public.item_rates AS
SELECT
    NULL::text AS study,
    NULL::bigint AS condition_id,
    NULL::text AS item,
    NULL::text AS analysis,
    NULL::double precision AS alpha,
    NULL::boolean AS is_dif,
    NULL::text AS dif_type,
    NULL::bigint AS flagged,
    NULL::bigint AS tests,
    NULL::bigint AS undefined,
    NULL::double precision AS rate,
    NULL::double precision AS mean_effect,
    NULL::text AS block,
    NULL::integer AS form,
    NULL::double precision AS a,
    NULL::double precision AS b,
    NULL::double precision AS c,
    NULL::double precision AS a_difference,
    NULL::double precision AS b_difference,
    NULL::double precision AS p_difference,
    NULL::double precision AS signed_area,
    NULL::double precision AS unsigned_area,
    NULL::boolean AS retired;
CREATE TABLE public.item_tallies (
    condition_id bigint NOT NULL,
    analysis_id bigint NOT NULL,
    alpha double precision NOT NULL,
    "position" integer NOT NULL,
    is_dif boolean NOT NULL,
    flagged integer NOT NULL,
    tests integer NOT NULL,
    undefined integer NOT NULL,
    effects integer NOT NULL,
    effect_sum double precision NOT NULL
);
CREATE TABLE public.thresholds (
    test_id bigint NOT NULL,
    "position" integer NOT NULL,
    group_number smallint NOT NULL,
    step smallint NOT NULL,
    value double precision NOT NULL
);
CREATE VIEW public.item_thresholds AS
 SELECT s.name AS study,
    c.id AS condition_id,
    r.replication,
    i."position",
    i.item,
    g.group_number,
    g.name AS group_name,
    h.step,
    h.value
   FROM ((((((public.studies s
     JOIN public.conditions c ON (((c.study_id = s.id) AND (s.name IS NOT NULL))))
     LEFT JOIN public.replications r ON (((r.condition_id = c.id) AND (c.test_id IS NULL))))
     JOIN public.items i ON ((i.test_id = COALESCE(c.test_id, r.test_id))))
     JOIN public.condition_groups g ON ((g.condition_id = c.id)))
     LEFT JOIN public.focal_items f ON (((f.test_id = i.test_id) AND (f."position" = i."position") AND (f.group_number = g.group_number))))
     JOIN public.thresholds h ON (((h.test_id = i.test_id) AND (h."position" = i."position") AND (h.group_number = COALESCE((f.group_number)::integer, 0)))));
CREATE SEQUENCE public.levels_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.levels_id_seq OWNED BY public.levels.id;
CREATE SEQUENCE public.outcomes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outcomes_id_seq OWNED BY public.outcomes.id;
CREATE TABLE public.populations (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    key text NOT NULL,
    item_names text NOT NULL,
    group_names text NOT NULL,
    responses bytea NOT NULL,
    person_groups bytea NOT NULL
);
CREATE SEQUENCE public.populations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.populations_id_seq OWNED BY public.populations.id;
CREATE TABLE public.progress (
    condition_id bigint NOT NULL,
    analysis_id bigint NOT NULL,
    done integer NOT NULL,
    failed integer NOT NULL,
    replication_sum bigint NOT NULL
);
CREATE TABLE public.purifications (
    outcome_id bigint NOT NULL,
    form integer NOT NULL,
    passes integer NOT NULL,
    stop_reason text NOT NULL
);
CREATE VIEW public.purification_stops AS
 SELECT s.name AS study,
    c.id AS condition_id,
    o.replication,
    a.name AS analysis,
    p.form,
    p.passes,
    p.stop_reason
   FROM ((((public.studies s
     JOIN public.conditions c ON (((c.study_id = s.id) AND (s.name IS NOT NULL))))
     JOIN public.analyses a ON ((a.study_id = s.id)))
     JOIN public.outcomes o ON (((o.condition_id = c.id) AND (o.analysis_id = a.id))))
     JOIN public.purifications p ON ((p.outcome_id = o.id)));
CREATE TABLE public.statistics (
    outcome_id bigint NOT NULL,
    "position" integer NOT NULL,
    status smallint NOT NULL,
    effect_class smallint,
    statistic double precision,
    df double precision,
    p_value double precision,
    effect double precision,
    effect_se double precision,
    decision smallint
);
CREATE TABLE public.statuses (
    code smallint NOT NULL,
    name text NOT NULL
);
CREATE VIEW public.results AS
 SELECT s.name AS study,
    c.id AS condition_id,
    o.replication,
    a.name AS analysis,
    i.item,
    (i.dif_type <> 'none'::text) AS is_dif,
    i.dif_type,
    t.statistic,
    t.df,
    t.p_value,
    t.effect,
    t.effect_se,
    u.name AS status,
        CASE t.effect_class
            WHEN 0 THEN 'A'::text
            WHEN 1 THEN 'B'::text
            WHEN 2 THEN 'C'::text
            ELSE NULL::text
        END AS effect_class,
    (t.decision = 1) AS decision,
    i.block,
    i.form,
    i.a,
    i.b,
    i.c,
    i.a_difference,
    i.b_difference,
    i.p_difference,
    i.signed_area,
    i.unsigned_area,
    i."position",
    a.method,
    a.method_version,
    o.run_id,
    (a.retired OR (c.replications = 0)) AS retired
   FROM (((((((public.studies s
     JOIN public.conditions c ON (((c.study_id = s.id) AND (s.name IS NOT NULL))))
     JOIN public.analyses a ON ((a.study_id = s.id)))
     JOIN public.outcomes o ON (((o.condition_id = c.id) AND (o.analysis_id = a.id))))
     JOIN public.replications r ON (((r.condition_id = o.condition_id) AND (r.replication = o.replication))))
     JOIN public.statistics t ON ((t.outcome_id = o.id)))
     JOIN public.items i ON (((i.test_id = r.test_id) AND (i."position" = t."position"))))
     LEFT JOIN public.statuses u ON ((u.code = t.status)));
CREATE TABLE public.runs (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    token text NOT NULL,
    user_name text NOT NULL,
    host text NOT NULL,
    pid bigint NOT NULL,
    workers integer NOT NULL,
    versions text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    heartbeat_at timestamp with time zone NOT NULL,
    ending text
);
CREATE SEQUENCE public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;
CREATE SEQUENCE public.studies_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.studies_id_seq OWNED BY public.studies.id;
CREATE TABLE public.tallies (
    condition_id bigint NOT NULL,
    analysis_id bigint NOT NULL,
    alpha double precision NOT NULL,
    is_dif boolean NOT NULL,
    replications bigint NOT NULL,
    flagged bigint NOT NULL,
    tests bigint NOT NULL,
    undefined bigint NOT NULL,
    failed bigint NOT NULL,
    flagged_squares bigint NOT NULL,
    tests_squares bigint NOT NULL,
    products bigint NOT NULL
);
CREATE TABLE public.tests (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    group_count smallint NOT NULL
);
CREATE SEQUENCE public.tests_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.tests_id_seq OWNED BY public.tests.id;
CREATE TABLE public.work (
    id bigint NOT NULL,
    study_id bigint NOT NULL,
    condition_id bigint NOT NULL,
    first_replication integer NOT NULL,
    last_replication integer NOT NULL,
    analysis_ids text NOT NULL,
    run_id bigint NOT NULL
);
CREATE SEQUENCE public.work_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.work_id_seq OWNED BY public.work.id;
ALTER TABLE ONLY public.alphas ALTER COLUMN id SET DEFAULT nextval('public.alphas_id_seq'::regclass);
ALTER TABLE ONLY public.amendments ALTER COLUMN id SET DEFAULT nextval('public.amendments_id_seq'::regclass);
ALTER TABLE ONLY public.analyses ALTER COLUMN id SET DEFAULT nextval('public.analyses_id_seq'::regclass);
ALTER TABLE ONLY public.cells ALTER COLUMN id SET DEFAULT nextval('public.cells_id_seq'::regclass);
ALTER TABLE ONLY public.conditions ALTER COLUMN id SET DEFAULT nextval('public.conditions_id_seq'::regclass);
ALTER TABLE ONLY public.factors ALTER COLUMN id SET DEFAULT nextval('public.factors_id_seq'::regclass);
ALTER TABLE ONLY public.levels ALTER COLUMN id SET DEFAULT nextval('public.levels_id_seq'::regclass);
ALTER TABLE ONLY public.outcomes ALTER COLUMN id SET DEFAULT nextval('public.outcomes_id_seq'::regclass);
ALTER TABLE ONLY public.populations ALTER COLUMN id SET DEFAULT nextval('public.populations_id_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);
ALTER TABLE ONLY public.studies ALTER COLUMN id SET DEFAULT nextval('public.studies_id_seq'::regclass);
ALTER TABLE ONLY public.tests ALTER COLUMN id SET DEFAULT nextval('public.tests_id_seq'::regclass);
ALTER TABLE ONLY public.work ALTER COLUMN id SET DEFAULT nextval('public.work_id_seq'::regclass);
INSERT INTO public.alphas VALUES (1, 1, 0.05, 0, false);
INSERT INTO public.amendments VALUES (1, 1, '2027-01-02 14:18:32.317162+00', 'user', 'host', 'registers the study', 'name = "kept"
description = "A study that every later release must open whole."
seed = 11
replications = 2
alphas = [0.05]
dif = [
    { items = [1, 4], b = 0.8 },
]
[factors]
drawn = ["study", "replication"]
[test]
scale = 1.7
[test.blocks.binary]
count = 3
b = { distribution = "normal", mean = 0, sd = 1 }
c = 0.2
drawn = "$drawn"
[test.blocks.graded]
items = [
    { a = 1.1, thresholds = [-0.5, 0.5] },
]
model = "grm"
[groups.reference]
size = 60
[groups.focal]
size = 40
ability = { mean = -0.5, sd = 1.2 }
[analyses.mantel]
method = "mantel"
anchors = []
subtest = []
true_anchors = false
purify = true
purify_alpha = 0.05
purify_passes = 10
match = "total"
sample = "all"
stratify_by = ""
missing = "exclude"
strata = "thin"
strata_count = 5
strata_min_cell = 1
[analyses.lr]
method = "logistic"
anchors = []
subtest = []
true_anchors = false
purify = false
purify_alpha = 0.05
purify_passes = 10
match = "total"
sample = "all"
stratify_by = ""
missing = "exclude"
hypothesis = "both"
test = "lrt"
[rules.either]
any = ["mantel", "lr"]
');
INSERT INTO public.amendments VALUES (2, 1, '2027-01-02 14:18:32.416174+00', 'user', 'host', 'raises the replications of 2 conditions from 2 to 3', 'name = "kept"
description = "A study that every later release must open whole."
seed = 11
replications = 3
alphas = [0.05]
dif = [
    { items = [1, 4], b = 0.8 },
]
[factors]
drawn = ["study", "replication"]
[test]
scale = 1.7
[test.blocks.binary]
count = 3
b = { distribution = "normal", mean = 0, sd = 1 }
c = 0.2
drawn = "$drawn"
[test.blocks.graded]
items = [
    { a = 1.1, thresholds = [-0.5, 0.5] },
]
model = "grm"
[groups.reference]
size = 60
[groups.focal]
size = 40
ability = { mean = -0.5, sd = 1.2 }
[analyses.mantel]
method = "mantel"
anchors = []
subtest = []
true_anchors = false
purify = true
purify_alpha = 0.05
purify_passes = 10
match = "total"
sample = "all"
stratify_by = ""
missing = "exclude"
strata = "thin"
strata_count = 5
strata_min_cell = 1
[analyses.lr]
method = "logistic"
anchors = []
subtest = []
true_anchors = false
purify = false
purify_alpha = 0.05
purify_passes = 10
match = "total"
sample = "all"
stratify_by = ""
missing = "exclude"
hypothesis = "both"
test = "lrt"
[rules.either]
any = ["mantel", "lr"]
');
INSERT INTO public.analyses VALUES (1, 1, 'mantel', 'mantel', '{"anchors": [], "subtest": [], "true_anchors": false, "purify": true, "purify_alpha": 0.05, "purify_passes": 10, "match": "total", "sample": "all", "stratify_by": "", "missing": "exclude", "strata": "thin", "strata_count": 5, "strata_min_cell": 1}', '1', true, 6, false);
INSERT INTO public.analyses VALUES (3, 1, 'either', NULL, '{"any": ["mantel", "lr"]}', NULL, true, 8, false);
INSERT INTO public.analyses VALUES (2, 1, 'lr', 'logistic', '{"anchors": [], "subtest": [], "true_anchors": false, "purify": false, "purify_alpha": 0.05, "purify_passes": 10, "match": "total", "sample": "all", "stratify_by": "", "missing": "exclude", "hypothesis": "both", "test": "lrt"}', '1', true, 7, false);
INSERT INTO public.cell_levels VALUES (1, 1);
INSERT INTO public.cell_levels VALUES (2, 2);
INSERT INTO public.cells VALUES (1, 1, 1, 3, 4, false);
INSERT INTO public.cells VALUES (2, 1, 2, 3, 5, false);
INSERT INTO public.condition_groups VALUES (1, 0, 'reference', 60, 0, 1);
INSERT INTO public.condition_groups VALUES (1, 1, 'focal', 40, -0.5, 1.2);
INSERT INTO public.condition_groups VALUES (2, 0, 'reference', 60, 0, 1);
INSERT INTO public.condition_groups VALUES (2, 1, 'focal', 40, -0.5, 1.2);
INSERT INTO public.conditions VALUES (1, 1, 'd58afa2feadeb03d3eac09098cbc2a0a', '{"test": {"scale": 1.7, "blocks": [{"name": "binary", "count": 3, "drawn": "study", "b": {"distribution": "normal", "mean": 0, "sd": 1}, "c": 0.2}, {"name": "graded", "count": 1, "a": 1.1, "b1": -0.5, "b2": 0.5, "model": "grm"}]}, "dif": [{"b": 0.8, "items": [1, 4]}], "groups": {"reference": {"size": 60}, "focal": {"size": 40, "ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}}}', '{"groups": [{"ability": {"distribution": "normal", "mean": 0, "sd": 1}}, {"ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}]}', 1, 1, NULL, 4, 3, 2, 60, 40, 100, 0.5, 1.2, 4, 1, 0.5, 1.7, 'mixed');
INSERT INTO public.conditions VALUES (2, 1, '3c01a93ee59666618e10bf0aa9b1c229', '{"test": {"scale": 1.7, "blocks": [{"name": "binary", "count": 3, "drawn": "replication", "b": {"distribution": "normal", "mean": 0, "sd": 1}, "c": 0.2}, {"name": "graded", "count": 1, "a": 1.1, "b1": -0.5, "b2": 0.5, "model": "grm"}]}, "dif": [{"b": 0.8, "items": [1, 4]}], "groups": {"reference": {"size": 60}, "focal": {"size": 40, "ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}}}', '{"groups": [{"ability": {"distribution": "normal", "mean": 0, "sd": 1}}, {"ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}], "test": {"scale": 1.7, "blocks": [{"name": "binary", "count": 3, "drawn": "replication", "columns": {"model": 2, "b": {"distribution": "normal", "mean": 0, "sd": 1}, "c": 0.2}}, {"name": "graded", "count": 1, "columns": {"a": 1.1, "b1": -0.5, "b2": 0.5, "model": 3}}], "names": ["binary_1", "binary_2", "binary_3", "graded_1"], "labels": ["binary", "binary", "binary", "graded"], "forms": [[0, 1, 2, 3]], "steps": 2, "dif": [{"key": "dif[1]", "groups": [1], "items": [0, 3], "changes": {"b": 0.8}}], "groups": [{"name": "reference", "ability": {"distribution": "normal", "mean": 0, "sd": 1}}, {"name": "focal", "ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}]}}', 1, NULL, NULL, 4, 3, 2, 60, 40, 100, 0.5, 1.2, 4, 1, 0.5, 1.7, 'mixed');
INSERT INTO public.difdb_version VALUES ('0001');
INSERT INTO public.factors VALUES (1, 1, 'drawn', 1, false);
INSERT INTO public.focal_items VALUES (1, 1, 1, 1, -0.54382, 0.2, 0, 0, 0.8, 0.154569188, 0.64, 0.64, 'uniform');
INSERT INTO public.focal_items VALUES (1, 4, 1, 1.1, 0.8, NULL, 0, 0, 0.8, 0.337022659, 1.6, 1.6, 'uniform');
INSERT INTO public.focal_items VALUES (2, 1, 1, 1, 1.004952, 0.2, 0, 0, 0.8, 0.125296445, 0.64, 0.64, 'uniform');
INSERT INTO public.focal_items VALUES (2, 4, 1, 1.1, 0.8, NULL, 0, 0, 0.8, 0.337022659, 1.6, 1.6, 'uniform');
INSERT INTO public.focal_items VALUES (3, 1, 1, 1, -0.602426, 0.2, 0, 0, 0.8, 0.15281399, 0.64, 0.64, 'uniform');
INSERT INTO public.focal_items VALUES (3, 4, 1, 1.1, 0.8, NULL, 0, 0, 0.8, 0.337022659, 1.6, 1.6, 'uniform');
INSERT INTO public.item_tallies VALUES (2, 3, 0.05, 2, false, 0, 2, 0, 0, 0);
INSERT INTO public.item_tallies VALUES (2, 3, 0.05, 1, true, 0, 2, 0, 0, 0);
INSERT INTO public.item_tallies VALUES (1, 1, 0.05, 3, false, 1, 2, 0, 2, 0.3043414918356575);
INSERT INTO public.item_tallies VALUES (1, 2, 0.05, 3, false, 1, 2, 0, 2, 0.10191868033143692);
INSERT INTO public.item_tallies VALUES (2, 2, 0.05, 4, true, 0, 2, 0, 2, 0.024793455115286633);
INSERT INTO public.item_tallies VALUES (2, 2, 0.05, 2, false, 0, 2, 0, 2, 0.04782710086146835);
INSERT INTO public.item_tallies VALUES (2, 2, 0.05, 1, true, 0, 2, 0, 2, 0.012797171366401017);
INSERT INTO public.item_tallies VALUES (2, 1, 0.05, 1, true, 0, 2, 0, 2, -0.10607403216999955);
INSERT INTO public.item_tallies VALUES (1, 2, 0.05, 2, false, 1, 2, 0, 2, 0.08514625490352046);
INSERT INTO public.item_tallies VALUES (1, 2, 0.05, 1, true, 0, 2, 0, 2, 0.02764216576179024);
INSERT INTO public.item_tallies VALUES (1, 1, 0.05, 4, true, 1, 2, 0, 2, -0.2758439477183856);
INSERT INTO public.item_tallies VALUES (2, 3, 0.05, 3, false, 1, 2, 0, 0, 0);
INSERT INTO public.item_tallies VALUES (2, 1, 0.05, 3, false, 0, 2, 0, 2, 0.15041352438856848);
INSERT INTO public.item_tallies VALUES (2, 1, 0.05, 2, false, 0, 2, 0, 2, 0.1335633484122809);
INSERT INTO public.item_tallies VALUES (1, 3, 0.05, 4, true, 1, 2, 0, 0, 0);
INSERT INTO public.item_tallies VALUES (2, 3, 0.05, 4, true, 0, 2, 0, 0, 0);
INSERT INTO public.item_tallies VALUES (1, 3, 0.05, 3, false, 1, 2, 0, 0, 0);
INSERT INTO public.item_tallies VALUES (1, 2, 0.05, 4, true, 1, 2, 0, 2, 0.07417263493698556);
INSERT INTO public.item_tallies VALUES (1, 1, 0.05, 2, false, 1, 2, 0, 2, 0.2107792207825696);
INSERT INTO public.item_tallies VALUES (2, 2, 0.05, 3, false, 1, 2, 0, 2, 0.08020864007994533);
INSERT INTO public.item_tallies VALUES (1, 3, 0.05, 1, true, 0, 2, 0, 0, 0);
INSERT INTO public.item_tallies VALUES (1, 3, 0.05, 2, false, 1, 2, 0, 0, 0);
INSERT INTO public.item_tallies VALUES (1, 1, 0.05, 1, true, 0, 2, 0, 2, -0.04213390775839798);
INSERT INTO public.item_tallies VALUES (2, 1, 0.05, 4, true, 0, 2, 0, 2, -0.17790284063084982);
INSERT INTO public.items VALUES (1, 1, 1, 1, -1.34382, 0.2, 0, 0, 0.8, 0.154569188, 0.64, 0.64, 'uniform', 'binary_1', 'binary', '3pl', NULL);
INSERT INTO public.items VALUES (1, 2, 1, 1, 1.61647, 0.2, 0, 0, 0, 0, 0, 0, 'none', 'binary_2', 'binary', '3pl', NULL);
INSERT INTO public.items VALUES (1, 3, 1, 1, 0.156326, 0.2, 0, 0, 0, 0, 0, 0, 'none', 'binary_3', 'binary', '3pl', NULL);
INSERT INTO public.items VALUES (1, 4, 1, 1.1, 0, NULL, 0, 0, 0.8, 0.337022659, 1.6, 1.6, 'uniform', 'graded_1', 'graded', 'grm', NULL);
INSERT INTO public.items VALUES (2, 1, 1, 1, 0.204952, 0.2, 0, 0, 0.8, 0.125296445, 0.64, 0.64, 'uniform', 'binary_1', 'binary', '3pl', NULL);
INSERT INTO public.items VALUES (2, 2, 1, 1, -0.612611, 0.2, 0, 0, 0, 0, 0, 0, 'none', 'binary_2', 'binary', '3pl', NULL);
INSERT INTO public.items VALUES (2, 3, 1, 1, 0.553647, 0.2, 0, 0, 0, 0, 0, 0, 'none', 'binary_3', 'binary', '3pl', NULL);
INSERT INTO public.items VALUES (2, 4, 1, 1.1, 0, NULL, 0, 0, 0.8, 0.337022659, 1.6, 1.6, 'uniform', 'graded_1', 'graded', 'grm', NULL);
INSERT INTO public.items VALUES (3, 1, 1, 1, -1.402426, 0.2, 0, 0, 0.8, 0.15281399, 0.64, 0.64, 'uniform', 'binary_1', 'binary', '3pl', NULL);
INSERT INTO public.items VALUES (3, 2, 1, 1, 1.208979, 0.2, 0, 0, 0, 0, 0, 0, 'none', 'binary_2', 'binary', '3pl', NULL);
INSERT INTO public.items VALUES (3, 3, 1, 1, -0.198967, 0.2, 0, 0, 0, 0, 0, 0, 'none', 'binary_3', 'binary', '3pl', NULL);
INSERT INTO public.items VALUES (3, 4, 1, 1.1, 0, NULL, 0, 0, 0.8, 0.337022659, 1.6, 1.6, 'uniform', 'graded_1', 'graded', 'grm', NULL);
INSERT INTO public.levels VALUES (1, 1, 'study', NULL, '"study"', 2, false);
INSERT INTO public.levels VALUES (2, 1, 'replication', NULL, '"replication"', 3, false);
INSERT INTO public.outcomes VALUES (1, 1, 1, 1, 1, NULL);
INSERT INTO public.outcomes VALUES (2, 1, 2, 1, 1, NULL);
INSERT INTO public.outcomes VALUES (3, 2, 1, 1, 1, NULL);
INSERT INTO public.outcomes VALUES (4, 2, 2, 1, 1, NULL);
INSERT INTO public.outcomes VALUES (5, 1, 1, 2, 1, NULL);
INSERT INTO public.outcomes VALUES (6, 2, 1, 2, 1, NULL);
INSERT INTO public.outcomes VALUES (7, 1, 2, 2, 1, NULL);
INSERT INTO public.outcomes VALUES (8, 2, 2, 2, 1, NULL);
INSERT INTO public.progress VALUES (2, 2, 2, 0, 3);
INSERT INTO public.progress VALUES (2, 1, 2, 0, 3);
INSERT INTO public.progress VALUES (1, 2, 2, 0, 3);
INSERT INTO public.progress VALUES (1, 1, 2, 0, 3);
INSERT INTO public.purifications VALUES (1, 1, 0, 'none_flagged');
INSERT INTO public.purifications VALUES (3, 1, 0, 'none_flagged');
INSERT INTO public.purifications VALUES (5, 1, 10, 'cycle');
INSERT INTO public.purifications VALUES (6, 1, 0, 'none_flagged');
INSERT INTO public.replications VALUES (1, 1, 1, -1706027180358350887);
INSERT INTO public.replications VALUES (2, 1, 2, -612709802685136500);
INSERT INTO public.replications VALUES (1, 2, 1, 2244783137171208602);
INSERT INTO public.replications VALUES (2, 2, 3, -2900896517400678197);
INSERT INTO public.runs VALUES (1, 1, '8a3ad53a78ce1f888dae15a7388423a7', 'user', 'host', 29510, 1, '{"difdb": "0.1.0", "numpy": "2.4.6", "numba": "0.68.1", "scipy": "1.17.1", "python": "3.11.7"}', '2027-01-02 14:18:32.356082+00', '2027-01-02 14:18:32.399087+00', 'finished');
INSERT INTO public.statistics VALUES (1, 1, 0, 0, 0.0023921723803014524, 1, 0.9609911476211548, 0.007007575757575757, 0.06350379643646516, NULL);
INSERT INTO public.statistics VALUES (1, 2, 0, 0, 0.0956021371918374, 1, 0.757172472414675, 0.013636363636363637, 0.059864473585368005, NULL);
INSERT INTO public.statistics VALUES (1, 3, 0, 0, 0.3586411017949109, 1, 0.5492619030014916, 0.030303030303030297, 0.06810508984570887, NULL);
INSERT INTO public.statistics VALUES (1, 4, 0, 0, 0.6367845545656777, 1, 0.4248775606101954, -0.0509469696969697, 0.07114104786833879, NULL);
INSERT INTO public.statistics VALUES (2, 1, 0, 0, 0.003228563340542223, 2, 0.9983870205815564, 3.305792150822918e-05, NULL, NULL);
INSERT INTO public.statistics VALUES (2, 2, 0, 0, 0.06430925454679937, 2, 0.9683568361248437, 0.0006764419551080976, NULL, NULL);
INSERT INTO public.statistics VALUES (2, 3, 0, 0, 2.1039105747716462, 2, 0.3492541887407592, 0.015317345484834552, NULL, NULL);
INSERT INTO public.statistics VALUES (2, 4, 0, 0, 1.4664252373647315, 2, 0.48036328447623, 0.004669978395348798, NULL, NULL);
INSERT INTO public.statistics VALUES (3, 1, 0, 0, 0.04362377609417956, 1, 0.8345551452339623, -0.0068910256410256426, 0.09714738529093034, NULL);
INSERT INTO public.statistics VALUES (3, 2, 0, 0, 0.07547664286182271, 1, 0.7835235831894036, 0.02451923076923077, 0.1022715895152609, NULL);
INSERT INTO public.statistics VALUES (3, 3, 0, 0, 2.9692489164426403, 1, 0.08486124584085211, 0.09807692307692309, 0.09160316648397102, NULL);
INSERT INTO public.statistics VALUES (3, 4, 0, 0, 3.83163402200161, 1, 0.05029387915389927, -0.11570512820512821, 0.07255239990931198, NULL);
INSERT INTO public.statistics VALUES (4, 1, 0, 0, 0.03871656991574923, 2, 0.9808278834048876, 0.0003205227233463342, NULL, NULL);
INSERT INTO public.statistics VALUES (4, 2, 0, 0, 1.4004186686917848, 2, 0.496481362311301, 0.012185451609290224, NULL, NULL);
INSERT INTO public.statistics VALUES (4, 3, 0, 1, 6.795820715185698, 2, 0.03344308107523044, 0.06577071881044867, NULL, NULL);
INSERT INTO public.statistics VALUES (4, 4, 0, 0, 5.8282487328935275, 2, 0.05425151468737316, 0.020871890739177636, NULL, NULL);
INSERT INTO public.statistics VALUES (5, 1, 0, 0, 0.3678510845464797, 1, 0.5441779474888289, -0.04914148351648352, 0.06304433291016658, NULL);
INSERT INTO public.statistics VALUES (5, 2, 0, 2, 6.843543937158329, 1, 0.008896217837262832, 0.19714285714285715, 0.07434797331584612, NULL);
INSERT INTO public.statistics VALUES (5, 3, 0, 2, 16.69715451041789, 1, 4.3846715426434335e-05, 0.27403846153846156, 0.06709227695028412, NULL);
INSERT INTO public.statistics VALUES (5, 4, 0, 2, 11.186663333870044, 1, 0.0008238736667858982, -0.224896978021978, 0.06930780207575067, NULL);
INSERT INTO public.statistics VALUES (6, 1, 0, 0, 1.6447335065888111, 1, 0.19967724741259635, -0.09918300653594771, 0.07394501283891482, NULL);
INSERT INTO public.statistics VALUES (6, 2, 0, 0, 1.4826660732668626, 1, 0.2233578558552784, 0.10904411764705883, 0.07683174397628063, NULL);
INSERT INTO public.statistics VALUES (6, 3, 0, 0, 0.4722000853928155, 1, 0.4919767638214322, 0.05233660130718955, 0.08216058410641797, NULL);
INSERT INTO public.statistics VALUES (6, 4, 0, 0, 0.6622195207383539, 1, 0.41577746088959283, -0.06219771241830065, 0.07659072670917665, NULL);
INSERT INTO public.statistics VALUES (7, 1, 0, 0, 2.61101734357419, 2, 0.2710346323041776, 0.027609107847181475, NULL, NULL);
INSERT INTO public.statistics VALUES (7, 2, 0, 2, 7.584105655498718, 2, 0.022549264550149557, 0.08446981295484038, NULL, NULL);
INSERT INTO public.statistics VALUES (7, 3, 0, 2, 13.527301294670124, 2, 0.0011550049522732991, 0.08660133484445627, NULL, NULL);
INSERT INTO public.statistics VALUES (7, 4, 0, 1, 17.780294253275855, 2, 0.00013773939135718183, 0.06950265653058749, NULL, NULL);
INSERT INTO public.statistics VALUES (8, 1, 0, 0, 1.6321092727179547, 2, 0.44217274991082056, 0.012476648643912394, NULL, NULL);
INSERT INTO public.statistics VALUES (8, 2, 0, 0, 3.0622613647657033, 2, 0.21629097261377733, 0.035641649250579464, NULL, NULL);
INSERT INTO public.statistics VALUES (8, 3, 0, 0, 1.6420596855367933, 2, 0.43997831262712805, 0.014437921276597992, NULL, NULL);
INSERT INTO public.statistics VALUES (8, 4, 0, 0, 1.1750867114063936, 2, 0.5556907437783367, 0.003921564371900047, NULL, NULL);
INSERT INTO public.statuses VALUES (0, 'ok');
INSERT INTO public.statuses VALUES (1, 'not_tested');
INSERT INTO public.statuses VALUES (2, 'constant_item');
INSERT INTO public.statuses VALUES (3, 'empty_group');
INSERT INTO public.statuses VALUES (4, 'no_usable_strata');
INSERT INTO public.statuses VALUES (5, 'infinite_effect');
INSERT INTO public.statuses VALUES (6, 'separation');
INSERT INTO public.statuses VALUES (7, 'not_converged');
INSERT INTO public.statuses VALUES (8, 'not_identified');
INSERT INTO public.statuses VALUES (9, 'no_anchors');
INSERT INTO public.statuses VALUES (10, 'too_many_missing');
INSERT INTO public.statuses VALUES (11, 'unreliable_score');
INSERT INTO public.statuses VALUES (12, 'undefined');
INSERT INTO public.studies VALUES (1, 'kept', 'A study that every later release must open whole.', 11, 'name = "kept"
description = "A study that every later release must open whole."
seed = 11
replications = 3
alphas = [0.05]
dif = [
    { items = [1, 4], b = 0.8 },
]
[factors]
drawn = ["study", "replication"]
[test]
scale = 1.7
[test.blocks.binary]
count = 3
b = { distribution = "normal", mean = 0, sd = 1 }
c = 0.2
drawn = "$drawn"
[test.blocks.graded]
items = [
    { a = 1.1, thresholds = [-0.5, 0.5] },
]
model = "grm"
[groups.reference]
size = 60
[groups.focal]
size = 40
ability = { mean = -0.5, sd = 1.2 }
[analyses.mantel]
method = "mantel"
anchors = []
subtest = []
true_anchors = false
purify = true
purify_alpha = 0.05
purify_passes = 10
match = "total"
sample = "all"
stratify_by = ""
missing = "exclude"
strata = "thin"
strata_count = 5
strata_min_cell = 1
[analyses.lr]
method = "logistic"
anchors = []
subtest = []
true_anchors = false
purify = false
purify_alpha = 0.05
purify_passes = 10
match = "total"
sample = "all"
stratify_by = ""
missing = "exclude"
hypothesis = "both"
test = "lrt"
[rules.either]
any = ["mantel", "lr"]
', 2);
INSERT INTO public.tallies VALUES (1, 1, 0.05, false, 2, 2, 4, 0, 0, 4, 8, 4);
INSERT INTO public.tallies VALUES (1, 1, 0.05, true, 2, 1, 4, 0, 0, 1, 8, 2);
INSERT INTO public.tallies VALUES (2, 1, 0.05, true, 2, 0, 4, 0, 0, 0, 8, 0);
INSERT INTO public.tallies VALUES (2, 1, 0.05, false, 2, 0, 4, 0, 0, 0, 8, 0);
INSERT INTO public.tallies VALUES (1, 2, 0.05, false, 2, 2, 4, 0, 0, 4, 8, 4);
INSERT INTO public.tallies VALUES (2, 3, 0.05, true, 2, 0, 4, 0, 0, 0, 8, 0);
INSERT INTO public.tallies VALUES (1, 3, 0.05, true, 2, 1, 4, 0, 0, 1, 8, 2);
INSERT INTO public.tallies VALUES (1, 2, 0.05, true, 2, 1, 4, 0, 0, 1, 8, 2);
INSERT INTO public.tallies VALUES (2, 2, 0.05, true, 2, 0, 4, 0, 0, 0, 8, 0);
INSERT INTO public.tallies VALUES (1, 3, 0.05, false, 2, 2, 4, 0, 0, 4, 8, 4);
INSERT INTO public.tallies VALUES (2, 2, 0.05, false, 2, 1, 4, 0, 0, 1, 8, 2);
INSERT INTO public.tallies VALUES (2, 3, 0.05, false, 2, 1, 4, 0, 0, 1, 8, 2);
INSERT INTO public.tests VALUES (1, 1, 2);
INSERT INTO public.tests VALUES (2, 1, 2);
INSERT INTO public.tests VALUES (3, 1, 2);
INSERT INTO public.thresholds VALUES (1, 4, 0, 1, -0.5);
INSERT INTO public.thresholds VALUES (1, 4, 0, 2, 0.5);
INSERT INTO public.thresholds VALUES (1, 4, 1, 1, 0.3);
INSERT INTO public.thresholds VALUES (1, 4, 1, 2, 1.3);
INSERT INTO public.thresholds VALUES (2, 4, 0, 1, -0.5);
INSERT INTO public.thresholds VALUES (2, 4, 0, 2, 0.5);
INSERT INTO public.thresholds VALUES (2, 4, 1, 1, 0.3);
INSERT INTO public.thresholds VALUES (2, 4, 1, 2, 1.3);
INSERT INTO public.thresholds VALUES (3, 4, 0, 1, -0.5);
INSERT INTO public.thresholds VALUES (3, 4, 0, 2, 0.5);
INSERT INTO public.thresholds VALUES (3, 4, 1, 1, 0.3);
INSERT INTO public.thresholds VALUES (3, 4, 1, 2, 1.3);
INSERT INTO public.work VALUES (5, 1, 1, 3, 3, '[1, 2]', 0);
INSERT INTO public.work VALUES (6, 1, 2, 3, 3, '[1, 2]', 0);
SELECT pg_catalog.setval('public.alphas_id_seq', 1, true);
SELECT pg_catalog.setval('public.amendments_id_seq', 2, true);
SELECT pg_catalog.setval('public.analyses_id_seq', 3, true);
SELECT pg_catalog.setval('public.cells_id_seq', 2, true);
SELECT pg_catalog.setval('public.conditions_id_seq', 2, true);
SELECT pg_catalog.setval('public.factors_id_seq', 1, true);
SELECT pg_catalog.setval('public.levels_id_seq', 2, true);
SELECT pg_catalog.setval('public.outcomes_id_seq', 8, true);
SELECT pg_catalog.setval('public.populations_id_seq', 1, false);
SELECT pg_catalog.setval('public.runs_id_seq', 1, true);
SELECT pg_catalog.setval('public.studies_id_seq', 1, true);
SELECT pg_catalog.setval('public.tests_id_seq', 3, true);
SELECT pg_catalog.setval('public.work_id_seq', 6, true);
ALTER TABLE ONLY public.difdb_version
    ADD CONSTRAINT difdb_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.alphas
    ADD CONSTRAINT pk_alphas PRIMARY KEY (id);
ALTER TABLE ONLY public.amendments
    ADD CONSTRAINT pk_amendments PRIMARY KEY (id);
ALTER TABLE ONLY public.analyses
    ADD CONSTRAINT pk_analyses PRIMARY KEY (id);
ALTER TABLE ONLY public.cell_levels
    ADD CONSTRAINT pk_cell_levels PRIMARY KEY (cell_id, level_id);
ALTER TABLE ONLY public.cells
    ADD CONSTRAINT pk_cells PRIMARY KEY (id);
ALTER TABLE ONLY public.condition_groups
    ADD CONSTRAINT pk_condition_groups PRIMARY KEY (condition_id, group_number);
ALTER TABLE ONLY public.conditions
    ADD CONSTRAINT pk_conditions PRIMARY KEY (id);
ALTER TABLE ONLY public.factors
    ADD CONSTRAINT pk_factors PRIMARY KEY (id);
ALTER TABLE ONLY public.focal_items
    ADD CONSTRAINT pk_focal_items PRIMARY KEY (test_id, "position", group_number);
ALTER TABLE ONLY public.item_tallies
    ADD CONSTRAINT pk_item_tallies PRIMARY KEY (condition_id, analysis_id, alpha, "position", is_dif);
ALTER TABLE ONLY public.items
    ADD CONSTRAINT pk_items PRIMARY KEY (test_id, "position");
ALTER TABLE ONLY public.levels
    ADD CONSTRAINT pk_levels PRIMARY KEY (id);
ALTER TABLE ONLY public.outcomes
    ADD CONSTRAINT pk_outcomes PRIMARY KEY (id);
ALTER TABLE ONLY public.populations
    ADD CONSTRAINT pk_populations PRIMARY KEY (id);
ALTER TABLE ONLY public.progress
    ADD CONSTRAINT pk_progress PRIMARY KEY (condition_id, analysis_id);
ALTER TABLE ONLY public.purifications
    ADD CONSTRAINT pk_purifications PRIMARY KEY (outcome_id, form);
ALTER TABLE ONLY public.replications
    ADD CONSTRAINT pk_replications PRIMARY KEY (condition_id, replication);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT pk_runs PRIMARY KEY (id);
ALTER TABLE ONLY public.statistics
    ADD CONSTRAINT pk_statistics PRIMARY KEY (outcome_id, "position");
ALTER TABLE ONLY public.statuses
    ADD CONSTRAINT pk_statuses PRIMARY KEY (code);
ALTER TABLE ONLY public.studies
    ADD CONSTRAINT pk_studies PRIMARY KEY (id);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT pk_tallies PRIMARY KEY (condition_id, analysis_id, alpha, is_dif);
ALTER TABLE ONLY public.tests
    ADD CONSTRAINT pk_tests PRIMARY KEY (id);
ALTER TABLE ONLY public.thresholds
    ADD CONSTRAINT pk_thresholds PRIMARY KEY (test_id, "position", group_number, step);
ALTER TABLE ONLY public.work
    ADD CONSTRAINT pk_work PRIMARY KEY (id);
ALTER TABLE ONLY public.alphas
    ADD CONSTRAINT uq_alphas_study_id_alpha UNIQUE (study_id, alpha);
ALTER TABLE ONLY public.analyses
    ADD CONSTRAINT uq_analyses_study_id_name UNIQUE (study_id, name);
ALTER TABLE ONLY public.conditions
    ADD CONSTRAINT uq_conditions_study_id_key UNIQUE (study_id, key);
ALTER TABLE ONLY public.factors
    ADD CONSTRAINT uq_factors_study_id_name UNIQUE (study_id, name);
ALTER TABLE ONLY public.outcomes
    ADD CONSTRAINT uq_outcomes_condition_id_analysis_id_replication UNIQUE (condition_id, analysis_id, replication);
ALTER TABLE ONLY public.studies
    ADD CONSTRAINT uq_studies_name UNIQUE (name);
CREATE INDEX ix_amendments_study_id ON public.amendments USING btree (study_id);
CREATE INDEX ix_cell_levels_level_id ON public.cell_levels USING btree (level_id);
CREATE INDEX ix_cells_condition_id ON public.cells USING btree (condition_id);
CREATE INDEX ix_cells_study_id ON public.cells USING btree (study_id);
CREATE INDEX ix_levels_factor_id ON public.levels USING btree (factor_id);
CREATE INDEX ix_populations_study_id ON public.populations USING btree (study_id);
CREATE INDEX ix_runs_study_id ON public.runs USING btree (study_id);
CREATE INDEX ix_tests_study_id ON public.tests USING btree (study_id);
CREATE INDEX ix_work_study_id_run_id_first_replication ON public.work USING btree (study_id, run_id, first_replication);
CREATE OR REPLACE VIEW public.item_rates AS
 SELECT s.name AS study,
    c.id AS condition_id,
    i.item,
    a.name AS analysis,
        CASE
            WHEN a.has_p_value THEN t.alpha
            ELSE NULL::double precision
        END AS alpha,
    t.is_dif,
    min(
        CASE
            WHEN (NOT t.is_dif) THEN 'none'::text
            WHEN (c.test_id > 0) THEN i.dif_type
            ELSE NULL::text
        END) AS dif_type,
    sum(t.flagged) AS flagged,
    sum(t.tests) AS tests,
    sum(t.undefined) AS undefined,
    ((sum(t.flagged))::double precision / (sum(t.tests))::double precision) AS rate,
    (sum(t.effect_sum) / (NULLIF(sum(t.effects), 0))::double precision) AS mean_effect,
    min(i.block) AS block,
        CASE
            WHEN (count(*) = 1) THEN min(i.form)
            ELSE NULL::integer
        END AS form,
    min(
        CASE
            WHEN (c.test_id > 0) THEN i.a
            ELSE NULL::double precision
        END) AS a,
    min(
        CASE
            WHEN (c.test_id > 0) THEN i.b
            ELSE NULL::double precision
        END) AS b,
    min(
        CASE
            WHEN (c.test_id > 0) THEN i.c
            ELSE NULL::double precision
        END) AS c,
    min(
        CASE
            WHEN (c.test_id > 0) THEN i.a_difference
            ELSE NULL::double precision
        END) AS a_difference,
    min(
        CASE
            WHEN (c.test_id > 0) THEN i.b_difference
            ELSE NULL::double precision
        END) AS b_difference,
    min(
        CASE
            WHEN (c.test_id > 0) THEN i.p_difference
            ELSE NULL::double precision
        END) AS p_difference,
    min(
        CASE
            WHEN (c.test_id > 0) THEN i.signed_area
            ELSE NULL::double precision
        END) AS signed_area,
    min(
        CASE
            WHEN (c.test_id > 0) THEN i.unsigned_area
            ELSE NULL::double precision
        END) AS unsigned_area,
    (a.retired OR (c.replications = 0) OR (a.has_p_value AND l.retired)) AS retired
   FROM (((((public.studies s
     JOIN public.conditions c ON (((c.study_id = s.id) AND (s.name IS NOT NULL))))
     JOIN public.item_tallies t ON ((t.condition_id = c.id)))
     JOIN public.analyses a ON ((a.id = t.analysis_id)))
     JOIN public.alphas l ON (((l.study_id = s.id) AND (l.alpha = t.alpha))))
     JOIN public.items i ON (((i."position" = t."position") AND (i.test_id = COALESCE(c.test_id, ( SELECT r.test_id
           FROM public.replications r
          WHERE (r.condition_id = c.id)
         LIMIT 1))))))
  WHERE (a.has_p_value OR (l.id = ( SELECT min(alphas.id) AS min
           FROM public.alphas
          WHERE (alphas.study_id = s.id))))
  GROUP BY s.name, c.id, a.id, a.name, l.id, t.alpha, i.item, t.is_dif;
ALTER TABLE ONLY public.alphas
    ADD CONSTRAINT fk_alphas_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.amendments
    ADD CONSTRAINT fk_amendments_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.analyses
    ADD CONSTRAINT fk_analyses_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.cell_levels
    ADD CONSTRAINT fk_cell_levels_cell_id FOREIGN KEY (cell_id) REFERENCES public.cells(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.cell_levels
    ADD CONSTRAINT fk_cell_levels_level_id FOREIGN KEY (level_id) REFERENCES public.levels(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.cells
    ADD CONSTRAINT fk_cells_condition_id FOREIGN KEY (condition_id) REFERENCES public.conditions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.cells
    ADD CONSTRAINT fk_cells_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.condition_groups
    ADD CONSTRAINT fk_condition_groups_condition_id FOREIGN KEY (condition_id) REFERENCES public.conditions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.conditions
    ADD CONSTRAINT fk_conditions_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.factors
    ADD CONSTRAINT fk_factors_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.levels
    ADD CONSTRAINT fk_levels_factor_id FOREIGN KEY (factor_id) REFERENCES public.factors(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.populations
    ADD CONSTRAINT fk_populations_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.progress
    ADD CONSTRAINT fk_progress_condition_id FOREIGN KEY (condition_id) REFERENCES public.conditions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT fk_runs_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT fk_tallies_condition_id FOREIGN KEY (condition_id) REFERENCES public.conditions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.work
    ADD CONSTRAINT fk_work_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
