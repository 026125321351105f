"""
Drives an HTML report in headless Chromium or Firefox, neither of which can look up a host.

Both obey the W3C's WebDriver commands. Chromium takes them through Selenium and chromedriver.
Debian has no geckodriver, so Firefox takes them directly, in its own Marionette protocol.
"""
import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.remote.command import Command

TIMEOUT = 60
WIDTH, HEIGHT = 1440, 800

# A page is ready once it says that it shows the current address, and has nothing left to fill in.
WAIT_UNTIL_DRAWN = """
    const done = arguments[0];
    const drawn = () =>
        document.querySelector("main[aria-busy]") && !document.querySelector('[aria-busy="true"]');
    const check = () => (drawn() ? done() : setTimeout(check, 5));
    requestAnimationFrame(() => setTimeout(check));
"""

# True if the middle of the element's first line is in the window, with nothing drawn over it.
IS_IN_VIEW = """
    const element = document.querySelector(arguments[0]);
    const {left, right, top} = element.getBoundingClientRect();
    const x = (Math.max(left, 0) + Math.min(right, innerWidth)) / 2;
    return element.contains(document.elementFromPoint(x, top + 8));
"""


class Browser:
    """What tests do with a report. A subclass gives the few commands that this rests on."""

    def settle(self):
        self.wait(WAIT_UNTIL_DRAWN)

    def open(self, report, address=""):
        """Loads the file afresh, as following a link from elsewhere does."""
        self.navigate("about:blank")
        self.navigate(report.as_uri() + ("" if address is None else f"#/{address}"))
        self.settle()

    def go(self, address):
        self.script("location.hash = arguments[0]", f"#/{address}")
        self.settle()

    def back(self):
        self.wait("addEventListener('hashchange', () => arguments[0](), {once: true});"
                  "history.back()")
        self.settle()

    def click(self, selector, text=None):
        """Clicks the first match, or the first that has the text."""
        index = 0 if text is None else self.texts(selector).index(text)
        self.click_element(self.script("""
            const element = document.querySelectorAll(arguments[0])[arguments[1]];
            element.scrollIntoView({block: "center"});
            return element;""", selector, index))
        self.settle()

    def press(self, *texts):
        for text in texts:
            strokes = [{"type": kind, "value": key}
                       for key in text for kind in ("keyDown", "keyUp")]
            self.perform({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]})
            self.settle()

    def each(self, selector, expression):
        return self.script(f"return [...document.querySelectorAll(arguments[0])]"
                           f".map((each) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "each.textContent")

    def text(self, selector):
        [only] = self.texts(selector)
        return only

    def in_view(self, selector):
        """Waits for two frames first, so that a late change of layout has shown itself."""
        self.wait("requestAnimationFrame(() => requestAnimationFrame(() => arguments[0]()))")
        return self.script(IS_IN_VIEW, selector)

    @property
    def address(self):
        return self.script("return location.hash").removeprefix("#/")

    @property
    def focused(self):
        return self.script("return document.activeElement.textContent")


class Chromium(Browser):
    FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update",
             "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"]

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser")
        for flag in self.FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)
        self.driver.set_script_timeout(TIMEOUT)
        self.navigate, self.quit = self.driver.get, self.driver.quit
        self.script, self.wait = self.driver.execute_script, self.driver.execute_async_script
        self.screenshot = self.driver.get_screenshot_as_png
        self.resize()

    def resize(self, width=WIDTH, height=HEIGHT):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def click_element(self, element):
        element.click()

    def perform(self, actions):
        self.driver.execute(Command.W3C_ACTIONS, actions)

    def complaints(self):
        """What the page has logged since the last call: errors, and refused requests."""
        return [entry["message"] for entry in self.driver.get_log("browser")]


class Firefox(Browser):
    PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True,
                   "network.captive-portal-service.enabled": False,
                   "network.connectivity-service.enabled": False, "network.trr.mode": 5}

    TAKE_ERRORS = """
        const errors = Services.console.getMessageArray().filter((each) =>
            each instanceof Ci.nsIScriptError && !(each.flags & each.warningFlag) &&
            /^(data|file)/.test(each.sourceName));
        Services.console.reset();
        return errors.map((each) => each.errorMessage);
    """

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        home = Path(self.folder.name)
        (home / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n'
            for name, value in self.PREFERENCES.items()))
        self.process = subprocess.Popen(
            [shutil.which("firefox-esr") or "firefox", "--headless", "--marionette",
             "--remote-allow-system-access", "--no-remote", "--profile", home],
            env={**os.environ, "HOME": str(home)}, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL)
        try:
            self.connect(home / "MarionetteActivePort")
        except BaseException:
            self.quit()
            raise

    def connect(self, port_file):
        deadline = time.monotonic() + TIMEOUT
        while not (port_file.exists() and port_file.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline, "no Firefox"
            time.sleep(0.05)
        address = ("127.0.0.1", int(port_file.read_text()))
        with socket.create_connection(address, timeout=2 * TIMEOUT) as connection:
            self.stream = connection.makefile("rwb")
        self.receive()
        self.send("WebDriver:NewSession", timeouts={"script": TIMEOUT * 1000})
        self.resize()

    def receive(self):
        """A message is its length in decimal, a colon, and JSON."""
        length = b""
        while (character := self.stream.read(1)) != b":":
            assert character, "Firefox has gone"
            length += character
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error["message"]
        return (result or {}).get("value")

    def quit(self):
        self.process.terminate()
        self.process.wait()
        self.folder.cleanup()

    def navigate(self, url):
        self.send("WebDriver:Navigate", url=url)

    def script(self, text, *arguments):
        return self.send("WebDriver:ExecuteScript", script=text, args=arguments)

    def wait(self, text):
        self.send("WebDriver:ExecuteAsyncScript", script=text, args=[])

    def screenshot(self):
        return base64.b64decode(self.send("WebDriver:TakeScreenshot", full=False))

    def resize(self, width=WIDTH, height=HEIGHT):
        """Firefox keeps its window about 500 pixels wide at the least."""
        around = self.script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.send("WebDriver:SetWindowRect", width=width + around[0], height=height + around[1])

    def click_element(self, element):
        [reference] = element.values()
        self.send("WebDriver:ElementClick", id=reference)

    def perform(self, actions):
        self.send("WebDriver:PerformActions", **actions)

    def complaints(self):
        self.send("Marionette:SetContext", value="chrome")
        errors = self.script(self.TAKE_ERRORS)
        self.send("Marionette:SetContext", value="content")
        return errors


BROWSERS = {"chromium": Chromium, "firefox": Firefox}
