"""Drives an HTML report in headless Chromium, which can reach no host."""
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--window-size=1440,900"]

# A page is ready once it says that it shows the current address.
WAIT_UNTIL_DRAWN = """
    const done = arguments[0];
    const check = () =>
        document.querySelector('main[aria-busy="false"]') ? done() : setTimeout(check, 5);
    requestAnimationFrame(() => setTimeout(check));
"""


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)
        self.driver.set_script_timeout(60)

    def settle(self):
        self.driver.execute_async_script(WAIT_UNTIL_DRAWN)

    def open(self, report, address=""):
        """Loads the file afresh, as following a link from elsewhere does."""
        self.driver.get("about:blank")
        self.driver.get(f"{report.as_uri()}#/{address}")
        self.settle()

    def go(self, address):
        self.script("location.hash = arguments[0]", f"#/{address}")
        self.settle()

    def back(self):
        self.driver.back()
        self.settle()

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector, text=None):
        """Clicks the first match, or the first that has the text."""
        index = 0 if text is None else self.texts(selector).index(text)
        element = self.script("""
            const element = document.querySelectorAll(arguments[0])[arguments[1]];
            element.scrollIntoView({block: "center"});
            return element;""", selector, index)
        element.click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            webdriver.ActionChains(self.driver, duration=0).send_keys(key).perform()
            self.settle()

    def each(self, selector, expression):
        return self.script(f"return [...document.querySelectorAll(arguments[0])]"
                           f".map((each) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "each.textContent")

    def text(self, selector):
        [only] = self.texts(selector)
        return only

    @property
    def address(self):
        return self.script("return location.hash").removeprefix("#/")

    @property
    def focused(self):
        return self.script("return document.activeElement.textContent")

    def complaints(self):
        """What the page has logged since the last call: errors, and refused requests."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
