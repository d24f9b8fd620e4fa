"""Runs plans in Chromium, through Playwright: WebGPU with a second compiler, Tint.

runner.js does the work, here and in the lab's pages. Nothing here limits time, so use it as
`samebits.runners.isolated` does.
"""

import base64
import json
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samebits.adapter import RECORDED_LIMITS, Adapter
from samebits.errors import CompileError, DeviceError, Unsupported
from samebits.evidence.format.records import adapter_from_document
from samebits.plan import Plan
from samebits.runners.browser.scripts import link
from samebits.runners.subgroups import WIDE, width_plan

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Playwright

BACKEND = "Chromium"

_FOLDER = Path(__file__).parent
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = (
    "--enable-unsafe-webgpu",
    # The adapter then gives its device's and its driver's names, which a page is denied.
    "--enable-webgpu-developer-features",
    # Tint then zeroes workgroup memory with a loop. SwiftShader is slow to compile the other way.
    "--disable-dawn-features=use_vulkan_zero_initialize_workgroup_memory_extension",
)
_PIECE = 2**22
_ERRORS = {error.__name__: error for error in (DeviceError, Unsupported, CompileError)}


class NoChromium(DeviceError):
    """There is no Chromium to run."""


def browser_adapters() -> list[Adapter]:
    """What Chromium offers. There is nothing without the `browser` extra, or without Chromium."""
    if not find_spec("playwright"):
        return []
    try:
        with closing(_Page()) as page:
            return page.adapters
    except NoChromium:
        return []


def runner_setup() -> dict[str, Any]:
    """What runner.js needs of ours: the limits to record, and the test for `subgroups-32`."""
    plan = width_plan()
    expected = base64.b64encode(WIDE).decode()
    probe = {"plan": plan.document(), "source": plan.modules[0].source, "expected": expected}
    return {"limits": RECORDED_LIMITS, "widthProbe": probe}


def launch_chromium(playwright: "Playwright") -> "Browser":
    """The one that $SAMEBITS_CHROMIUM names, else the system's, else Playwright's own."""
    found = filter(None, map(shutil.which, (*_PROGRAMS, playwright.chromium.executable_path)))
    if not (program := os.environ.get("SAMEBITS_CHROMIUM") or next(found, None)):
        raise NoChromium("Chromium is not installed; `playwright install chromium` fetches it")
    flags = [*_FLAGS, *shlex.split(os.environ.get("SAMEBITS_CHROMIUM_FLAGS", ""))]
    return playwright.chromium.launch(executable_path=program, args=flags)


class BrowserRunner:
    """One of Chromium's adapters. After the browser has failed, the next plan gets a new one."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.user_agent: str | None = None
        self._page: _Page | None = None

    def run(self, plan: Plan, read: Iterable[str]) -> dict[str, bytes]:
        names = list(read)
        sizes = {buffer.name: buffer.size for buffer in plan.buffers}
        page = self._page = self._page or _Page()
        self.user_agent = page.user_agent
        try:
            if self.adapter not in page.adapters:
                raise DeviceError(f"the adapter {self.adapter.name} is not on this machine")
            for sha256, data in plan.blobs().items():
                page.put(sha256, data)
            index = page.adapters.index(self.adapter)
            if not (error := page.call("run", index, plan.document(), names)):
                return {name: page.get(name, sizes[name]) for name in names}
        except DeviceError:
            self.close()
            raise
        kind, message = error
        raise _ERRORS[kind](message)

    def close(self) -> None:
        if self._page:
            self._page.close()
            self._page = None


class _Page:
    """A Chromium with driver.js loaded."""

    def __init__(self) -> None:
        from playwright.sync_api import sync_playwright

        with _explained(), ExitStack() as stack:
            browser = launch_chromium(stack.enter_context(sync_playwright()))
            stack.callback(browser.close)
            page = browser.new_page()
            page.goto((_FOLDER / "blank.html").as_uri())
            self._driver = page.evaluate_handle(link(_FOLDER / "driver.js"))
            self.user_agent: str = page.evaluate("navigator.userAgent")
            found = self.call("open", runner_setup(), BACKEND, f"{BACKEND} {browser.version}")
            self.adapters = [adapter_from_document(a["adapter"], a["substrate"]) for a in found]
            self._stack = stack.pop_all()

    def call(self, function: str, *arguments: object) -> Any:
        """Arguments cross as JSON text, which is far quicker than Playwright's own encoding."""
        with _explained():
            return self._driver.evaluate(
                "(driver, [name, json]) => driver[name](...JSON.parse(json))",
                [function, json.dumps(arguments)],
            )

    def put(self, sha256: str, data: bytes) -> None:
        for start in range(0, len(data), _PIECE):
            self.call("put", sha256, base64.b64encode(data[start : start + _PIECE]).decode())

    def get(self, name: str, size: int) -> bytes:
        pieces = (self.call("get", name, at, at + _PIECE) for at in range(0, size, _PIECE))
        return b"".join(map(base64.b64decode, pieces))

    def close(self) -> None:
        self._stack.close()


@contextmanager
def _explained() -> Iterator[None]:
    from playwright.sync_api import Error

    try:
        yield
    except Error as error:
        raise DeviceError(f"Chromium failed: {error.message.splitlines()[0]}") from error
