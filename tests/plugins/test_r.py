"""Methods and generators in R."""

from pathlib import Path

import numpy as np
import pytest

import difdb
from difdb.plugins import r_format
from tests.plugins.designs import ITEMS, column, complete, design, rows, write
from tests.processes import posix_only
from tests.r import rscript

MANTEL_HAENSZEL = """
difdb_method("from_r", version = "1", function(responses, groups, correct = TRUE) {
  score <- rowSums(responses)
  usable <- ave(score, score, FUN = length) > 1
  tests <- apply(responses[usable, ], 2, function(answers) {
    counts <- table(groups[usable], factor(answers, 1:0), score[usable])
    mantelhaen.test(counts, correct = correct)
  })
  part <- function(name) sapply(tests, function(test) test[[name]])
  effect <- log(part("estimate"))
  list(statistic = part("statistic"), p_value = part("p.value"), df = 1, effect = effect)
})
"""


@pytest.mark.parametrize("correct", [True, False])
def test_a_method_around_mantelhaen_test_equals_the_built_in_one(correct):
    rscript()
    analyses = [{"method": name, "correct": correct} for name in ("mh", "from_r")]
    complete(design(*analyses, sizes=300), methods_from=write("mh.R", MANTEL_HAENSZEL))
    ours, theirs = (
        np.array(
            rows(f"""SELECT statistic, df, p_value, effect FROM results WHERE analysis = '{name}'
                ORDER BY replication, position""")
        )
        for name in ("mh", "from_r")
    )
    assert theirs.shape == (8 * ITEMS, 4)
    np.testing.assert_allclose(ours[:, :3], theirs[:, :3], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(ours[:, 3], -2.35 * theirs[:, 3], rtol=1e-9, atol=1e-12)


def test_values_reach_r_and_come_back_in_their_places():
    rscript()
    code = """
c <- paste <- list <- base::list  # masks nothing that the worker needs
difdb_generator("fixed", version = "1", function(n, names) {
  stopifnot(is.double(n), identical(names$first, "größe"))
  responses <- cbind(a = rep(0:1, 3), b = base::c(NA, 2, 1, 0, 0, 0), z = rbinom(6, 50, 0.5))
  list(
    responses = responses, groups = rep(0:2, each = 2), is_dif = rbind(1:3 == 1, 1:3 == 3),
    covariates = data.frame(town = factor(rep(base::c("y", "x"), 3)), rank = ordered(6:1)),
    truth = base::c(missed = 1)
  )
})
difdb_method(
  "echo", version = "1", ordered = TRUE, many_groups = TRUE,
  estimates = list(missed = "test", means = "item_group"),
  function(responses, groups, covariates, item_names, cuts = 1:2, side = NULL,
           last = ncol(responses)) {
    stopifnot(is.integer(responses), identical(groups, rep(0:2, each = 2)))
    stopifnot(is.null(side), last == 3)
    stopifnot(cuts == 5, item_names[3] == "z", covariates$town == 1:0, covariates$rank == 5:0)
    list(missed = which(is.na(responses)), means = rowsum(responses, groups), missed_se = NA)
  }
)
"""
    generator = {"function": "fixed", "n": 6, "names": {"first": "größe"}}
    given = design({"method": "echo", "cuts": 5}, generator=generator, replications=1)
    assert complete(given, methods_from=write("echo.R", code)).failed == 0
    assert rows("SELECT value, se, truth FROM estimates WHERE name = 'missed'") == [(7, None, 1)]
    query = "SELECT group_name, value FROM estimates WHERE item = 'b' AND value >= 0 ORDER BY 1"
    assert rows(query) == [("focal1", 1), ("focal2", 0)]
    assert rows("SELECT position, group_number FROM focal_items ORDER BY 1") == [(1, 1), (3, 2)]


def test_r_reads_what_is_written_and_the_reverse(tmp_path):
    value = {"m": np.arange(6.0).reshape(2, 3), "gap": np.nan, "yes": [True, False], "é": "ü"}
    Path("sent").write_bytes(r_format.dumps(value))
    rscript("""
        sent <- unserialize(readBin("sent", "raw", 1e4))
        stopifnot(sent$m[1, 2] == 1, identical(sent$gap, NA_real_))
        stopifnot(identical(sent$yes, c(TRUE, FALSE)))
        sent$inner <- list(m = matrix(c(1L, NA, 3L, 4L), 2), none = NULL)
        writeBin(serialize(sent, NULL, xdr = FALSE, version = 2), "back")""")
    back = r_format.loads(Path("back").read_bytes())
    inner = {"m": [[1, 3], [np.nan, 4]], "none": None}
    np.testing.assert_equal(back, value | {"gap": [np.nan], "é": ["ü"], "inner": inner})


@posix_only
@pytest.mark.slow
def test_errors_warnings_exits_and_timeouts_are_recorded_with_versions():
    rscript()
    code = """
difdb_method("moody", version = "1", function(responses, groups) {
  draw <- runif(1)
  fate <- match(round(draw, 9), if (file.exists("fates")) round(scan("fates", quiet = TRUE), 9), 0)
  cat("printing does no harm\\n")
  if (fate == 1) solve(matrix(0, 2, 2))
  if (fate == 2) quit()
  if (fate == 3) repeat {}
  if (fate == 4) for (time in 1:3) warning("the fit is shaky")
  if (fate == 6 && !file.exists("ended")) { file.create("ended"); tools::pskill(Sys.getpid(), 15) }
  loadNamespace("lattice")
  list(p_value = rep(draw, ncol(responses)))
})
"""
    query = "SELECT DISTINCT replication, p_value FROM results ORDER BY 1"
    complete(design("moody"), db="sound.sqlite", methods_from=write("moody.R", code), workers=2)
    draws = dict(rows(query, "sound.sqlite"))
    assert len(set(draws.values())) == 8
    write("fates", " ".join(repr(draws[number]) for number in range(2, 8)))
    complete(design("moody"), call_limit=1)
    assert dict(rows(query)) == {number: draws[number] for number in (1, 5, 6, 7, 8)}
    singular, quit, slow = column("SELECT error FROM failures ORDER BY replication")
    assert singular.startswith("Error in solve.default(matrix(0, 2, 2)): Lapack routine")
    assert "exited with status 0" in quit and "time limit of 1 s" in slow
    assert rows("SELECT replication, warnings, first_message FROM warnings") == [
        (5, 3, "the fit is shaky")
    ]
    expected = rscript(
        'cat(paste0("R ", getRversion(), ", R:lattice ", packageDescription("lattice")$Version))'
    )
    assert expected in difdb.status(by="run").column("versions")[0]

    with pytest.raises(difdb.DifdbError, match="Lapack routine"):
        difdb.replay("own", save="call.RData")
    Path("fates").unlink()
    assert (
        float(
            rscript(
                'load("call.RData"); x <- replay(); cat(sprintf("%.17g", x$p_value[1]))'
            ).split()[-1]
        )
        == draws[2]
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("f <- function(", r"(?s)bad\.R.*unexpected end of input"),
        ("library(nothere)", "there is no package called"),
        ("f <- function(x) x", "defines nothing for difdb"),
        ('difdb_method("m", function(responses, groups) 1)', '"version" is missing'),
        ('difdb_method("mh", version = "1", function(responses, groups) 1)', "difdb has that name"),
    ],
)
@pytest.mark.slow
def test_a_faulty_file_is_explained(code, message):
    rscript()
    with pytest.raises(difdb.InputError, match=message):
        difdb.list_methods(methods_from=write("bad.R", code))


def test_a_file_as_windows_saves_it_loads():
    rscript()
    Path("my methods.r").write_bytes(
        f"# Größe{MANTEL_HAENSZEL}".replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert "correct" in difdb.list_methods("from_r", methods_from="my methods.r").column("option")


def test_without_r_the_message_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("R_HOME", raising=False)
    with pytest.raises(difdb.InputError, match=r"Rscript is not on the PATH\. Install R"):
        difdb.list_methods(methods_from=write("mh.R", MANTEL_HAENSZEL))


def test_only_a_study_that_calls_r_has_its_version():
    rscript()
    code = (
        'difdb_method("half", version = "1", function(responses, groups) '
        "list(p_value = rep(0.5, ncol(responses))))"
    )
    difdb.register(design("half"), methods_from=write("half.R", code))
    difdb.register(design("mh") | {"name": "plain"})
    difdb.run(workers=1)
    has_r = {run["study"]: ", R 4" in run["versions"] for run in difdb.status(by="run")}
    assert has_r == {"own": True, "plain": False}
