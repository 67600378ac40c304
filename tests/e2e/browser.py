"""Headless Chromium, which can reach only this machine's loopback."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.common import TimeoutException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE = 120
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    """Elements are named by CSS selectors. What acts on one first waits for it to be shown."""

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.ignore_local_proxy_environment_variables()
        options.accept_insecure_certs = True
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        driver = shutil.which("chromedriver")
        assert driver, "chromedriver is not on the PATH"
        self.driver = webdriver.Chrome(service=Service(driver), options=options)
        self.driver.set_script_timeout(PATIENCE)
        self.js = self.driver.execute_script

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def until(self, condition):
        """Each look costs the browser some work, so it is not asked often."""
        try:
            WebDriverWait(self.driver, PATIENCE, 0.25).until(lambda _: condition())
        except TimeoutException:
            pytest.fail(f"timed out, with this page:\n{self.text('body')}\n{self.complaints()}")

    def text(self, selector):
        """Of all that match and are shown, a line each."""
        script = "return [...document.querySelectorAll(arguments[0])]"
        script += ".filter((e) => e.checkVisibility()).map((e) => e.innerText).join('\\n')"
        return self.js(script, selector)

    def shows(self, selector, text):
        self.until(lambda: text in self.text(selector))

    def is_shown(self, selector):
        return self.js("return document.querySelector(arguments[0])?.checkVisibility()", selector)

    def find(self, selector):
        self.until(lambda: self.is_shown(selector))
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        self.find(f"{selector}:not([aria-disabled=true])").click()

    def fill(self, selector, text):
        self.find(selector).clear()
        self.find(selector).send_keys(text)

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_visible_text(value)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def has_focus(self, selector):
        return self.js("return document.activeElement.matches(arguments[0])", selector)

    def complaints(self):
        """Exceptions and breaches of the page's policy, since the last call."""
        log = self.driver.get_log("browser")
        return [e["message"] for e in log if e["level"] == "SEVERE" and e["source"] != "network"]


@pytest.fixture(scope="module", name="browser")
def browser_fixture():
    browser = Browser()
    yield browser
    browser.driver.quit()
