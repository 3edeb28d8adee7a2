"""A report in a real browser, which resolves no name. `$BROWSER_UNDER_TEST` may be firefox."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

NAME = os.environ.get("BROWSER_UNDER_TEST", "chromium")
IS_FIREFOX = NAME == "firefox"
PREFS = {"network.dns.disabled": True, "network.trr.mode": 5, "pdfjs.disabled": True}
MEDIA = ("color_scheme", "reduced_motion", "forced_colors", "contrast")
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}


@contextmanager
def opened(file, **options):
    """Yield the page once its scripts have run. It must not log anything, or use the network."""
    if not (program := shutil.which(NAME) or shutil.which(f"{NAME}-browser")):
        pytest.skip(f"needs {NAME}")
    with sync_playwright() as playwright:
        if IS_FIREFOX:  # Debian's build, through WebDriver BiDi. It cannot emulate media.
            light = int(options.get("color_scheme") != "dark")
            prefs = PREFS | {"layout.css.prefers-color-scheme.content-override": light}
            prefs |= {"browser.download.folderList": 2, "browser.download.dir": str(Path.cwd())}
            options |= dict.fromkeys(MEDIA, "null") | {"is_mobile": False}
            browser = playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=prefs
            )
        else:
            no_names = "--host-resolver-rules=MAP * ~NOTFOUND"
            browser = playwright.chromium.launch(executable_path=program, args=[no_names])
        page, said, asked = browser.new_page(**options), [], []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: said.append(message.text))
        page.on("pageerror", lambda error: said.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(file.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body[data-ready]")
        yield page
        allowed = (file.as_uri(), f"{file.with_suffix('').as_uri()}_files/edition.js", "blob:")
        assert (said, [url for url in asked if not url.startswith(allowed)]) == ([], [])


def plot_of(page, title):
    """Return a figure's first plot, once it is in view and drawn."""
    plot = page.locator(f"#figure-{title} .plot").first
    plot.scroll_into_view_if_needed()
    plot.locator(".main-svg").first.wait_for()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return plot


def traces(page, title):
    """Return the values of each line that is drawn, by its name."""
    return dict(plot_of(page, title).evaluate("box => box.data.map((line) => [line.name, line.y])"))


def downloaded(link):
    with link.page.expect_download() as download:
        link.first.click()
    file = download.value.path()
    if IS_FIREFOX:  # It saves to the folder that `opened` names.
        file = Path(download.value.suggested_filename).replace("downloaded")
    return file.read_bytes()


def fits_the_window(page):
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
    return page.evaluate("innerWidth")
