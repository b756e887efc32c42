"""An operator at the console, in a real browser, and a link between them that can be slowed or cut."""

import os
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

from playwright.sync_api import expect

expect.set_options(timeout=45_000)
DESKTOP = {"viewport": {"width": 1280, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True, "device_scale_factor": 2}


@contextmanager
def opened(browser, url, device=DESKTOP):
    context, errors = browser.new_context(**device), []
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url)
    try:
        yield page
        assert not errors
    finally:
        context.close()


def until_live(page):
    expect(page.locator("#health")).to_contain_text("camera is working")
    expect(page.locator("#views.stale")).to_have_count(0)


def on_screen(page, x, y, camera="rgb", height=512):
    bounds = page.locator(f"#{camera} canvas").bounding_box()
    return bounds["x"] + x * bounds["height"] / height, bounds["y"] + y * bounds["height"] / height


def drag(page, box, meanwhile=lambda: None):
    page.mouse.move(*on_screen(page, box.x, box.y))
    page.mouse.down()
    page.mouse.move(*on_screen(page, box.x + box.w, box.y + box.h), steps=3)
    meanwhile()
    page.mouse.up()


def screenshot(page, name):
    """Kept where SCREENSHOTS names a folder."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Relay(socketserver.ThreadingTCPServer):
    """Between the browser and a console on loopback."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.bytes_a_second, self.is_cut = port, float("inf"), False
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()  # Or its thread would spin on the closed socket for the rest of the run.
        super().server_close()

    def finish_request(self, near, _):
        with socket.create_connection(("127.0.0.1", self.port)) as far:
            threading.Thread(target=self._pass_on, args=(near, far), daemon=True).start()
            self._pass_on(far, near)

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(2048)) and not self.is_cut:
                time.sleep(len(data) / self.bytes_a_second)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
