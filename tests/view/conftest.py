"""Browser fixtures. DY2LAB_BROWSER=firefox runs the tests in Firefox instead of Chromium."""

import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest

BROWSER_NAME = os.environ.get("DY2LAB_BROWSER", "chromium")
CHROMIUM_FLAGS = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync""".split()
FIREFOX_PREFERENCES = {"dom.events.testing.asyncClipboard": True}


@pytest.fixture(scope="session")
def find_browser():
    """Return a function that gives the path of the system's "chromium" or "firefox"."""

    def find_executable(name):
        path = shutil.which(name) or shutil.which(f"{name}-esr")
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
        return path

    return find_executable


@pytest.fixture(scope="module")
def browser(find_browser):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    path = find_browser(BROWSER_NAME)
    with sync_playwright() as playwright:
        if BROWSER_NAME == "firefox":  # this channel drives an unpatched Firefox
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=path, firefox_user_prefs=FIREFOX_PREFERENCES
            )
        else:
            yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="session")
def watch_page():
    """Return a context manager for a page and the list of its logged errors and its requests outside `base_url`."""

    @contextmanager
    def open_watched_page(browser, url, base_url, width=1100, height=1400, **options):
        if browser.browser_type.name == "chromium":
            options["permissions"] = ["clipboard-read", "clipboard-write"]
        with browser.new_context(viewport={"width": width, "height": height}, **options) as context:
            page, errors = context.new_page(), []
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.on(
                "request",
                lambda request: request.url.startswith((base_url, "blob:", "data:")) or errors.append(request),
            )
            page.goto(url, timeout=120_000)
            yield page, errors

    return open_watched_page


@pytest.fixture
def open_offline_page(browser, watch_page, tmp_path):
    """Return a function that opens a report or a graph as an offline page. The test fails if the page logs an error."""
    error_lists = []

    def write_and_open(view_data, tab=None, html_options=None, **options):
        url = view_data.to_html(tmp_path / f"report{len(error_lists)}.html", **(html_options or {})).as_uri()
        page, errors = stack.enter_context(watch_page(browser, url, url, **options))
        error_lists.append(errors)
        if tab:
            page.get_by_role("tab", name=tab).click()
        return page

    with ExitStack() as stack:
        yield write_and_open
    assert not any(error_lists)
