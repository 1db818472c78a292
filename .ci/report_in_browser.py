"""Checks --report pages in Chromium. Given DIRECTORY, it leaves their screenshots there.

Usage: report_in_browser.py BINARIES [DIRECTORY]
"""

import base64
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PROJECT_DIR = Path(__file__).resolve().parent.parent
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--lang=en-US",
]
SCREENS = {"projector": (1920, 1080), "laptop": (1440, 900), "small laptop": (1024, 700), "phone": (390, 844)}
TAB_KEY, ENTER_KEY, ESCAPE_KEY, LEFT_KEY, RIGHT_KEY = "\ue004", "\ue007", "\ue00c", "\ue012", "\ue014"


class Browser:
    """As much of WebDriver as these checks need."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.width = 0
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send_request(self, path: str, method: str = "POST", **fields: object) -> Any:  # noqa: ANN401 (it is JSON)
        body = json.dumps(fields).encode() if method == "POST" else None
        request = urllib.request.Request(self.address + path, body, method=method)
        with self.opener.open(request, timeout=120) as response:
            return json.load(response)["value"]

    def evaluate(self, expression: str, *args: object) -> Any:  # noqa: ANN401 (it is JSON)
        return self.send_request("/execute/sync", script=f"return {expression}", args=args)

    def call_devtools(self, command: str, **parameters: object) -> Any:  # noqa: ANN401 (it is JSON)
        return self.send_request("/goog/cdp/execute", cmd=command, params=parameters)

    def emulate_screen(self, screen: str, colour_scheme: str) -> None:
        self.width, height = SCREENS[screen]
        metrics = {"width": self.width, "height": height, "deviceScaleFactor": 1, "mobile": screen == "phone"}
        self.call_devtools("Emulation.setDeviceMetricsOverride", **metrics)
        self.call_devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": colour_scheme}])

    def press_keys(self, *keys: str) -> None:
        key_events = [{"type": kind, "value": key} for key in keys for kind in ["keyDown", "keyUp"]]
        self.send_request("/actions", actions=[{"type": "key", "id": "keyboard", "actions": key_events}])

    def get_texts(self, selector: str) -> list[str]:
        script = "[...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return list(self.evaluate(script, selector))

    def find_element(self, selector: str, text: str) -> str:
        elements = self.send_request("/elements", using="css selector", value=selector)
        (element_id,) = elements[self.get_texts(selector).index(text)].values()
        return f"/element/{element_id}"


@contextmanager
def open_browser(profile_directory: Path) -> Iterator[Browser]:
    command = ["chromedriver", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver:
        try:
            assert driver.stdout
            port_matches = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            browser = Browser(f"http://127.0.0.1:{next(filter(None, port_matches))[1]}")
            root_flags = ["--no-sandbox"] if os.geteuid() == 0 else []
            flags = [*CHROMIUM_FLAGS, f"--user-data-dir={profile_directory}", *root_flags]
            capabilities = {
                "goog:chromeOptions": {"args": flags},
                "goog:loggingPrefs": {"browser": "ALL"},
            }
            session = browser.send_request("/session", capabilities={"alwaysMatch": capabilities})
            browser.address += f"/session/{session['sessionId']}"
            try:
                yield browser
            finally:
                browser.send_request("", "DELETE")
        finally:
            driver.terminate()


def assert_equal(actual: object, expected: object) -> None:
    assert actual == expected, f"\n     got {actual}\nexpected {expected}"


class ReportChecks:
    def __init__(self, browser: Browser, binary_directory: Path, scratch: Path, screenshot_directory: str | None) -> None:
        self.browser, self.binary_directory, self.scratch, self.screenshot_directory = browser, binary_directory, scratch, screenshot_directory

    def open_report(self, job: str, *args: str, traced_job: str = "", output_path: str = "-") -> None:
        report_file = self.scratch / "run.html"
        output = ["-output", "-"] if job == "stream-job" else [output_path]
        command = [str(self.binary_directory / job), *args, *output, "-q", "--report", report_file.name]
        environment = {**os.environ, "TRACED_JOB": traced_job}
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.scratch, env=environment)
        self.browser.send_request("/url", url=report_file.as_uri())

    def write_file(self, name: str, text: str) -> str:
        (self.scratch / name).write_text(text, encoding="utf-8")
        return name

    def copy_sample(self, job: str) -> str:
        shutil.copytree(PROJECT_DIR / job / "sample", self.scratch / job / "sample", dirs_exist_ok=True)
        return f"{job}/sample"

    def click(self, selector: str, text: str) -> None:
        self.browser.send_request(self.browser.find_element(selector, text) + "/click")

    def get_caption(self) -> str:
        return self.browser.get_texts("#sentence")[0]

    def count_visible_phases(self) -> int:
        visibility_predicate = "e => e.checkVisibility({visibilityProperty: true})"
        return int(self.browser.evaluate(f"[...document.querySelectorAll('.column')].filter({visibility_predicate}).length"))

    def check_view(self, name: str, *, full_page: bool = False) -> None:
        """Checks what must hold of every view, and takes its screenshot."""
        browser = self.browser
        browser.evaluate("document.getAnimations().forEach(animation => animation.finish())")
        # A script error or a blocked request would be logged.
        assert_equal(browser.send_request("/se/log", type="browser"), [])
        assert_equal(browser.evaluate("document.documentElement.scrollWidth"), browser.width)
        truncation_predicate = "e => e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 0"
        text_elements = "[...document.querySelectorAll('.node, .name, .amount, h2, h3, p')]"
        assert_equal(browser.evaluate(f"{text_elements}.filter({truncation_predicate}).map(e => e.textContent)"), [])
        assert_equal(re.findall("undefined|NaN|null", browser.evaluate("document.body.innerText")), [])
        if self.screenshot_directory:
            image = browser.call_devtools("Page.captureScreenshot", captureBeyondViewport=full_page)["data"]
            Path(self.screenshot_directory, f"{name}.png").write_bytes(base64.b64decode(image))

    def check_playback_on_projector_and_phone(self) -> None:
        browser = self.browser
        names = {
            "en": ["Input", "Map", "Combine", "Shuffle", "Reduce"],
            "zh": ["输入", "Map 阶段", "Combine 阶段", "Shuffle 阶段", "Reduce 阶段"],
        }
        for screen, scheme, language in itertools.product(["projector", "phone"], ["light", "dark"], names):
            browser.emulate_screen(screen, scheme)
            self.open_report("invert-index", self.copy_sample("invert-index"), "--reducers=2")
            if language == "zh":
                self.click("#language", "中文")
            view_name = f"{screen}-{scheme}-{language}"
            red_channel = int(re.findall(r"\d+", browser.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
            assert_equal(red_channel < 128, scheme == "dark")
            font_size = browser.evaluate("parseFloat(getComputedStyle(document.querySelector('.node')).fontSize)")
            assert font_size >= (20 if screen == "projector" else 14), font_size
            assert_equal(self.count_visible_phases(), 5)
            self.check_view(view_name, full_page=True)

            for phase_number, name in enumerate(names[language], start=1):
                browser.press_keys(RIGHT_KEY)
                assert browser.evaluate("document.querySelector('.current .node').getAnimations().length"), "no motion"
                assert self.get_caption().startswith(f"{phase_number}/5 {name}"), self.get_caption()
                assert_equal(self.count_visible_phases(), phase_number)
                self.check_view(f"{view_name}-{phase_number}")
                heading_top = browser.evaluate("document.querySelector('.current h2').getBoundingClientRect().top")
                player_rect = browser.evaluate("document.getElementById('player').getBoundingClientRect().toJSON()")
                assert 0 <= player_rect["top"] < player_rect["bottom"] <= heading_top < SCREENS[screen][1] - 100, (player_rect, heading_top)
            browser.press_keys(LEFT_KEY)
            assert_equal(self.count_visible_phases(), 4)
            self.click("#back", browser.get_texts("#back")[0])
            assert_equal(self.count_visible_phases(), 3)
            self.click("#next", browser.get_texts("#next")[0])
            assert_equal(self.count_visible_phases(), 4)
            browser.press_keys(ESCAPE_KEY)
            assert_equal(self.count_visible_phases(), 5)

    def check_keyboard_navigation(self) -> None:
        self.open_report("anagram", self.copy_sample("anagram"))
        self.browser.press_keys(TAB_KEY, TAB_KEY, ENTER_KEY)
        assert_equal(self.browser.evaluate("document.documentElement.dataset.theme"), "dark")
        self.browser.press_keys(TAB_KEY, TAB_KEY, TAB_KEY, TAB_KEY, ENTER_KEY)
        assert_equal(self.browser.get_texts(".node.lit")[-1], "act⇥act,cat")

    def check_click_highlights_one_path(self) -> None:
        self.open_report("invert-index", self.copy_sample("invert-index"), "--reducers=2")
        assert_equal(self.browser.get_texts("#command"), ["invert-index invert-index/sample --reducers=2 - -q --report run.html"])
        self.click(".node", "<(rust, b.txt), 1>")
        path = [
            "@18welcome⇥to⇥rust",
            "@13rust⇥says⇥welcome",
            *["<(rust, a.txt), 1>", "<(rust, b.txt), 1>"] * 2,
            "rust [<a.txt, 1>, <b.txt, 1>]",
            "rust⇥a.txt->1,b.txt->1",
        ]
        assert_equal(self.browser.get_texts(".node.lit"), path)
        assert_equal(len(self.browser.get_texts("path.lit[d]")), 7)
        self.browser.press_keys(ESCAPE_KEY)
        assert_equal(self.browser.get_texts(".lit"), [])
        self.click("#hottest .name", "welcome")
        assert_equal(self.browser.get_texts(".node.lit")[-1], "welcome⇥a.txt->2,b.txt->2")
        self.browser.evaluate("scrollTo(0, 0)")

    def check_playback_across_chained_jobs(self) -> None:
        self.open_report("traced-job", self.write_file("numbers.txt", "a\t900\nb\t7\na\t100\n"), traced_job="chain")
        jobs = [
            "Step 1: sum",
            "Step 2: halve",
            "Step 3: halve",
            "… 7 rounds not shown",
            "Step 11: halve",
            "Step 12: sort",
        ]
        assert_equal(self.browser.get_texts("#jobs > *"), jobs)
        self.browser.press_keys(*[RIGHT_KEY] * 5)
        assert_equal(self.browser.get_texts("[aria-current=true]"), ["Step 2: halve"])
        assert_equal(self.browser.get_texts(".current .node"), ["@0a⇥1000", "@7b⇥7"])
        self.browser.press_keys(LEFT_KEY)
        assert_equal(self.browser.get_texts(".current .node"), ["a⇥1000", "b⇥7"])

    def check_key_lineage_across_chained_jobs(self) -> None:
        browser = self.browser
        (self.scratch / "docs").mkdir()
        self.write_file("docs/a.txt", "rust is fast\n")
        self.write_file("docs/b.txt", "java is too\n")
        self.open_report("tf-idf", "docs")
        hue_script = "[...document.querySelectorAll('.node.keyed')].find(e => e.textContent.includes(arguments[0])).style.cssText"
        first_step, second_step, last_step = browser.get_texts("#jobs button")
        self.click(".node", "<(rust, a.txt), 1>")
        written_line = browser.get_texts(".node.lit")[-1]
        first_hue = browser.evaluate(hue_script, "rust")
        self.check_view("chain-forwards-1", full_page=True)

        self.click("#jobs button", second_step)
        assert self.get_caption().startswith(f"{second_step}The path of step 1's key (rust, a.txt)"), self.get_caption()
        assert browser.get_texts(".node.lit")[0].endswith(written_line), browser.get_texts(".node.lit")
        assert not any("b.txt" in text for text in browser.get_texts(".node.lit"))
        assert browser.evaluate(hue_script, "rust") != first_hue, "another key has the selected key's colour"
        self.check_view("chain-forwards-2", full_page=True)
        self.click("#jobs button", last_step)
        assert browser.get_texts(".node.lit")[-1].startswith("rust"), browser.get_texts(".node.lit")
        self.check_view("chain-forwards-3", full_page=True)

        self.click("#hottest .name", "java")
        browser.press_keys(RIGHT_KEY, *[LEFT_KEY] * 6)
        assert self.get_caption().startswith(f"{first_step} · 5/5 Reduce"), self.get_caption()
        assert_equal(browser.get_texts(".node.lit")[0], "@0java is too")
        assert not any("a.txt" in text for text in browser.get_texts(".node.lit"))
        self.check_view("chain-backwards")

    def check_key_lineage_across_omitted_rounds(self) -> None:
        self.open_report("traced-job", self.write_file("numbers.txt", "a\t900\nb\t7\na\t100\n"), traced_job="chain")
        self.click(".node", "<b, 7>")
        self.click("#jobs button", "Step 12: sort")
        assert_equal(self.browser.get_texts(".node.lit"), ["@4b⇥0", "<b, 0>", "b [0]", "b⇥0"])

    def check_key_lineage_in_streaming_job(self) -> None:
        browser = self.browser
        self.write_file("mapper.py", "import sys\nfor word in sys.stdin.read().split():\n    print(word, 1, sep='\\t')\n")
        self.write_file(
            "reducer.py",
            "import collections, sys\n"
            "for word, count in collections.Counter(line.split()[0] for line in sys.stdin).items():\n"
            "    print(word, count, sep='\\t')\n",
        )
        text = self.write_file("words.txt", "the cat sat on the mat\nthe dog did not sit\n")
        script_options = ["-files", "mapper.py,reducer.py", "-mapper", "python3 mapper.py", "-reducer", "python3 reducer.py"]
        self.open_report("stream-job", *script_options, "-input", text, "-numReduceTasks", "6")
        assert_equal(browser.get_texts(".box h3")[-12:], [f"reducer {n}" for n in range(6)] + [f"part-0000{n}" for n in range(6)])
        assert self.get_caption().startswith("Every record of this job is shown."), self.get_caption()
        assert "cannot be attributed" in browser.get_texts(".scope")[0]
        self.click("#hottest .name", "the")
        assert_equal(browser.get_texts(".node.lit"), [*["<the, 1>"] * 3, "the [1, 1, 1]", "the⇥3"])
        assert_equal(len(browser.get_texts("#reducerTimes .bar")), 6)

    def check_combiner_script_description(self) -> None:
        text = self.write_file("pairs.txt", "a\t1\na\t2\nb\t3\n")
        for combiner, count in [("cat", 3), ("sed p", 6)]:
            self.open_report(
                "stream-job", "-Dmapreduce.job.maps=1", "-input", text, "-mapper", "cat", "-combiner", combiner
            )
            self.browser.press_keys(*[RIGHT_KEY] * 3)
            assert self.get_caption().endswith(f"read 3 records in 2 groups and wrote {count} records."), self.get_caption()

    def check_named_outputs_description(self) -> None:
        self.open_report("log-split", "--match=ERROR", self.write_file("log.txt", "ERROR\nok\nok\n"), output_path="logs")
        assert_equal(
            self.browser.get_texts("#timeline .phases .summary")[-2:], ["read, map and write", "sync and rename the output"]
        )
        self.browser.press_keys(*[RIGHT_KEY] * 2)
        assert "named outputs: 1 to match, 2 to other." in self.get_caption(), self.get_caption()

    def check_summary_links_to_panels(self) -> None:
        browser = self.browser
        top_offset_script = "document.getElementById(arguments[0]).getBoundingClientRect().top"
        assert browser.evaluate(top_offset_script, "overview") < 300
        assert_equal(browser.get_texts("#overview dt")[1:], ["Slowest reducer", "Largest reducer"])
        self.check_view("large-run-summary")
        self.click("#overview a", "Partitions")
        assert 0 < browser.evaluate(top_offset_script, "partitions") < 600
        assert "after the combiner" in browser.get_texts("#partitions .summary")[0]
        browser.evaluate("scrollTo(0, 0)")

    def check_markup_is_escaped(self) -> None:
        words = [
            "</script><script>document.title='x'</script>",
            "<!--<script>",
            "<img/src=x/onerror=alert(1)>",
            "&lt;{data}${run}`\"'\\",
        ]
        name = '<img src=x onerror="alert(1)">.txt'
        self.open_report("kv-text", self.write_file(name, "\n".join(words)))
        assert_equal(sorted(self.browser.get_texts("#hottest .name")), sorted(words))
        assert_equal(self.browser.get_texts(".box h3")[0], name)
        assert_equal(len(self.browser.get_texts("img, script")), 2)
        self.click("#hottest .name", words[0])
        assert_equal(self.browser.get_texts(".node.lit")[-1], words[0] + "⇥1")
        assert_equal(self.browser.evaluate("document.title"), "kv-text: MapReduce report")

    def check_chinese_text(self) -> None:
        text = self.write_file("课文.txt", "我们学习大数据\n大数据需要分布式计算\n")
        self.open_report("invert-index", text, "--words=chinese", "--reducers=3")
        self.click("#hottest .name", "数据")
        assert_equal(self.browser.get_texts(".node.lit")[-1], "数据⇥课文.txt->2")

    def check_arabic_key_precedes_values(self) -> None:
        self.open_report("kv-text", self.write_file("arabic.txt", "سلام\n" * 3), "--no-combiner")
        script = """[...'م[]'].map(character => {
            const text = document.querySelectorAll('.stage')[2].querySelector('.node span').firstChild;
            const range = new Range(), offset = text.data.indexOf(character);
            range.setStart(text, offset), range.setEnd(text, offset + 1);
            return range.getBoundingClientRect().left;
        })"""
        left_offsets = self.browser.evaluate(script)
        assert_equal(left_offsets, sorted(left_offsets))

    def check_long_keys_in_narrow_viewport(self) -> None:
        self.open_report("kv-text", self.write_file("long.txt", f"{'long' * 60}\nshort\n" * 12), "--reducers=17")
        assert_equal(len(self.browser.get_texts("#partitions .bar")), 17)
        assert any(text.endswith("long⇥12") for text in self.browser.get_texts(".node")), "the count is cut off"
        for screen in ["phone", "small laptop"]:
            self.browser.emulate_screen(screen, "light")
            self.check_view(f"long-keys-{screen}", full_page=True)

    def check_large_run_with_spills(self) -> None:
        lines = (f"{'hot' if n % 4 == 0 else n} rest\n" for n in range(400_000))
        spill_option = "-Dmr.shuffle.memory.bytes=1000000"
        self.open_report("kv-text", self.write_file("large.txt", "".join(lines)), spill_option, "--reducers=65535")
        assert_equal(self.browser.get_texts("#hottest .amount")[:2], ["100,000", "1"])
        assert "sort and spill" in self.browser.get_texts(".works span")
        assert_equal(len(self.browser.get_texts("#partitions .bar")), 32)
        self.check_summary_links_to_panels()
        self.click("#hottest .name", "hot")
        assert_equal(self.browser.get_texts(".node.lit")[-1], "hot⇥100000")
        self.click("#language", "中文")

    def check_map_only_job(self) -> None:
        self.open_report("anagram", self.copy_sample("anagram"), "--reducers=0")
        assert_equal(self.browser.get_texts("#flow h2"), ["Input", "Map"])
        assert_equal(self.browser.get_texts(".box h3"), ["words.txt", "mapper → part-m-00000"])
        assert "reducer" not in self.browser.evaluate("document.querySelector('main').innerText").lower()

    def check_empty_input(self) -> None:
        self.open_report("number-sort", self.write_file("empty.txt", ""))
        assert_equal(self.browser.get_texts(".node"), ["(no input)", "(nothing)"])
        assert_equal(self.browser.get_texts("#counters td")[:2], ["Map input records", "0"])
        self.browser.press_keys(*[RIGHT_KEY] * 5)


def main(binary_directory: str, screenshot_directory: str | None = None) -> None:
    if screenshot_directory:
        Path(screenshot_directory).mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_browser(Path(scratch, "profile")) as browser,
    ):
        checks = ReportChecks(browser, Path(binary_directory).resolve(), Path(scratch), screenshot_directory)
        for check in [
            checks.check_playback_on_projector_and_phone,
            checks.check_keyboard_navigation,
            checks.check_click_highlights_one_path,
            checks.check_playback_across_chained_jobs,
            checks.check_key_lineage_across_chained_jobs,
            checks.check_key_lineage_across_omitted_rounds,
            checks.check_key_lineage_in_streaming_job,
            checks.check_combiner_script_description,
            checks.check_named_outputs_description,
            checks.check_markup_is_escaped,
            checks.check_chinese_text,
            checks.check_arabic_key_precedes_values,
            checks.check_long_keys_in_narrow_viewport,
            checks.check_large_run_with_spills,
            checks.check_map_only_job,
            checks.check_empty_input,
        ]:
            browser.emulate_screen("laptop", "light")
            check()
            checks.check_view(check.__name__, full_page=True)
            print(f"ok: {check.__name__}")


if __name__ == "__main__":
    main(*sys.argv[1:])
