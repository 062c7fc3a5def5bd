"""Opening a page from a file in headless Chromium, and using it as a person does."""

import base64
from pathlib import Path

HOSTILE = "</script></textarea></title>\"'><img src=x onerror=alert(1)><!-- &amp; 发票 " + "W" * 120
PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
NO_STORAGE = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied') }})"
CLIPBOARD = ["clipboard-read", "clipboard-write"]
PHONE = {"width": 360, "height": 700}


def visiting(browser, tmp_path):
    """The `visit` fixture. Any request, script error or breach of the policy fails the test."""
    contexts, faults = [], []

    def open_page(source, before="", beside=None, **options):
        """`source` is a file or its markup. A page `beside` another is a second tab."""
        path = source
        if not isinstance(source, Path):
            path = tmp_path / "page.html"
            path.write_text(source, encoding="utf-8")
        if not beside:
            contexts.append(browser.new_context(permissions=CLIPBOARD, **options))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.set_default_timeout(15_000)
        own = (path.absolute().as_uri(), "data:", "blob:")
        page.on(
            "request", lambda request: request.url.startswith(own) or faults.append(request.url)
        )
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.add_init_script(before)
        page.goto(own[0])
        return page

    open_page.faults = faults
    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    press(page, "ControlOrMeta+v")


def copied(page, key="c"):
    page.evaluate("document.querySelector('#status').textContent = ''")
    press(page, key)
    page.locator("#status", has_text="Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def download(page, key="d"):
    with page.expect_download() as started:
        press(page, key)
    return started.value


def elements(page):
    return page.evaluate(
        "[...document.querySelectorAll('*')].map(e => [e.tagName, e.attributes.length])"
    )
