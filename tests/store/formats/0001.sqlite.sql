BEGIN TRANSACTION;
CREATE TABLE alphas (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	alpha DOUBLE NOT NULL, 
	position INTEGER NOT NULL, 
	retired BOOLEAN NOT NULL, 
	CONSTRAINT fk_alphas_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE, 
	CONSTRAINT uq_alphas_study_id_alpha UNIQUE (study_id, alpha)
);
INSERT INTO "alphas" VALUES(1,1,0.05,0,0);
CREATE TABLE amendments (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	registered_at DATETIME NOT NULL, 
	user_name TEXT NOT NULL, 
	host TEXT NOT NULL, 
	changes TEXT NOT NULL, 
	document TEXT NOT NULL, 
	CONSTRAINT fk_amendments_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE
);
INSERT INTO "amendments" VALUES(1,1,'2027-01-02 14:18:32','user','host','registers the study','name = "kept"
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
INSERT INTO "amendments" VALUES(2,1,'2027-01-02 14:18:32','user','host','raises the replications of 2 conditions from 2 to 3','name = "kept"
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
CREATE TABLE analyses (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	method TEXT, 
	options TEXT NOT NULL, 
	method_version TEXT, 
	has_p_value BOOLEAN NOT NULL, 
	position INTEGER NOT NULL, 
	retired BOOLEAN NOT NULL, 
	CONSTRAINT fk_analyses_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE, 
	CONSTRAINT uq_analyses_study_id_name UNIQUE (study_id, name)
);
INSERT INTO "analyses" VALUES(1,1,'mantel','mantel','{"anchors": [], "subtest": [], "true_anchors": false, "purify": true, "purify_alpha": 0.05, "purify_passes": 10, "match": "total", "sample": "all", "stratify_by": "", "missing": "exclude", "strata": "thin", "strata_count": 5, "strata_min_cell": 1}','1',1,6,0);
INSERT INTO "analyses" VALUES(2,1,'lr','logistic','{"anchors": [], "subtest": [], "true_anchors": false, "purify": false, "purify_alpha": 0.05, "purify_passes": 10, "match": "total", "sample": "all", "stratify_by": "", "missing": "exclude", "hypothesis": "both", "test": "lrt"}','1',1,7,0);
INSERT INTO "analyses" VALUES(3,1,'either',NULL,'{"any": ["mantel", "lr"]}',NULL,1,8,0);
CREATE TABLE cell_levels (
	cell_id INTEGER NOT NULL, 
	level_id INTEGER NOT NULL, 
	CONSTRAINT pk_cell_levels PRIMARY KEY (cell_id, level_id), 
	CONSTRAINT fk_cell_levels_cell_id FOREIGN KEY(cell_id) REFERENCES cells (id) ON DELETE CASCADE, 
	CONSTRAINT fk_cell_levels_level_id FOREIGN KEY(level_id) REFERENCES levels (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "cell_levels" VALUES(1,1);
INSERT INTO "cell_levels" VALUES(2,2);
CREATE TABLE cells (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	condition_id INTEGER NOT NULL, 
	replications INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	retired BOOLEAN NOT NULL, 
	CONSTRAINT fk_cells_condition_id FOREIGN KEY(condition_id) REFERENCES conditions (id) ON DELETE CASCADE, 
	CONSTRAINT fk_cells_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE
);
INSERT INTO "cells" VALUES(1,1,1,3,4,0);
INSERT INTO "cells" VALUES(2,1,2,3,5,0);
CREATE TABLE condition_groups (
	condition_id INTEGER NOT NULL, 
	group_number SMALLINT NOT NULL, 
	name TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	ability_mean DOUBLE, 
	ability_sd DOUBLE, 
	CONSTRAINT pk_condition_groups PRIMARY KEY (condition_id, group_number), 
	CONSTRAINT fk_condition_groups_condition_id FOREIGN KEY(condition_id) REFERENCES conditions (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "condition_groups" VALUES(1,0,'reference',60,0.0,1.0);
INSERT INTO "condition_groups" VALUES(1,1,'focal',40,-0.5,1.2);
INSERT INTO "condition_groups" VALUES(2,0,'reference',60,0.0,1.0);
INSERT INTO "condition_groups" VALUES(2,1,'focal',40,-0.5,1.2);
CREATE TABLE conditions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	declared TEXT NOT NULL, 
	recipe TEXT NOT NULL, 
	generator_version INTEGER NOT NULL, 
	test_id INTEGER, 
	population_id INTEGER, 
	item_total INTEGER NOT NULL, 
	replications INTEGER NOT NULL, 
	group_count INTEGER NOT NULL, 
	reference_n INTEGER NOT NULL, 
	focal_n INTEGER NOT NULL, 
	total_n INTEGER NOT NULL, 
	ability_gap DOUBLE, 
	ability_sd_ratio DOUBLE, 
	item_count DOUBLE, 
	form_count INTEGER NOT NULL, 
	dif_item_share DOUBLE, 
	scale_d DOUBLE, 
	item_model TEXT NOT NULL, 
	CONSTRAINT fk_conditions_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE, 
	CONSTRAINT uq_conditions_study_id_key UNIQUE (study_id, "key")
);
INSERT INTO "conditions" VALUES(1,1,'d58afa2feadeb03d3eac09098cbc2a0a','{"test": {"scale": 1.7, "blocks": [{"name": "binary", "count": 3, "drawn": "study", "b": {"distribution": "normal", "mean": 0, "sd": 1}, "c": 0.2}, {"name": "graded", "count": 1, "a": 1.1, "b1": -0.5, "b2": 0.5, "model": "grm"}]}, "dif": [{"b": 0.8, "items": [1, 4]}], "groups": {"reference": {"size": 60}, "focal": {"size": 40, "ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}}}','{"groups": [{"ability": {"distribution": "normal", "mean": 0, "sd": 1}}, {"ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}]}',1,1,NULL,4,3,2,60,40,100,0.5,1.2,4.0,1,0.5,1.7,'mixed');
INSERT INTO "conditions" VALUES(2,1,'3c01a93ee59666618e10bf0aa9b1c229','{"test": {"scale": 1.7, "blocks": [{"name": "binary", "count": 3, "drawn": "replication", "b": {"distribution": "normal", "mean": 0, "sd": 1}, "c": 0.2}, {"name": "graded", "count": 1, "a": 1.1, "b1": -0.5, "b2": 0.5, "model": "grm"}]}, "dif": [{"b": 0.8, "items": [1, 4]}], "groups": {"reference": {"size": 60}, "focal": {"size": 40, "ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}}}','{"groups": [{"ability": {"distribution": "normal", "mean": 0, "sd": 1}}, {"ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}], "test": {"scale": 1.7, "blocks": [{"name": "binary", "count": 3, "drawn": "replication", "columns": {"model": 2, "b": {"distribution": "normal", "mean": 0, "sd": 1}, "c": 0.2}}, {"name": "graded", "count": 1, "columns": {"a": 1.1, "b1": -0.5, "b2": 0.5, "model": 3}}], "names": ["binary_1", "binary_2", "binary_3", "graded_1"], "labels": ["binary", "binary", "binary", "graded"], "forms": [[0, 1, 2, 3]], "steps": 2, "dif": [{"key": "dif[1]", "groups": [1], "items": [0, 3], "changes": {"b": 0.8}}], "groups": [{"name": "reference", "ability": {"distribution": "normal", "mean": 0, "sd": 1}}, {"name": "focal", "ability": {"distribution": "normal", "mean": -0.5, "sd": 1.2}}]}}',1,NULL,NULL,4,3,2,60,40,100,0.5,1.2,4.0,1,0.5,1.7,'mixed');
CREATE TABLE difdb_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT difdb_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "difdb_version" VALUES('0001');
CREATE TABLE factors (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	retired BOOLEAN NOT NULL, 
	CONSTRAINT fk_factors_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE, 
	CONSTRAINT uq_factors_study_id_name UNIQUE (study_id, name)
);
INSERT INTO "factors" VALUES(1,1,'drawn',1,0);
CREATE TABLE focal_items (
	test_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	group_number SMALLINT NOT NULL, 
	a DOUBLE, 
	b DOUBLE, 
	c DOUBLE, 
	nuisance_a DOUBLE, 
	a_difference DOUBLE, 
	b_difference DOUBLE, 
	p_difference DOUBLE, 
	signed_area DOUBLE, 
	unsigned_area DOUBLE, 
	dif_type TEXT NOT NULL, 
	CONSTRAINT pk_focal_items PRIMARY KEY (test_id, position, group_number)
)
 WITHOUT ROWID

;
INSERT INTO "focal_items" VALUES(1,1,1,1.0,-0.54382,0.2,0.0,0.0,0.8,0.154569188,0.64,0.64,'uniform');
INSERT INTO "focal_items" VALUES(1,4,1,1.1,0.8,NULL,0.0,0.0,0.8,0.337022659,1.6,1.6,'uniform');
INSERT INTO "focal_items" VALUES(2,1,1,1.0,1.004952,0.2,0.0,0.0,0.8,0.125296445,0.64,0.64,'uniform');
INSERT INTO "focal_items" VALUES(2,4,1,1.1,0.8,NULL,0.0,0.0,0.8,0.337022659,1.6,1.6,'uniform');
INSERT INTO "focal_items" VALUES(3,1,1,1.0,-0.602426,0.2,0.0,0.0,0.8,0.15281399,0.64,0.64,'uniform');
INSERT INTO "focal_items" VALUES(3,4,1,1.1,0.8,NULL,0.0,0.0,0.8,0.337022659,1.6,1.6,'uniform');
CREATE TABLE item_tallies (
	condition_id INTEGER NOT NULL, 
	analysis_id INTEGER NOT NULL, 
	alpha DOUBLE NOT NULL, 
	position INTEGER NOT NULL, 
	is_dif BOOLEAN NOT NULL, 
	flagged INTEGER NOT NULL, 
	tests INTEGER NOT NULL, 
	undefined INTEGER NOT NULL, 
	effects INTEGER NOT NULL, 
	effect_sum DOUBLE NOT NULL, 
	CONSTRAINT pk_item_tallies PRIMARY KEY (condition_id, analysis_id, alpha, position, is_dif)
)
 WITHOUT ROWID

;
INSERT INTO "item_tallies" VALUES(1,1,0.05,1,1,0,2,0,2,-0.04213390775839798);
INSERT INTO "item_tallies" VALUES(1,1,0.05,2,0,1,2,0,2,0.2107792207825696);
INSERT INTO "item_tallies" VALUES(1,1,0.05,3,0,1,2,0,2,0.3043414918356575);
INSERT INTO "item_tallies" VALUES(1,1,0.05,4,1,1,2,0,2,-0.2758439477183856);
INSERT INTO "item_tallies" VALUES(1,2,0.05,1,1,0,2,0,2,0.02764216576179024);
INSERT INTO "item_tallies" VALUES(1,2,0.05,2,0,1,2,0,2,0.08514625490352046);
INSERT INTO "item_tallies" VALUES(1,2,0.05,3,0,1,2,0,2,0.10191868033143692);
INSERT INTO "item_tallies" VALUES(1,2,0.05,4,1,1,2,0,2,0.07417263493698556);
INSERT INTO "item_tallies" VALUES(1,3,0.05,1,1,0,2,0,0,0.0);
INSERT INTO "item_tallies" VALUES(1,3,0.05,2,0,1,2,0,0,0.0);
INSERT INTO "item_tallies" VALUES(1,3,0.05,3,0,1,2,0,0,0.0);
INSERT INTO "item_tallies" VALUES(1,3,0.05,4,1,1,2,0,0,0.0);
INSERT INTO "item_tallies" VALUES(2,1,0.05,1,1,0,2,0,2,-0.10607403216999955);
INSERT INTO "item_tallies" VALUES(2,1,0.05,2,0,0,2,0,2,0.1335633484122809);
INSERT INTO "item_tallies" VALUES(2,1,0.05,3,0,0,2,0,2,0.15041352438856848);
INSERT INTO "item_tallies" VALUES(2,1,0.05,4,1,0,2,0,2,-0.17790284063084982);
INSERT INTO "item_tallies" VALUES(2,2,0.05,1,1,0,2,0,2,0.012797171366401017);
INSERT INTO "item_tallies" VALUES(2,2,0.05,2,0,0,2,0,2,0.04782710086146835);
INSERT INTO "item_tallies" VALUES(2,2,0.05,3,0,1,2,0,2,0.08020864007994533);
INSERT INTO "item_tallies" VALUES(2,2,0.05,4,1,0,2,0,2,0.024793455115286633);
INSERT INTO "item_tallies" VALUES(2,3,0.05,1,1,0,2,0,0,0.0);
INSERT INTO "item_tallies" VALUES(2,3,0.05,2,0,0,2,0,0,0.0);
INSERT INTO "item_tallies" VALUES(2,3,0.05,3,0,1,2,0,0,0.0);
INSERT INTO "item_tallies" VALUES(2,3,0.05,4,1,0,2,0,0,0.0);
CREATE TABLE items (
	test_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	form INTEGER NOT NULL, 
	a DOUBLE, 
	b DOUBLE, 
	c DOUBLE, 
	nuisance_a DOUBLE, 
	a_difference DOUBLE, 
	b_difference DOUBLE, 
	p_difference DOUBLE, 
	signed_area DOUBLE, 
	unsigned_area DOUBLE, 
	dif_type TEXT NOT NULL, 
	item TEXT NOT NULL, 
	block TEXT NOT NULL, 
	model TEXT NOT NULL, 
	source TEXT, 
	CONSTRAINT pk_items PRIMARY KEY (test_id, position)
)
 WITHOUT ROWID

;
INSERT INTO "items" VALUES(1,1,1,1.0,-1.34382,0.2,0.0,0.0,0.8,0.154569188,0.64,0.64,'uniform','binary_1','binary','3pl',NULL);
INSERT INTO "items" VALUES(1,2,1,1.0,1.61647,0.2,0.0,0.0,0.0,0.0,0.0,0.0,'none','binary_2','binary','3pl',NULL);
INSERT INTO "items" VALUES(1,3,1,1.0,0.156326,0.2,0.0,0.0,0.0,0.0,0.0,0.0,'none','binary_3','binary','3pl',NULL);
INSERT INTO "items" VALUES(1,4,1,1.1,0.0,NULL,0.0,0.0,0.8,0.337022659,1.6,1.6,'uniform','graded_1','graded','grm',NULL);
INSERT INTO "items" VALUES(2,1,1,1.0,0.204952,0.2,0.0,0.0,0.8,0.125296445,0.64,0.64,'uniform','binary_1','binary','3pl',NULL);
INSERT INTO "items" VALUES(2,2,1,1.0,-0.612611,0.2,0.0,0.0,0.0,0.0,0.0,0.0,'none','binary_2','binary','3pl',NULL);
INSERT INTO "items" VALUES(2,3,1,1.0,0.553647,0.2,0.0,0.0,0.0,0.0,0.0,0.0,'none','binary_3','binary','3pl',NULL);
INSERT INTO "items" VALUES(2,4,1,1.1,0.0,NULL,0.0,0.0,0.8,0.337022659,1.6,1.6,'uniform','graded_1','graded','grm',NULL);
INSERT INTO "items" VALUES(3,1,1,1.0,-1.402426,0.2,0.0,0.0,0.8,0.15281399,0.64,0.64,'uniform','binary_1','binary','3pl',NULL);
INSERT INTO "items" VALUES(3,2,1,1.0,1.208979,0.2,0.0,0.0,0.0,0.0,0.0,0.0,'none','binary_2','binary','3pl',NULL);
INSERT INTO "items" VALUES(3,3,1,1.0,-0.198967,0.2,0.0,0.0,0.0,0.0,0.0,0.0,'none','binary_3','binary','3pl',NULL);
INSERT INTO "items" VALUES(3,4,1,1.1,0.0,NULL,0.0,0.0,0.8,0.337022659,1.6,1.6,'uniform','graded_1','graded','grm',NULL);
CREATE TABLE levels (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	factor_id INTEGER NOT NULL, 
	label TEXT NOT NULL, 
	value DOUBLE, 
	definition TEXT, 
	position INTEGER NOT NULL, 
	retired BOOLEAN NOT NULL, 
	CONSTRAINT fk_levels_factor_id FOREIGN KEY(factor_id) REFERENCES factors (id) ON DELETE CASCADE
);
INSERT INTO "levels" VALUES(1,1,'study',NULL,'"study"',2,0);
INSERT INTO "levels" VALUES(2,1,'replication',NULL,'"replication"',3,0);
CREATE TABLE outcomes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	condition_id INTEGER NOT NULL, 
	analysis_id INTEGER NOT NULL, 
	replication INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	error TEXT, 
	CONSTRAINT uq_outcomes_condition_id_analysis_id_replication UNIQUE (condition_id, analysis_id, replication)
);
INSERT INTO "outcomes" VALUES(1,1,1,1,1,NULL);
INSERT INTO "outcomes" VALUES(2,1,2,1,1,NULL);
INSERT INTO "outcomes" VALUES(3,2,1,1,1,NULL);
INSERT INTO "outcomes" VALUES(4,2,2,1,1,NULL);
INSERT INTO "outcomes" VALUES(5,1,1,2,1,NULL);
INSERT INTO "outcomes" VALUES(6,2,1,2,1,NULL);
INSERT INTO "outcomes" VALUES(7,1,2,2,1,NULL);
INSERT INTO "outcomes" VALUES(8,2,2,2,1,NULL);
CREATE TABLE populations (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	item_names TEXT NOT NULL, 
	group_names TEXT NOT NULL, 
	responses BLOB NOT NULL, 
	person_groups BLOB NOT NULL, 
	CONSTRAINT fk_populations_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE
);
CREATE TABLE progress (
	condition_id INTEGER NOT NULL, 
	analysis_id INTEGER NOT NULL, 
	done INTEGER NOT NULL, 
	failed INTEGER NOT NULL, 
	replication_sum BIGINT NOT NULL, 
	CONSTRAINT pk_progress PRIMARY KEY (condition_id, analysis_id), 
	CONSTRAINT fk_progress_condition_id FOREIGN KEY(condition_id) REFERENCES conditions (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "progress" VALUES(1,1,2,0,3);
INSERT INTO "progress" VALUES(1,2,2,0,3);
INSERT INTO "progress" VALUES(2,1,2,0,3);
INSERT INTO "progress" VALUES(2,2,2,0,3);
CREATE TABLE purifications (
	outcome_id INTEGER NOT NULL, 
	form INTEGER NOT NULL, 
	passes INTEGER NOT NULL, 
	stop_reason TEXT NOT NULL, 
	CONSTRAINT pk_purifications PRIMARY KEY (outcome_id, form)
)
 WITHOUT ROWID

;
INSERT INTO "purifications" VALUES(1,1,0,'none_flagged');
INSERT INTO "purifications" VALUES(3,1,0,'none_flagged');
INSERT INTO "purifications" VALUES(5,1,10,'cycle');
INSERT INTO "purifications" VALUES(6,1,0,'none_flagged');
CREATE TABLE replications (
	condition_id INTEGER NOT NULL, 
	replication INTEGER NOT NULL, 
	test_id INTEGER NOT NULL, 
	checksum BIGINT NOT NULL, 
	CONSTRAINT pk_replications PRIMARY KEY (condition_id, replication)
)
 WITHOUT ROWID

;
INSERT INTO "replications" VALUES(1,1,1,-1706027180358350887);
INSERT INTO "replications" VALUES(1,2,1,2244783137171208602);
INSERT INTO "replications" VALUES(2,1,2,-612709802685136500);
INSERT INTO "replications" VALUES(2,2,3,-2900896517400678197);
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	token TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	host TEXT NOT NULL, 
	pid BIGINT NOT NULL, 
	workers INTEGER NOT NULL, 
	versions TEXT NOT NULL, 
	started_at DATETIME NOT NULL, 
	heartbeat_at DATETIME NOT NULL, 
	ending TEXT, 
	CONSTRAINT fk_runs_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE
);
INSERT INTO "runs" VALUES(1,1,'4a438d726e689d3df0bf8960f8ccde36','user','host',29510,1,'{"difdb": "0.1.0", "numpy": "2.4.6", "numba": "0.68.1", "scipy": "1.17.1", "python": "3.11.7"}','2027-01-02 14:18:32.000000','2027-01-02 14:18:32','finished');
CREATE TABLE statistics (
	outcome_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	status SMALLINT NOT NULL, 
	effect_class SMALLINT, 
	statistic DOUBLE, 
	df DOUBLE, 
	p_value DOUBLE, 
	effect DOUBLE, 
	effect_se DOUBLE, 
	decision SMALLINT, 
	CONSTRAINT pk_statistics PRIMARY KEY (outcome_id, position)
)
 WITHOUT ROWID

;
INSERT INTO "statistics" VALUES(1,1,0,0,0.0023921723803014524,1.0,0.9609911476211548,0.007007575757575757,0.06350379643646516,NULL);
INSERT INTO "statistics" VALUES(1,2,0,0,0.0956021371918374,1.0,0.757172472414675,0.013636363636363637,0.059864473585368005,NULL);
INSERT INTO "statistics" VALUES(1,3,0,0,0.3586411017949109,1.0,0.5492619030014916,0.030303030303030297,0.06810508984570887,NULL);
INSERT INTO "statistics" VALUES(1,4,0,0,0.6367845545656777,1.0,0.4248775606101954,-0.0509469696969697,0.07114104786833879,NULL);
INSERT INTO "statistics" VALUES(2,1,0,0,0.003228563340542223,2.0,0.9983870205815564,3.305792150822918e-05,NULL,NULL);
INSERT INTO "statistics" VALUES(2,2,0,0,0.06430925454679937,2.0,0.9683568361248437,0.0006764419551080976,NULL,NULL);
INSERT INTO "statistics" VALUES(2,3,0,0,2.1039105747716462,2.0,0.3492541887407592,0.015317345484834552,NULL,NULL);
INSERT INTO "statistics" VALUES(2,4,0,0,1.4664252373647315,2.0,0.48036328447623,0.004669978395348798,NULL,NULL);
INSERT INTO "statistics" VALUES(3,1,0,0,0.04362377609417956,1.0,0.8345551452339623,-0.0068910256410256426,0.09714738529093034,NULL);
INSERT INTO "statistics" VALUES(3,2,0,0,0.07547664286182271,1.0,0.7835235831894036,0.02451923076923077,0.1022715895152609,NULL);
INSERT INTO "statistics" VALUES(3,3,0,0,2.9692489164426403,1.0,0.08486124584085211,0.09807692307692309,0.09160316648397102,NULL);
INSERT INTO "statistics" VALUES(3,4,0,0,3.83163402200161,1.0,0.05029387915389927,-0.11570512820512821,0.07255239990931198,NULL);
INSERT INTO "statistics" VALUES(4,1,0,0,0.03871656991574923,2.0,0.9808278834048876,0.0003205227233463342,NULL,NULL);
INSERT INTO "statistics" VALUES(4,2,0,0,1.4004186686917848,2.0,0.496481362311301,0.012185451609290224,NULL,NULL);
INSERT INTO "statistics" VALUES(4,3,0,1,6.795820715185698,2.0,0.03344308107523044,0.06577071881044867,NULL,NULL);
INSERT INTO "statistics" VALUES(4,4,0,0,5.8282487328935275,2.0,0.05425151468737316,0.020871890739177636,NULL,NULL);
INSERT INTO "statistics" VALUES(5,1,0,0,0.3678510845464797,1.0,0.5441779474888289,-0.04914148351648352,0.06304433291016658,NULL);
INSERT INTO "statistics" VALUES(5,2,0,2,6.843543937158329,1.0,0.008896217837262832,0.19714285714285715,0.07434797331584612,NULL);
INSERT INTO "statistics" VALUES(5,3,0,2,16.69715451041789,1.0,4.3846715426434335e-05,0.27403846153846156,0.06709227695028412,NULL);
INSERT INTO "statistics" VALUES(5,4,0,2,11.186663333870044,1.0,0.0008238736667858982,-0.224896978021978,0.06930780207575067,NULL);
INSERT INTO "statistics" VALUES(6,1,0,0,1.6447335065888111,1.0,0.19967724741259635,-0.09918300653594771,0.07394501283891482,NULL);
INSERT INTO "statistics" VALUES(6,2,0,0,1.4826660732668626,1.0,0.2233578558552784,0.10904411764705883,0.07683174397628063,NULL);
INSERT INTO "statistics" VALUES(6,3,0,0,0.4722000853928155,1.0,0.4919767638214322,0.05233660130718955,0.08216058410641797,NULL);
INSERT INTO "statistics" VALUES(6,4,0,0,0.6622195207383539,1.0,0.41577746088959283,-0.06219771241830065,0.07659072670917665,NULL);
INSERT INTO "statistics" VALUES(7,1,0,0,2.61101734357419,2.0,0.2710346323041776,0.027609107847181475,NULL,NULL);
INSERT INTO "statistics" VALUES(7,2,0,2,7.584105655498718,2.0,0.022549264550149557,0.08446981295484038,NULL,NULL);
INSERT INTO "statistics" VALUES(7,3,0,2,13.527301294670124,2.0,0.0011550049522732991,0.08660133484445627,NULL,NULL);
INSERT INTO "statistics" VALUES(7,4,0,1,17.780294253275855,2.0,0.00013773939135718183,0.06950265653058749,NULL,NULL);
INSERT INTO "statistics" VALUES(8,1,0,0,1.6321092727179547,2.0,0.44217274991082056,0.012476648643912394,NULL,NULL);
INSERT INTO "statistics" VALUES(8,2,0,0,3.0622613647657033,2.0,0.21629097261377733,0.035641649250579464,NULL,NULL);
INSERT INTO "statistics" VALUES(8,3,0,0,1.6420596855367933,2.0,0.43997831262712805,0.014437921276597992,NULL,NULL);
INSERT INTO "statistics" VALUES(8,4,0,0,1.1750867114063936,2.0,0.5556907437783367,0.003921564371900047,NULL,NULL);
CREATE TABLE statuses (
	code SMALLINT NOT NULL, 
	name TEXT NOT NULL, 
	CONSTRAINT pk_statuses PRIMARY KEY (code)
)
 WITHOUT ROWID

;
INSERT INTO "statuses" VALUES(0,'ok');
INSERT INTO "statuses" VALUES(1,'not_tested');
INSERT INTO "statuses" VALUES(2,'constant_item');
INSERT INTO "statuses" VALUES(3,'empty_group');
INSERT INTO "statuses" VALUES(4,'no_usable_strata');
INSERT INTO "statuses" VALUES(5,'infinite_effect');
INSERT INTO "statuses" VALUES(6,'separation');
INSERT INTO "statuses" VALUES(7,'not_converged');
INSERT INTO "statuses" VALUES(8,'not_identified');
INSERT INTO "statuses" VALUES(9,'no_anchors');
INSERT INTO "statuses" VALUES(10,'too_many_missing');
INSERT INTO "statuses" VALUES(11,'unreliable_score');
INSERT INTO "statuses" VALUES(12,'undefined');
CREATE TABLE studies (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT, 
	description TEXT NOT NULL, 
	seed BIGINT NOT NULL, 
	document TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	CONSTRAINT uq_studies_name UNIQUE (name)
);
INSERT INTO "studies" VALUES(1,'kept','A study that every later release must open whole.',11,'name = "kept"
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
',2);
CREATE TABLE tallies (
	condition_id INTEGER NOT NULL, 
	analysis_id INTEGER NOT NULL, 
	alpha DOUBLE NOT NULL, 
	is_dif BOOLEAN NOT NULL, 
	replications BIGINT NOT NULL, 
	flagged BIGINT NOT NULL, 
	tests BIGINT NOT NULL, 
	undefined BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	flagged_squares BIGINT NOT NULL, 
	tests_squares BIGINT NOT NULL, 
	products BIGINT NOT NULL, 
	CONSTRAINT pk_tallies PRIMARY KEY (condition_id, analysis_id, alpha, is_dif), 
	CONSTRAINT fk_tallies_condition_id FOREIGN KEY(condition_id) REFERENCES conditions (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "tallies" VALUES(1,1,0.05,0,2,2,4,0,0,4,8,4);
INSERT INTO "tallies" VALUES(1,1,0.05,1,2,1,4,0,0,1,8,2);
INSERT INTO "tallies" VALUES(1,2,0.05,0,2,2,4,0,0,4,8,4);
INSERT INTO "tallies" VALUES(1,2,0.05,1,2,1,4,0,0,1,8,2);
INSERT INTO "tallies" VALUES(1,3,0.05,0,2,2,4,0,0,4,8,4);
INSERT INTO "tallies" VALUES(1,3,0.05,1,2,1,4,0,0,1,8,2);
INSERT INTO "tallies" VALUES(2,1,0.05,0,2,0,4,0,0,0,8,0);
INSERT INTO "tallies" VALUES(2,1,0.05,1,2,0,4,0,0,0,8,0);
INSERT INTO "tallies" VALUES(2,2,0.05,0,2,1,4,0,0,1,8,2);
INSERT INTO "tallies" VALUES(2,2,0.05,1,2,0,4,0,0,0,8,0);
INSERT INTO "tallies" VALUES(2,3,0.05,0,2,1,4,0,0,1,8,2);
INSERT INTO "tallies" VALUES(2,3,0.05,1,2,0,4,0,0,0,8,0);
CREATE TABLE tests (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	group_count SMALLINT NOT NULL
);
INSERT INTO "tests" VALUES(1,1,2);
INSERT INTO "tests" VALUES(2,1,2);
INSERT INTO "tests" VALUES(3,1,2);
CREATE TABLE thresholds (
	test_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	group_number SMALLINT NOT NULL, 
	step SMALLINT NOT NULL, 
	value DOUBLE NOT NULL, 
	CONSTRAINT pk_thresholds PRIMARY KEY (test_id, position, group_number, step)
)
 WITHOUT ROWID

;
INSERT INTO "thresholds" VALUES(1,4,0,1,-0.5);
INSERT INTO "thresholds" VALUES(1,4,0,2,0.5);
INSERT INTO "thresholds" VALUES(1,4,1,1,0.3);
INSERT INTO "thresholds" VALUES(1,4,1,2,1.3);
INSERT INTO "thresholds" VALUES(2,4,0,1,-0.5);
INSERT INTO "thresholds" VALUES(2,4,0,2,0.5);
INSERT INTO "thresholds" VALUES(2,4,1,1,0.3);
INSERT INTO "thresholds" VALUES(2,4,1,2,1.3);
INSERT INTO "thresholds" VALUES(3,4,0,1,-0.5);
INSERT INTO "thresholds" VALUES(3,4,0,2,0.5);
INSERT INTO "thresholds" VALUES(3,4,1,1,0.3);
INSERT INTO "thresholds" VALUES(3,4,1,2,1.3);
CREATE TABLE work (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	study_id INTEGER NOT NULL, 
	condition_id INTEGER NOT NULL, 
	first_replication INTEGER NOT NULL, 
	last_replication INTEGER NOT NULL, 
	analysis_ids TEXT NOT NULL, 
	run_id INTEGER NOT NULL, 
	CONSTRAINT fk_work_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE
);
INSERT INTO "work" VALUES(5,1,1,3,3,'[1, 2]',0);
INSERT INTO "work" VALUES(6,1,2,3,3,'[1, 2]',0);
CREATE INDEX ix_tests_study_id ON tests (study_id);
CREATE INDEX ix_amendments_study_id ON amendments (study_id);
CREATE INDEX ix_populations_study_id ON populations (study_id);
CREATE INDEX ix_runs_study_id ON runs (study_id);
CREATE INDEX ix_work_study_id_run_id_first_replication ON work (study_id, run_id, first_replication);
CREATE INDEX ix_cells_condition_id ON cells (condition_id);
CREATE INDEX ix_cells_study_id ON cells (study_id);
CREATE INDEX ix_levels_factor_id ON levels (factor_id);
CREATE INDEX ix_cell_levels_level_id ON cell_levels (level_id);
CREATE VIEW results AS 
        SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, i.item,
            i.dif_type <> 'none' AS is_dif, i.dif_type,
            t.statistic, t.df, t.p_value, t.effect, t.effect_se, u.name AS status,
            CASE t.effect_class WHEN 0 THEN 'A' WHEN 1 THEN 'B' WHEN 2 THEN 'C' END AS effect_class,
            t.decision = 1 AS decision, i.block, i.form, i.a, i.b, i.c, i.a_difference,
            i.b_difference, i.p_difference, i.signed_area, i.unsigned_area, i.position,
            a.method, a.method_version, o.run_id, (a.retired OR c.replications = 0) AS retired
        FROM 
    studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    JOIN analyses a ON a.study_id = s.id
    JOIN outcomes o ON o.condition_id = c.id AND o.analysis_id = a.id
        JOIN replications r ON r.condition_id = o.condition_id AND r.replication = o.replication
        JOIN statistics t ON t.outcome_id = o.id
        JOIN items i ON i.test_id = r.test_id AND i.position = t.position
        LEFT JOIN statuses u ON u.code = t.status;
CREATE VIEW item_rates AS 
        SELECT s.name AS study, c.id AS condition_id, i.item, a.name AS analysis,
            CASE WHEN a.has_p_value THEN t.alpha END AS alpha, t.is_dif,
            MIN(CASE WHEN NOT t.is_dif THEN 'none' WHEN c.test_id > 0 THEN i.dif_type END)
                AS dif_type,
            SUM(t.flagged) AS flagged, SUM(t.tests) AS tests, SUM(t.undefined) AS undefined,
            CAST(SUM(t.flagged) AS DOUBLE PRECISION) / SUM(t.tests) AS rate,
            SUM(t.effect_sum) / NULLIF(SUM(t.effects), 0) AS mean_effect,
            MIN(i.block) AS block, CASE WHEN COUNT(*) = 1 THEN MIN(i.form) END AS form,
            MIN(CASE WHEN c.test_id > 0 THEN i.a END) AS a, MIN(CASE WHEN c.test_id > 0 THEN i.b END) AS b, MIN(CASE WHEN c.test_id > 0 THEN i.c END) AS c, MIN(CASE WHEN c.test_id > 0 THEN i.a_difference END) AS a_difference, MIN(CASE WHEN c.test_id > 0 THEN i.b_difference END) AS b_difference, MIN(CASE WHEN c.test_id > 0 THEN i.p_difference END) AS p_difference, MIN(CASE WHEN c.test_id > 0 THEN i.signed_area END) AS signed_area, MIN(CASE WHEN c.test_id > 0 THEN i.unsigned_area END) AS unsigned_area,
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
        GROUP BY s.name, c.id, a.id, a.name, l.id, t.alpha, i.item, t.is_dif;
CREATE VIEW condition_levels AS 
        SELECT s.name AS study, e.id AS cell_id, e.condition_id, f.name AS factor, v.label,
            v.value, e.retired
        FROM studies s
        JOIN cells e ON e.study_id = s.id AND s.name IS NOT NULL
        JOIN conditions c ON c.id = e.condition_id AND (NOT e.retired OR c.replications = 0)
        JOIN cell_levels x ON x.cell_id = e.id
        JOIN levels v ON v.id = x.level_id
        JOIN factors f ON f.id = v.factor_id;
CREATE VIEW condition_facts AS 
        SELECT s.name AS study, c.id AS condition_id, c.group_count, c.reference_n, c.focal_n,
            c.total_n, c.ability_gap, c.ability_sd_ratio, c.item_count, c.form_count,
            c.dif_item_share, c.scale_d, c.item_model, c.replications,
            c.replications = 0 AS retired
        FROM studies s JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL;
CREATE VIEW item_parameters AS 
        SELECT s.name AS study, c.id AS condition_id, r.replication, i.position, i.item, i.block,
            i.form, i.model, i.source, g.group_number, g.name AS group_name,
            COALESCE(f.a, i.a) AS a, COALESCE(f.b, i.b) AS b, COALESCE(f.c, i.c) AS c,
            COALESCE(f.nuisance_a, i.nuisance_a) AS nuisance_a,
            COALESCE(f.dif_type, 'none') AS dif_type, CASE WHEN f.test_id IS NULL THEN 0 ELSE f.a_difference END AS a_difference, CASE WHEN f.test_id IS NULL THEN 0 ELSE f.b_difference END AS b_difference, CASE WHEN f.test_id IS NULL THEN 0 ELSE f.p_difference END AS p_difference, CASE WHEN f.test_id IS NULL THEN 0 ELSE f.signed_area END AS signed_area, CASE WHEN f.test_id IS NULL THEN 0 ELSE f.unsigned_area END AS unsigned_area
        FROM 
    studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    LEFT JOIN replications r ON r.condition_id = c.id AND c.test_id IS NULL
    JOIN items i ON i.test_id = COALESCE(c.test_id, r.test_id)
    JOIN condition_groups g ON g.condition_id = c.id
    LEFT JOIN focal_items f
        ON f.test_id = i.test_id AND f.position = i.position AND f.group_number = g.group_number;
CREATE VIEW item_thresholds AS 
        SELECT s.name AS study, c.id AS condition_id, r.replication, i.position, i.item,
            g.group_number, g.name AS group_name, h.step, h.value
        FROM 
    studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    LEFT JOIN replications r ON r.condition_id = c.id AND c.test_id IS NULL
    JOIN items i ON i.test_id = COALESCE(c.test_id, r.test_id)
    JOIN condition_groups g ON g.condition_id = c.id
    LEFT JOIN focal_items f
        ON f.test_id = i.test_id AND f.position = i.position AND f.group_number = g.group_number
        JOIN thresholds h ON h.test_id = i.test_id AND h.position = i.position
            AND h.group_number = COALESCE(f.group_number, 0);
CREATE VIEW failures AS 
        SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, o.error,
            o.run_id
        FROM 
    studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    JOIN analyses a ON a.study_id = s.id
    JOIN outcomes o ON o.condition_id = c.id AND o.analysis_id = a.id WHERE o.error IS NOT NULL;
CREATE VIEW purification_stops AS 
        SELECT s.name AS study, c.id AS condition_id, o.replication, a.name AS analysis, p.form,
            p.passes, p.stop_reason
        FROM 
    studies s
    JOIN conditions c ON c.study_id = s.id AND s.name IS NOT NULL
    JOIN analyses a ON a.study_id = s.id
    JOIN outcomes o ON o.condition_id = c.id AND o.analysis_id = a.id JOIN purifications p ON p.outcome_id = o.id;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('studies',1);
INSERT INTO "sqlite_sequence" VALUES('tests',3);
INSERT INTO "sqlite_sequence" VALUES('conditions',2);
INSERT INTO "sqlite_sequence" VALUES('alphas',1);
INSERT INTO "sqlite_sequence" VALUES('factors',1);
INSERT INTO "sqlite_sequence" VALUES('levels',2);
INSERT INTO "sqlite_sequence" VALUES('analyses',3);
INSERT INTO "sqlite_sequence" VALUES('cells',2);
INSERT INTO "sqlite_sequence" VALUES('work',6);
INSERT INTO "sqlite_sequence" VALUES('amendments',2);
INSERT INTO "sqlite_sequence" VALUES('runs',1);
INSERT INTO "sqlite_sequence" VALUES('outcomes',8);
COMMIT;
