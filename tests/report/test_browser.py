"""The page as a real browser shows it."""

import os
import subprocess
from base64 import b64decode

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
MANY = {f"analyses.a_long_name_{x}": {"method": "mh"} for x in range(3)}
# Each image's smallest text, in pixels on the screen
FIGURE_TEXT = """
    return [...document.querySelectorAll('.panels img')].map(image => {
        const svg = atob(image.src.split(',')[1]);
        const sizes = [...svg.matchAll(/font(?:-size)?: ([\\d.]+)px/g)].map(found => +found[1]);
        return Math.min(...sizes) * image.clientWidth / svg.match(/viewBox="0 0 ([\\d.]+)/)[1];
    })"""
PAGE_TEXT = """
    return Math.min(...[...document.querySelectorAll('p, th, td, figcaption, pre, code')]
        .map(each => parseFloat(getComputedStyle(each).fontSize)))"""
# Scrolls each table to its end, and gives how far, and whether the row labels are still on top.
SCROLLED = """
    return [...document.querySelectorAll('.scroll')].map(box => {
        box.scrollLeft = 10000;
        const labels = [...box.querySelectorAll('tbody tr:first-child th')];
        labels[0].scrollIntoView({block: 'center', inline: 'nearest'});
        return [box.scrollLeft, labels.every(label => {
            const place = label.getBoundingClientRect();
            const middle = [place.left + place.width / 2, place.top + place.height / 2];
            return label.contains(document.elementFromPoint(...middle));
        })];
    })"""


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
    complete(db, folder, {"description": DESCRIPTION, "factors.share": shares, **MANY})
    register(db, folder, {"name": "waiting"})
    [page] = write_report(None, folder / "lab.html", db=db)
    with webdriver.Chrome(options, service) as driver:
        driver.get(page.as_uri())
        yield driver


def test_every_figure_shows_and_nothing_is_fetched(browser):
    assert len(browser.find_elements(By.TAG_NAME, "figure")) == 7
    images = browser.find_elements(By.CSS_SELECTOR, ".panels img")
    assert all(each.get_property("naturalWidth") and each.get_attribute("alt") for each in images)
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []  # where a refused request would be reported


def test_users_text_stays_text(browser):
    assert browser.title == "DIF studies"
    assert not browser.find_elements(By.CSS_SELECTOR, "script, #made")
    text = browser.find_element(By.TAG_NAME, "body").text
    assert DESCRIPTION in text and LABELS[0] in text and "]]> &amp; $word" in text


def test_links_lead_to_their_sections(browser):
    for link in browser.find_elements(By.TAG_NAME, "a"):
        assert len(browser.find_elements(By.CSS_SELECTOR, link.get_dom_attribute("href"))) == 1
    browser.find_element(By.LINK_TEXT, "waiting").click()
    assert "unfinished" in browser.find_element(By.CSS_SELECTOR, ":target + p").text


def show_on_screen(browser, width):
    screen = {"width": width, "height": 850, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)


@pytest.mark.parametrize("width", [390, 700, 1400])
def test_the_page_fits_the_screen_and_its_text_can_be_read(browser, width):
    show_on_screen(browser, width)
    page = browser.find_element(By.TAG_NAME, "html")
    assert page.get_property("scrollWidth") <= page.get_property("clientWidth") <= width
    sizes = browser.execute_script(FIGURE_TEXT)
    assert len(sizes) > 20 and 11.5 <= min(sizes) <= max(sizes) <= 19
    assert browser.execute_script(PAGE_TEXT) >= 12


def test_row_labels_stay_in_view_on_a_phone(browser):
    show_on_screen(browser, 390)
    tables = browser.execute_script(SCROLLED)
    assert sum(distance > 100 for distance, _ in tables) >= 10
    assert all(is_in_view for _, is_in_view in tables)


def test_print_has_all_content_and_cuts_nothing(browser, tmp_path):
    (tmp_path / "page.pdf").write_bytes(b64decode(browser.print_page()))
    command = [program("pdftotext"), "-raw", tmp_path / "page.pdf", "-"]
    pages = subprocess.run(command, capture_output=True, check=True, text=True).stdout.split("\f")
    pages = ["".join(page.split()) for page in pages]

    def texts(element, selector):
        script = "return [...arguments[0].querySelectorAll(arguments[1])].map(x => x.textContent)"
        return ["".join(x.split()) for x in browser.execute_script(script, element, selector)]

    body = browser.find_element(By.TAG_NAME, "body")
    assert [x for x in texts(body, "td.number") if x not in "".join(pages)] == []
    assert "".join(pages).count("[rules.either]") == 2  # the end of each study's design
    assert "".join(pages).count('missing="estimate"') >= 2 * 9  # every option, and the design
    for table in browser.find_elements(By.CSS_SELECTOR, ".table.short"):
        parts = texts(table, ".title b, td.number")
        assert any(all(part in page for part in parts) for page in pages), parts[0]
