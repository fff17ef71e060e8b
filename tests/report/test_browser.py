"""The page as a real browser shows it."""

import os

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from difdb import write_report
from tests.report.programs import program
from tests.studies import complete, register

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)
DESCRIPTION = '<script>document.title = "run"</script> & "quotes" </pre><b id="made">'
LABELS = ("<b id='made'>$a$", "]]> &amp; \x07$word")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    # With both paths given, selenium looks for nothing and downloads nothing.
    options.binary_location = program("chromium", "chromium-browser", "google-chrome")
    service = webdriver.ChromeService(program("chromedriver"))
    for flag in (*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # or it would not start
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})

    folder = tmp_path_factory.mktemp("lab")
    db, shares = folder / "lab.sqlite", dict(zip(LABELS, ([1], [1, 2]), strict=True))
    complete(db, folder, {"description": DESCRIPTION, "factors.share": shares})
    register(db, folder, {"name": "waiting"})
    [page] = write_report(None, folder / "lab.html", db=db)
    with webdriver.Chrome(options, service) as driver:
        driver.get(page.as_uri())
        yield driver


def test_every_figure_shows_and_nothing_is_fetched(browser):
    images = browser.find_elements(By.TAG_NAME, "img")
    assert len(images) == 7
    assert all(each.get_property("naturalWidth") and each.get_attribute("alt") for each in images)
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []  # where a refused request would be reported


def test_users_text_stays_text(browser):
    assert browser.title == "DIF studies"
    assert not browser.find_elements(By.CSS_SELECTOR, "script, #made")
    text = browser.find_element(By.TAG_NAME, "article").text
    assert DESCRIPTION in text and LABELS[0] in text and "]]> &amp; $word" in text


def test_links_lead_to_their_sections_and_the_design_unfolds(browser):
    for link in browser.find_elements(By.TAG_NAME, "a"):
        assert len(browser.find_elements(By.CSS_SELECTOR, link.get_dom_attribute("href"))) == 1
    browser.find_element(By.LINK_TEXT, "waiting").click()
    study = browser.find_element(By.CSS_SELECTOR, ":target")
    assert "waiting is 0% done" in study.text and "seed = 7" not in study.text
    study.find_elements(By.TAG_NAME, "summary")[-1].click()
    assert "seed = 7" in study.text


@pytest.mark.parametrize("width", [500, 1400])
def test_the_page_fits_the_window(browser, width):
    browser.set_window_size(width, 900)
    page = browser.find_element(By.TAG_NAME, "html")
    assert page.get_property("scrollWidth") <= page.get_property("clientWidth") <= width
