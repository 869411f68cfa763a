"""Drives the system's Firefox through WebDriver BiDi. Playwright 1.66 sends it a command that Firefox 157 lacks."""

import itertools
import json
import re
import subprocess
import time
from contextlib import closing, contextmanager

import websocket

TIMEOUT_SECONDS = 180


def wait_until(get_result, description, timeout_seconds=TIMEOUT_SECONDS):
    """Return the first true result of `get_result`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := get_result()):
        assert time.monotonic() < deadline, f"Timed out waiting for {description}"
        time.sleep(0.2)
    return result


class FirefoxPage:
    """A tab. `goto`, `evaluate` and `wait_for_function` are those of Playwright's page, for JSON values."""

    def __init__(self, connection):
        self._connection, self._command_ids = connection, itertools.count(1)
        self._send_command("session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": "accept"}})
        self._context = self._send_command("browsingContext.create", type="tab")["context"]
        viewport = {"width": 1400, "height": 2600}
        self._send_command("browsingContext.setViewport", context=self._context, viewport=viewport)

    def _send_command(self, method, **parameters):
        self._connection.send(json.dumps({"id": next(self._command_ids), "method": method, "params": parameters}))
        reply = json.loads(self._connection.recv())
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self._send_command("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, script, argument=None):
        expression = f"""(async (value) => JSON.stringify(
            await (typeof value === "function" ? value({json.dumps(argument)}) : value) ?? null))({script})"""
        target = {"context": self._context}
        result = self._send_command("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert result["type"] == "success", result
        return json.loads(result["result"]["value"])

    def wait_for_function(self, expression, timeout=TIMEOUT_SECONDS * 1000):
        return wait_until(lambda: self.evaluate(expression), expression, timeout / 1000)

    def read_element(self, selector, text, attribute):
        """Wait for a visible element that matches `selector` and contains `text`, and return its `attribute`."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        is_match = f"element => element.checkVisibility() && element.textContent.includes({json.dumps(text)})"
        return self.wait_for_function(f"{elements}.find({is_match})?.{attribute}", timeout=60_000)

    def wait_for_text(self, selector, text):
        """Return the whole text of the element that matches `selector` and contains `text`."""
        return self.read_element(selector, text, "textContent")

    def click(self, selector, text):
        """Click the element that matches `selector` and contains `text`, with the mouse."""
        box = self.read_element(selector, text, "getBoundingClientRect()")
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        actions = [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        mouse = {"type": "pointer", "id": "mouse", "actions": actions}
        self._send_command("input.performActions", context=self._context, actions=[mouse])


@contextmanager
def open_firefox(executable, working_directory):
    """Start Firefox with a new profile in `working_directory`, and yield a page."""
    log, profile = working_directory / "firefox.txt", working_directory / "profile"
    profile.mkdir()
    with log.open("w") as output:
        command = [executable, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        url = wait_until(lambda: re.search(r"listening on (ws://\S+)", log.read_text()), f"a URL in {log}")[1]
        connection = websocket.create_connection(f"{url}/session", TIMEOUT_SECONDS, suppress_origin=True)
        with closing(connection):
            yield FirefoxPage(connection)
    finally:
        process.terminate()
        process.wait(60)
