"""Headless Chromium, which can reach no network."""
import contextlib
import json
import os
import tempfile
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait


class Browser(webdriver.Chrome):
    def open(self, page, width=1200, height=900, theme="light", view=""):
        self.resize(width, height)
        self.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": theme}]}
        )
        self.get("about:blank")
        self.complaints()
        self.get(Path(page).resolve().as_uri() + view)
        self.until_drawn()

    def until_drawn(self):
        self.until(lambda: not self.all("#waiting") or "cut short in copying, or" in self.text("#waiting"))

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def until(self, condition):
        return WebDriverWait(self, 120, 0.02).until(lambda _: condition())

    def one(self, selector):
        return self.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector):
        return self.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.one(selector).get_property("textContent")

    def click(self, selector):
        element = self.one(selector)
        self.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def pick(self, selector, value):
        Select(self.one(selector)).select_by_value(value)

    def complaints(self):
        """What the console has shown, and all that was requested but the page itself, since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.get_log("performance")]
        urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
        return self.get_log("browser") + [
            url for url in urls if url not in (self.current_url.partition("#")[0], "data:,")
        ]


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "disable-component-update"):
        options.add_argument("--" + flag)
    options.add_argument("--no-proxy-server")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        service = Service("/usr/bin/chromedriver", env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home})
        with Browser(service=service, options=options) as browser:
            yield browser
