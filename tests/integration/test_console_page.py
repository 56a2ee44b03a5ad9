"""The console's page in a real browser."""

import re
import shutil

import pytest

from tests.rig import ISTIOD, TIMEOUT
from tests.rig.console import (
    HOSTILE,
    MARKUP,
    PASSWORD,
    VIEWER,
    accept_class,
    change_image,
    expose_names,
    install,
    write_history,
)
from tests.rig.olm import put
from tests.unit import endpoint_objects

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
expect = playwright.expect

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH: apt-get install chromium"),
]


@pytest.fixture(scope="module")
def console(module_mesh, module_cluster):
    service = module_mesh.serve("all")
    expose_names(module_cluster)
    install(module_cluster, service)
    return service


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=TIMEOUT * 1000)
    with playwright.sync_playwright() as driver:
        arguments = ["--no-proxy-server", "--host-resolver-rules=MAP * 127.0.0.1"]
        yield driver.chromium.launch(executable_path=CHROMIUM, args=arguments)


@pytest.fixture
def page(browser, console):
    """Fails the test on a script error, a breach of the content policy, or a request to anywhere else."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda sent: f":{console.port}/" in sent.url or faults.append(sent.url))
        yield page
    assert faults == []


def test_the_page_follows_the_cluster_without_a_reload(page, console, module_cluster):
    page.goto(console.url)
    expect(page.locator("#heading")).to_contain_text("Ready")
    expect(page.locator("#classes")).to_contain_text("ControllerReady")
    expect(page.locator("#services-count")).to_have_text("10 of 10 ready")
    page.locator("#fleet a").focus()

    module_cluster.mark_istiod_available(False)
    expect(page.locator("#notices")).to_contain_text("IstiodUnavailable")
    expect(page.locator("#fleet")).to_contain_text("Progressing")
    change_image(module_cluster)
    expect(page.locator("#latest")).to_contain_text("kubectl-edit changed")
    expect(page.locator("#fleet")).to_contain_text("Ready")
    expect(page.locator("#fleet a")).to_be_focused()


def test_the_keyboard_reaches_every_view_and_searches_host_names(page, console, module_cluster):
    page.goto(console.url)
    expect(page.locator("#heading")).to_contain_text("Ready")
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):  # the skip button, then the second tab
        page.keyboard.press(key)
    expect(page.locator("#history")).to_contain_text("Installed")
    page.keyboard.press("4")
    expect(page.get_by_role("cell", name=ISTIOD.name, exact=True).first).to_be_visible()
    page.keyboard.press("5")
    expect(page.get_by_role("heading", name="watcher-routes")).to_be_visible()

    page.keyboard.press("/")
    expect(page.locator("#names tbody tr")).to_have_count(4)
    page.keyboard.type("shop")
    expect(page.locator("#names tbody tr")).to_have_text([re.compile("shop.example.com.*conflict")])
    put(module_cluster, endpoint_objects.service("new", ["192.0.2.13"], hostname="workshop.example.com"))
    expect(page.locator("#names tbody tr")).to_have_count(2)


def test_host_names_are_asked_for_less_often_while_unchanged_and_at_once_when_the_tab_returns(page, console):
    page.add_init_script(
        """window.pauses = [];
        const wait = setTimeout;
        window.setTimeout = (work, ms) => {
          if (!String(work).includes("loadNames")) return wait(work, ms);
          pauses.push(ms);
          return wait(work, 20);
        };"""
    )
    hide = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.goto(f"{console.url}/#view=names")
    while (pauses := page.evaluate("pauses"))[-2:] != [8000, 8000]:
        assert len(pauses) < 200
        page.wait_for_timeout(50)
    assert set(pauses) == {2000, 4000, 8000}

    page.evaluate(hide, True)
    page.wait_for_timeout(500)
    with page.expect_request(re.compile("/endpoints")):
        page.evaluate(hide, False)


def test_text_from_the_cluster_stays_text(page, console, module_cluster, module_bus):
    accept_class(module_cluster, HOSTILE)
    entry = {"reason": MARKUP, "message": HOSTILE, "manager": MARKUP, "fields": [MARKUP]}
    write_history(module_bus, [*({"reason": "Filler", "message": "m"} for _ in range(100)), entry])
    page.goto(console.url)
    for part in ("#classes", "#latest"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert PASSWORD not in page.content()

    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name="Older").click()
    expect(page.locator("#history")).to_contain_text("Installed")
    page.goto(f"{console.url}/#cluster={MARKUP.replace('=', '%3D')}")
    expect(page.locator("#heading")).to_have_text(f"{MARKUP}The fleet has no cluster of this name.")
    expect(page.locator("#console img")).to_have_count(0)


def test_the_theme_follows_the_system_until_one_is_chosen_and_a_phone_needs_no_sideways_scroll(page, console):
    def is_dark():
        return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(console.url)
    expect(page.locator("#heading")).to_contain_text("Ready")
    for key in "12345":
        page.keyboard.press(key)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, key
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(page.locator("#theme")).to_have_text("Theme: light")
    assert not is_dark()


def test_under_another_host_name_it_asks_for_a_token(page, console, module_cluster):
    module_cluster.grant("guest", [VIEWER])
    page.goto(f"http://console.test:{console.port}/")
    for user, part, words in (("guest-2", "#refusal", "may not read"), ("guest", "#heading", "Ready")):
        expect(page.get_by_label("Bearer token")).to_be_focused()
        expect(page.locator("#console")).to_be_hidden()
        page.keyboard.insert_text(module_cluster.plane.tokens[user])
        page.keyboard.press("Enter")
        expect(page.locator(part)).to_contain_text(words)
    expect(page.locator("#latest")).not_to_be_empty()
    page.get_by_role("button", name="Forget token").click()
    expect(page.get_by_label("Bearer token")).to_be_visible()


def test_it_says_when_the_console_is_away_and_comes_back_by_itself(page, console):
    page.goto(console.url)
    expect(page.locator("#link")).to_have_text("Live")
    console.stop()
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    console.restart(wait=False)
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#problem")).to_be_hidden()
