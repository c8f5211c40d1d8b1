"""One Chromium for this folder. Each test opens its pages from disk, and again from a loopback server."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import quote

import pytest

from tests.report.pages import settle

PATIENCE_MS = 120_000


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def end_headers(self):
        # Tests rewrite a page within the second in which it was served.
        self.send_header("Cache-Control", "no-store")
        super().end_headers()


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-software-rasterizer"])


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    handler = partial(_QuietHandler, directory=tmp_path_factory.getbasetemp())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.fixture(scope="package")
def tab(browser):
    """The one tab, and its console messages, script errors and requests for anything but a page that is opened."""
    page, trouble = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)

    def note(request):
        if not request.url.startswith(("file:", "http://127.0.0.1:") if request.is_navigation_request() else "data:"):
            trouble.append(request.url)

    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("request", note)
    return page, trouble


@pytest.fixture(params=["disk", "server"])
def origin(request, tmp_path_factory):
    """The address of the folder that holds all temporary files."""
    return tmp_path_factory.getbasetemp().as_uri() if request.param == "disk" else request.getfixturevalue("server")


@pytest.fixture
def page(tab):
    """The tab, without a review. Any trouble in it fails the test."""
    page, trouble = tab
    trouble.clear()
    page.set_viewport_size({"width": 1000, "height": 700})
    yield page
    settle(page)
    page.evaluate("try { localStorage.clear() } catch {} document.body.replaceChildren()")
    assert trouble == []


@pytest.fixture
def without_storage(page):
    """Denies the test's pages their storage."""
    session = page.context.new_cdp_session(page)
    session.send("Page.enable")
    source = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied'); }})"
    session.send("Page.addScriptToEvaluateOnNewDocument", {"source": source})
    yield
    session.detach()


@pytest.fixture
def visit(page, origin, tmp_path_factory):
    """Open a temporary file in `page`, and wait until it is drawn."""

    def open_page(path, query=""):
        page.goto(f"{origin}/{quote(path.relative_to(tmp_path_factory.getbasetemp()).as_posix())}{query}")
        settle(page)

    return open_page
