"""The console's page in a real browser."""

import re
import shutil

import pytest

from tests.rig import ISTIOD, TIMEOUT, ref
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
from tests.rig.fleets import SHOPS, apply_fleet
from tests.rig.gateways import judge_route, serve_gateway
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
    expect(page.locator("#services-count")).to_have_text("11 of 11 ready")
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


def test_withheld_claims_and_refused_objects_are_named(page, console, module_cluster):
    module_cluster.make_namespace("tenant")
    many, place = ",".join(endpoint_objects.many_addresses(12)), {"namespace": "tenant"}
    rival = endpoint_objects.service("rival", hostname="echo.example.com", target=many, **place)
    costly = endpoint_objects.service("costly", hostname=",".join(endpoint_objects.many_names(5001)), **place)
    for obj in (rival, costly):
        put(module_cluster, obj)
    page.goto(f"{console.url}/#view=names")
    expect(page.locator("#names")).to_contain_text("and 2 more (withheld)")
    expect(page.locator("#names-notices")).to_contain_text("tenant/rival: namespace team-a has an older claim")
    expect(page.locator("#names-notices")).to_contain_text("tenant/costly: refused the object: 5,001 names")
    for obj in (rival, costly):
        module_cluster.delete(*ref(obj))
    expect(page.locator("#names-notices")).to_be_empty()


@pytest.mark.parametrize("width", [1300, 390])
def test_the_gateways_view_follows_their_health_and_says_why_a_host_fails(page, console, module_cluster, width):
    def fits(locator):
        box = locator.bounding_box()
        return box["x"] >= 0 and box["x"] + box["width"] <= width

    name, host = f"at-{width}", f"at-{width}.example.com"
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{console.url}/#view=gateways&name={name}")
    expect(page.locator("#gateways")).to_have_text("No Gateways found.")
    gateway = serve_gateway(module_cluster, name)
    expect(page.locator("#gateways tbody tr")).to_have_text([re.compile(f"Ready apps/{name}.*1 of 1")])
    route = judge_route(module_cluster, host, name, ResolvedRefs=("False", "BackendNotFound", MARKUP))
    expect(page.locator("#gateways")).to_contain_text(MARKUP)
    expect(page.locator("#notices")).to_contain_text(f"Degraded Gateway apps/{name}")
    assert fits(page.locator("#gateways strong"))

    page.keyboard.press("3")
    assert fits(page.locator("#names .state", has_text="conflict"))
    page.get_by_role("link", name=host).click()
    expect(page.locator("#why li").last).to_contain_text("Service apps/backend does not exist.Create it")
    page.get_by_label("Host name or URL").fill("a b")
    page.keyboard.press("Enter")
    expect(page.locator("#why")).to_contain_text("The address has a space")
    page.get_by_label("Host name or URL").fill("docs.example.com")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator("#why")).to_contain_text("Ingress team-a/web at 192.0.2.12 serves this host")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator("#console img")).to_have_count(0)
    for each in (route, gateway):
        module_cluster.delete(*each)


def test_host_names_count_what_is_searched_for_and_name_every_object_that_agrees(page, console, module_cluster):
    both = ["192.0.2.20", "2001:db8::20"]
    made = [put(module_cluster, endpoint_objects.service(f"s{n}", both, hostname="dual.example.com")) for n in "12"]
    page.goto(f"{console.url}/#view=names&name=dual")
    expect(page.locator("#names tbody tr")).to_have_text([re.compile("team-a/s1and service team-a/s2$")] * 2)
    expect(page.locator("#names-count")).to_have_text("1")
    page.get_by_label("Search host names").fill("shop")
    expect(page.locator("#names-count")).to_contain_text("1 in conflict")
    assert page.url.endswith("name=shop")
    for each in made:
        module_cluster.delete(*ref(each))


def test_a_page_starts_at_its_top_shows_its_range_and_gives_way_when_emptied(page, console, module_cluster):
    def declare(count):
        hosts = [f"paged-{number:03}.example.com" for number in range(count)]
        return module_cluster.apply(endpoint_objects.service("paged", hostname=",".join(hosts), target="192.0.2.30"))

    declare(150)
    page.goto(f"{console.url}/#view=names&name=paged")
    expect(page.locator("#names-more")).to_contain_text("1 to 100 of 150")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#names-more")).to_contain_text("101 to 150 of 150")
    expect(page.get_by_text("paged-100.example.com")).to_be_in_viewport()
    paged = declare(90)
    expect(page.locator("#names tbody tr")).to_have_count(90)
    module_cluster.delete(*ref(paged))


def test_a_tables_scroll_outlasts_a_change_and_its_writers_a_restart(page, console, module_cluster):
    console.restart()
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{console.url}/#view=objects")
    table, row = (
        page.locator("#view-objects .scroll").first,
        page.locator("#view-objects tr", has_text="ServiceAccount"),
    )
    expect(row.first).to_contain_text("helm")
    table.evaluate("element => element.scrollLeft = 40")
    module_cluster.patch("v1", "Service", *ISTIOD[2:], {"metadata": {"labels": {"a": "b"}}}, manager="someone")
    expect(table).to_contain_text("someone")
    assert table.evaluate("element => element.scrollLeft") == 40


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
    entry = {"reason": MARKUP, "message": f"{HOSTILE} `a command`", "manager": MARKUP, "fields": [MARKUP]}
    write_history(module_bus, [*({"reason": "Filler", "message": "m"} for _ in range(100)), entry])
    page.goto(console.url)
    for part in ("#classes", "#latest"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert PASSWORD not in page.content()
    expect(page.locator("#latest p code")).to_have_text("a command")

    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name="Older").click()
    expect(page.locator("#history")).to_contain_text("Installed")
    page.goto(f"{console.url}/#cluster={MARKUP.replace('=', '%3D')}")
    expect(page.locator("#heading")).to_have_text(f"{MARKUP}The fleet has no cluster of this name.")
    expect(page.locator("#console img")).to_have_count(0)
    expect(page).to_have_title(f"{MARKUP} · Gatewright")


def test_a_gap_shows_in_the_history_under_any_filter_and_in_the_command(page, console, module_bus, module_mesh):
    write_history(module_bus, [{"reason": "HistoryGap", "message": "Entries are lost.", "warning": True}])
    page.goto(console.url)
    page.get_by_role("link", name="History").click()
    page.locator("#history-object").fill("nothing-of-this-name")
    expect(page.locator("#history li")).to_have_text([re.compile("Gap in the history.*Entries are lost")])
    assert re.search("HistoryGap +Entries are lost", module_mesh.run("history", "nothing-of-this-name").stdout)


def test_the_theme_follows_the_system_until_one_is_chosen_and_a_phone_needs_no_sideways_scroll(page, console):
    def is_dark():
        return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(console.url)
    expect(page.locator("#heading")).to_contain_text("Ready")
    for key in "123456":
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
    page.set_viewport_size({"width": 390, "height": 400})
    page.locator("#services li").last.scroll_into_view_if_needed()
    expect(page.locator("#problem")).to_be_in_viewport()
    console.restart(wait=False)
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#problem")).to_be_hidden()


def test_a_fleet_shows_its_waves_and_its_messages_stay_text(page, console, module_cluster):
    module_cluster.install_crds("installation")
    page.goto(console.url)
    expect(page.locator("#heading")).to_contain_text("Ready")
    apply_fleet(module_cluster, selector={"matchLabels": {"team": "shop"}}, waves=[{"name": "canary"}])
    page.locator("#fleets a").click()
    expect(page.locator("#fleet-page")).to_contain_text("NoClusters")
    expect(page.locator("#fleet-page tbody tr")).to_have_text([re.compile("canaryDone"), re.compile("restDone")])
    expect(page.locator("#heading")).to_be_hidden()
    module_cluster.patch(*SHOPS, {"spec": {"selector": {"matchLabels": {"team": MARKUP}}}})
    expect(page.locator("#fleet-page .notice")).to_contain_text(MARKUP)
    assert page.locator("#fleet-page img").count() == 0
    module_cluster.delete(*SHOPS)
    expect(page.locator("#fleet-page")).to_contain_text("There is no Fleet of this name.")
    page.locator("#fleet a").click()
    expect(page.locator("#classes")).to_be_visible()
