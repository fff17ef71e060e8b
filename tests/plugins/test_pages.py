"""The manual's examples of own code. A block that begins with a file's name is saved under it."""

import re

import numpy as np
import pytest

import difdb
from tests.plugins.designs import rows, write
from tests.r import rscript
from tests.test_docs import ROOT, run_commands


def follow(page, skipped_commands=0):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for name, rest in re.findall(
        r"^```\w+\n# (\S+\.\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE
    ):
        write(name, rest)
    for block in re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)[
        skipped_commands:
    ]:
        run_commands(block)


def test_the_oracle_is_unbiased_and_its_errors_cover():
    follow("own-methods.md", skipped_commands=1)
    [row] = difdb.estimates("impact", name="impact")
    assert abs(row["bias"]) < 3 * row["bias_mcse"] < 0.04
    assert row["coverage"] == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 100))


@pytest.mark.slow
def test_power_rises_as_groups_come_closer_to_the_latent_classes():
    follow("own-generators.md")
    rates = difdb.rates("classes", by="overlap")
    power = {row["overlap"]: row["rate"] for row in rates if row["kind"] == "detection"}
    assert power[0.7] + 0.3 < power[1]


@pytest.mark.slow
def test_mirt_finds_the_dif_and_the_impact_of_its_own_data():
    rscript()
    follow("own-r.md")
    query = "SELECT p_value FROM results WHERE analysis = 'mirt' AND position = 1"
    assert np.max(rows(query)) < 0.001
    values, errors, truths = np.array(rows("SELECT value, se, truth FROM estimates")).T
    assert truths.tolist() == [-0.5] * 3 and (abs(values - truths) < 3 * errors).all()
    assert "R:mirt " in difdb.status(by="run").column("versions")[0]
