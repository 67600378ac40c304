"""The dashboard in a browser, before a mock of the API. A load is costly, so each does much."""

from contextlib import closing

import pytest
from browser import browser_fixture  # noqa: F401
from mock_daemon import error
from mock_site import KEY, SESSION, MockSite, run, vm
from selenium.webdriver import Keys

MARKUP = "<img src=x onerror=alert(1)></pre><b>bold</b>"
STORED = "return JSON.stringify([sessionStorage, localStorage, document.cookie, location.href])"
OVERFLOWING = """return [...document.querySelectorAll("html, #main, .grid, .panel")]
    .filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.id || e.className)"""


@pytest.fixture
def site(browser):
    browser.resize(1400, 900)
    with closing(MockSite()) as site:
        yield site
        browser.driver.get("about:blank")
    assert browser.complaints() == []


def listed(browser, name="vms"):
    script = "return [...document.querySelectorAll(arguments[0])]"
    script += ".sort((a, b) => a.ariaRowIndex - b.ariaRowIndex).map((row) => row.id)"
    return [row.partition("-")[2] for row in browser.js(script, f"#{name} .rows > *")]


def lists(browser, ids, name="vms"):
    browser.until(lambda: listed(browser, name) == ids)


def test_only_a_session_is_kept_and_only_until_it_ends(browser, site):
    browser.open(site.link)
    browser.shows("#link", "Live")
    assert "ticket" not in browser.driver.current_url
    browser.driver.refresh()
    browser.shows("#who", "Operator")
    browser.click("#sign-out")
    browser.find("#key")
    assert (len(site.bodies("DELETE /v1/session")), browser.text("#gate-problem")) == (1, "")

    browser.driver.get(site.link)
    browser.shows("#gate-problem", "The secret is no good.")
    browser.fill("#key", "not a key\n")
    browser.shows("#gate-problem", "no API key")
    browser.fill("#key", f" {KEY}\n")
    browser.shows("#vms", "mine")
    assert SESSION in browser.js(STORED) and KEY not in browser.js(STORED)

    browser.open(site.link)
    browser.shows("#gate-problem", "The secret is no good.")
    browser.fill("#key", f"{KEY}\n")
    browser.shows("#vms", "mine")

    site.secrets.clear()
    browser.shows("#gate-problem", "The secret is no good.")
    assert "mine" not in browser.driver.page_source and SESSION not in browser.js(STORED)


def test_the_overview_and_the_lists_show_filter_and_sort(browser, site):
    browser.open(site.link)
    lists(browser, ["mine", "busy", "asleep", "task"])
    browser.shows("#gauges", "1.5 GiBof 7 GiB")
    browser.shows("#charts", "18 ms")
    assert browser.text("#charts .legend b").split("\n")[:2] == ["210", "0"]
    assert browser.text("#vms-busy").split("\n")[:5] == [
        "busy",
        "Running",
        "Sandbox",
        "acme",
        "data",
    ]
    browser.until(lambda: site.statuses["/v1/vms", 304])
    assert not site.bodies("GET /v1/tenants")

    browser.click("#vms .head .cpu button")
    lists(browser, ["busy", "task", "mine", "asleep"])
    browser.press("/")
    browser.press("JOB=etl base")
    lists(browser, ["mine"])
    browser.choose("#filter-state", "Paused")
    browser.shows("#vms .empty", "No VMs match")
    assert browser.text("#vm-count") == "0 of 4"
    browser.click("#vms .empty button")
    browser.choose("#filter-kind", "Runs")
    lists(browser, ["task"])

    browser.click("#tab-runs")
    browser.choose("#filter-outcome", "Failed")
    lists(browser, ["late"], "runs")
    browser.click("#runs-late")
    browser.shows("#details", "Timed out")
    assert browser.text("#details-time dd").split("\n") == ["0 ms", "4 ms", "14 ms", "3 s", "2 ms"]

    browser.click("#tab-runs")
    browser.press(Keys.RIGHT)
    browser.shows("#tenants", "former (deleted)")
    assert {"2 / 16", "1,200", "41.5 s", "2.5"} < set(browser.text("#tenants-acme").split("\n"))
    browser.click("#tenants-acme")
    lists(browser, ["busy", "asleep"])


def test_thousands_of_vms_keep_their_place_focus_and_selection(browser, site):
    vms = [vm(f"v{i}", state="paused") for i in range(2000)]
    site.show_vms(vms)
    browser.open(site.link)
    browser.shows("#vm-count", "2,000")
    browser.find("#vms .grid").send_keys(Keys.END, Keys.PAGE_UP, Keys.PAGE_UP)
    place = browser.find("#vms .current")
    name, top = place.get_attribute("id").removeprefix("vms-"), place.rect["y"]
    browser.js("getSelection().selectAllChildren(arguments[0].firstChild)", place)
    assert len(listed(browser)) < 40

    site.set("GET /v1/vms", {"vms": vms[1800:]})
    browser.shows("#vm-count", "200")
    assert (browser.find("#vms .current"), place.rect["y"]) == (place, top)
    assert browser.has_focus("#vms .grid") and browser.js("return `${getSelection()}`") == name

    browser.press(Keys.ENTER)
    browser.shows("#details-id", name)
    browser.press(Keys.ESCAPE)
    assert browser.has_focus("#vms .grid") and not browser.is_shown("#details")


def test_a_vm_is_paused_resumed_and_killed_and_its_text_stays_text(browser, site):
    mine = vm("mine", template=MARKUP, labels={MARKUP: "a\u202eb\x1b"}, message=MARKUP)
    site.show_vms([mine, vm("theirs", state="paused", tenant="acme"), vm("task", kind="run")])
    site.set("GET /v1/vms/mine/console", {"console": f"\x1b[31m{MARKUP}\r\n"})
    site.set("POST /v1/sandboxes/mine/pause", (507, error("disk_full", f"no room for {MARKUP}")))
    browser.open(site.link)
    browser.click("#vms-mine")
    browser.until(lambda: browser.text("#console") == f"{MARKUP}\n")
    assert browser.text("#labels") == f"{MARKUP}=a\ufffdb\ufffd"
    assert all(MARKUP in browser.text(part) for part in ("#vms-mine", "#facts", "#details-problem"))
    browser.click("#pause")
    browser.shows("#details-problem", f"No room for {MARKUP}")
    assert browser.has_focus("#pause")
    assert not browser.js("return document.querySelector('img[src=x], #details b, #vms b')")

    site.show_vms([mine | {"state": "paused"}, *site.pages["GET /v1/vms"]["vms"][1:]])
    browser.shows("#pause", "Resume")
    browser.click("#pause")
    browser.until(lambda: site.bodies("POST /v1/sandboxes/mine/resume"))
    browser.click("#vms-theirs")
    assert browser.find("#pause").get_attribute("aria-disabled") == "true"

    browser.click("#vms-task")
    assert not browser.is_shown("#pause")
    browser.click("#kill")
    browser.press(Keys.ESCAPE)
    browser.click("#kill")
    assert not site.bodies("DELETE /v1/sandboxes/task")
    browser.click("#confirm-kill")
    browser.until(lambda: site.bodies("DELETE /v1/sandboxes/task"))
    site.set("GET /v1/runs", {"runs": [run("task", reason="cancelled", exit_code=125)]})
    browser.shows("#details-state", "Cancelled")
    assert not browser.is_shown("#kill")

    for width in (1000, 700, 440, 360, 320):
        browser.resize(width, 800)
        browser.until(lambda: browser.js(OVERFLOWING) == [])
    browser.until(lambda: browser.find("#main").get_property("inert"))


def test_output_streams_is_bounded_and_can_be_stopped(browser, site):
    def emit(kind, **fields):
        site.events.put({"type": kind} | fields)

    browser.open(site.link)
    browser.click("#open-runner")
    browser.choose("#language", "Bash")
    browser.fill("#code", "yes")
    browser.press(Keys.CONTROL, Keys.ENTER)
    emit("started", id="r1")
    emit("stderr", data=MARKUP)
    browser.shows("#output .stderr", MARKUP)
    assert site.bodies("POST /v1/runs") == [{"language": "bash", "code": "yes", "template": "base"}]
    assert browser.text("#run-state, #run") == "Stop\nRunning"

    for _ in range(50):
        emit("stdout", data=("y" * 79 + "\n") * 500)
    emit("stdout", data="the end")
    emit("exit", id="r1", reason="timeout", exit_code=124, message="it ran too long")
    site.events.put(None)
    browser.shows("#run-summary", "Only the end of the output is kept. it ran too long")
    browser.shows("#output", "the end")
    assert len(browser.text("#output")) < 200_000 and browser.text("#run-state") == "Timed out"

    browser.click("#run")
    site.events.put(None)
    browser.shows("#run-summary", "ended before the run did")
    browser.click("#run")
    emit("started", id="r3")
    browser.shows("#run-state", "Running")
    browser.click("#run")
    browser.shows("#run-state", "Stopped")
    site.set("POST /v1/runs", (403, error("quota_exceeded", "the budget is spent")))
    browser.click("#run")
    browser.shows("#run-summary", "The budget is spent.")


def test_a_reader_of_one_tenant_sees_errors_outages_and_emptiness(browser, site):
    site.sign_in_as(role="dashboard")
    site.set("GET /v1/status", {"version": "0.1.0", "accel": "kvm", "draining": True})
    site.set("GET /v1/history", {"interval_s": 10, "samples": []})
    site.set("GET /v1/vms", (429, error("busy", "too many requests")))
    browser.open(site.link)
    browser.shows("#vms .empty", "Cannot load the VMs\n\nToo many requests.")
    browser.shows("#charts", "The first sample takes 10 seconds")
    browser.shows("#gauges", "300 MiBof 10 GiB")

    site.show_vms([vm("mine")])
    browser.shows("#banner", "draining")
    browser.click("#vms-mine")
    browser.shows("#facts", "Sandbox")
    assert browser.text("#open-runner, #kill, #pause, #details-console") == ""

    site.is_down = True
    browser.shows("#link", "Offline")
    assert "Last up to date" in browser.text("#banner") and listed(browser) == ["mine"]
    site.show_vms([])
    site.is_down = False
    browser.shows("#vms .empty", "No VMs right now")
    assert browser.text("#details-state") == "Ended"
    assert not site.bodies("GET /v1/vms/mine/console")


def test_the_scheme_is_the_systems_until_it_is_switched(browser, site):
    def is_dark():
        return "(11, 15, 14" in browser.find("body").value_of_css_property("background-color")

    browser.prefer("dark")
    browser.open(site.link)
    assert is_dark()
    browser.click("#theme")
    browser.driver.refresh()
    browser.click("#theme:not([data-theme=''] *)")
    assert is_dark()
    browser.prefer("light")
    assert not is_dark()
