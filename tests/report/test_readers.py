"""The pages on a phone, by keys, without scripts, saved, and in Firefox."""

import json
import re
import shutil
import subprocess
import threading

import numpy as np
import pytest
from playwright.sync_api import expect

import muonsight
from muonsight.report.decisions import write_decisions
from muonsight.report.page import report_page
from muonsight.screening.verdicts import Decision, Evidence, Finding
from muonsight.workflows.record import search_settings

# Each piece of visible text, with its height in pixels, its colour and the colour behind it.
TEXTS = """() => [...document.querySelectorAll("main *")]
    .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === 3))
    .map((e) => {
        const fill = (each) => getComputedStyle(each).backgroundColor;
        const behind = (each) =>
            fill(each) === "rgba(0, 0, 0, 0)" ? behind(each.parentElement) : fill(each);
        const { fontSize, color } = getComputedStyle(e);
        const size = parseFloat(fontSize) * (e.getScreenCTM?.().a ?? 1);
        return [e.textContent, size, color, behind(e)];
    })"""
# Where the pixels of the first object's blue lie on a canvas: their count, and their mean x and y.
BLUE = """async (canvas) => {
    await new Promise(requestAnimationFrame);
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let [count, x, y] = [0, 0, 0];
    for (let i = 0; i < data.length / 4; i++) {
        const [red, , blue] = data.subarray(4 * i);
        if (blue - red < 60 || (red === 0 && blue === 178)) continue; // the latter is its label
        [count, x, y] = [count + 1, x + (i % width), y + i / width];
    }
    const stretch = canvas.clientWidth / width;
    return [count, (stretch * x) / count, (stretch * y) / count];
}"""
# Playwright cannot drive Debian's Firefox, so the page tries itself and prints the outcome.
TRIAL = """<script type="module">
try {
    const find = (name) => document.querySelector(name);
    while (find("figure:has(.live):not(.ready)")) await new Promise(requestAnimationFrame);
    const [canvas, blue] = [find(".space canvas"), BLUE];
    const [before] = await blue(canvas);
    find(".tools button").click();
    find("[data-object='1']").click();
    const [after] = await blue(canvas);
    dump(`trial: zoomed ${after / before}; ${find(".readout").value}\\n`);
} catch (error) {
    dump(`trial: ${error}\\n`);
}
</script>""".replace("BLUE", BLUE)
PREFERENCES = "browser.dom.window.dump.enabled", "network.dns.disabled"


def assert_legible(page):
    """By WCAG 2's contrast ratio."""

    def luminance(colour):
        shares = np.array(re.findall(r"\d+", colour)[:3], float) / 255
        linear = np.where(shares < 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    texts = page.evaluate(TEXTS)
    assert len(texts) > 10
    for text, size, *colours in texts:
        dark, light = sorted(map(luminance, colours))
        assert size >= 11 and light / dark >= 4.5, text
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def swipe(page, at, *fingers):
    """Each finger goes from one point to another, both measured from `at` on the screen."""
    session = page.context.new_cdp_session(page)
    for share in np.linspace(0, 1, 7):
        places = [at + start + share * np.subtract(end, start) for start, end in fingers]
        points = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(places)]
        kind = "touchMove" if share else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def middle_of(element):
    element.evaluate("element => element.scrollIntoView({block: 'center'})")
    box = element.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def many(results, count):
    first, places = results["objects"][0], np.random.default_rng(0).uniform(-130, 130, (count, 3))
    each = [
        {"name": f"N{k}", "center": at.tolist(), "size": [20] * 3} for k, at in enumerate(places)
    ]
    return results | {"objects": [first | changes for changes in each]}


def test_all_text_is_legible_on_a_phone(open_report, image, results):
    group = {"through": None, "edges": [0.01], "seen": [9, 9], "expected": [9, 9]}
    check = {"passed": False, "warnings": ["A warning."], "deflections": [group]}
    assert_legible(open_report(image, many(results, 8) | {"check": check}, phone=True))


def test_a_finger_scrolls_past_a_slice_and_a_tap_reads_it(open_report, image, results):
    page = open_report(image, results, phone=True)
    canvas, readout = page.locator(".panel canvas").last, page.locator(".readout")
    at, before = middle_of(canvas), readout.inner_text()
    page.touchscreen.tap(*at)
    expect(readout).not_to_have_text(before)
    expect(readout).to_be_in_viewport(ratio=1)
    chosen, top = readout.inner_text(), page.evaluate("scrollY")
    swipe(page, at, [(-60, -60), (-60, -160)])
    page.wait_for_function("top => scrollY > top", arg=top)
    assert readout.inner_text() == chosen


def test_the_3d_view_is_pinched_panned_zoomed_by_key_and_reset(open_report, image, results):
    results["objects"] = [results["objects"][0] | {"center": [0, 0, 0]}]
    page = open_report(image, results, phone=True)
    canvas = page.locator(".space canvas")
    at, home = middle_of(canvas), canvas.evaluate(BLUE)

    def assert_view(zoom, shift):
        count, *place = canvas.evaluate(BLUE)
        assert count / home[0] == pytest.approx(zoom**2, rel=0.15)
        assert np.subtract(place, home[1:]) == pytest.approx(shift, abs=4)

    swipe(page, at, [(-30, 0), (-60, 0)], [(30, 0), (60, 0)])
    assert_view(2, [0, 0])
    page.get_by_role("button", name="Reset the view").click()
    assert_view(1, [0, 0])
    swipe(page, at, [(-30, 0), (0, 40)], [(30, 0), (60, 40)])
    assert_view(1, [30, 40])
    for key in ("0", "+", "+", "+", "-", "Shift+ArrowLeft"):
        canvas.press(key)
    assert_view(1.25**2, [-10, 0])


def test_sliders_announce_millimetres(open_report, image, results):
    slider = open_report(image, results).get_by_label("z", exact=True)
    slider.press("Home")
    expect(slider).to_have_attribute("aria-valuetext", "−145 mm")


def test_every_object_is_labelled_or_the_view_says_how_many_are_not(
    open_report, visit, image, results, tmp_path
):
    def pills(page):
        page.evaluate("""() => {
            const drawing = CanvasRenderingContext2D.prototype;
            window.pills = new Set();
            drawing.fillText = function (text) {
                if (this.fillStyle === "#ffffff") pills.add(text);
            };
        }""")
        page.locator(".space canvas").press("0")
        return page.evaluate("new Promise(requestAnimationFrame).then(() => pills.size)")

    page = open_report(image, many(results, 20))
    assert (pills(page), page.locator(".crowded").inner_text()) == (20, "")
    cube = {"shape": "box", "material": "Fe", "size": [9] * 3}
    objects = [cube | {"center": [k, 0, 0]} for k in range(60)]
    scene = json.loads(image.attrs["scene"]) | {"object": objects}
    muonsight.show(scene, output=tmp_path / "scene.html")
    page = visit(tmp_path / "scene.html")
    expect(page.locator(".crowded")).to_contain_text(f"for {60 - pills(page)} of the 60 labels")
    assert page.locator(".key li").count() == 60


def test_figures_show_without_scripts_and_a_saved_copy_works(
    open_report, visit, image, results, tmp_path
):
    page = open_report(image, results)
    buttons, saved, stripped = (
        page.get_by_role("button").count(),
        tmp_path / "a.html",
        tmp_path / "b.html",
    )
    assert page.locator("img:visible").count() == 0
    saved.write_text(page.content(), "utf-8")
    assert visit(saved).get_by_role("button").count() == buttons
    source = (tmp_path / "report.html").read_text("utf-8")
    stripped.write_text(re.sub(r"(?s)<script.*?</script>", "", source), "utf-8")
    for path in (stripped, saved):
        page = visit(path, scripts=False)
        assert page.locator("img:visible").count() == 4
        assert page.locator("canvas:visible, input:visible").count() == 0
        expect(page.locator(".scale:visible")).to_contain_text("radiation length")


def test_verdicts_are_legible_on_a_phone_with_the_gravest_first(visit, image, tmp_path):
    evidence = Evidence.of(np.random.default_rng(0).normal(0, 5, (4, 4, 4)))
    lump = Finding((10, 20, 30), "less", 50, 2.5, 1e-4, "<b>rod</b>")
    shared = {"unseen": 0, "muons": 900, "hours": 0.5, "evidence": evidence}
    decisions = [
        Decision("clear", 1, 3, [], longer=None, source="good.csv", **shared),
        Decision("inconclusive", 0.5, None, [], longer=4, source="short.csv", **shared),
        Decision("alarm", 1e-4, 3, [lump], longer=None, source="bad.csv", **shared),
    ]
    timed = {"hours": 2, "hours_from": "hits", "date": "2024-06-01", "date_from": "hits"}
    sources = {each.source: {"hours_from": "estimate"} for each in decisions} | {"good.csv": timed}
    numbers = {"false_alarm": 0.01, "mass": 10, "scan": None}
    settings = search_settings("screen", [], None, (), numbers, None, "out")
    results = {"muonsight_version": "1", "sources": sources, "settings": settings}
    scene = muonsight.load_scene(json.loads(image.attrs["scene"]))
    write_decisions(decisions, scene, results, tmp_path / "report.html")
    page = visit(tmp_path / "report.html", phone=True)
    assert_legible(page)
    expect(page.locator(".verdict")).to_contain_text("bad.csv. About 2.5 kg less matter")
    expect(page.locator(".outcome strong")).to_have_text(["ALARM", "INCONCLUSIVE", "CLEAR"])
    expect(page.locator(".scan").first).to_contain_text("in <b>rod</b>")
    expect(page.locator(".scan").first).to_contain_text("about 30 min, estimated")
    expect(page.locator(".scan").last).to_contain_text("2 h, by the hits' timesDate2024-06-01")
    assert [each.bounding_box()["width"] > 350 for each in page.locator("img").all()] == [True] * 6


def test_the_report_works_in_firefox(image, nested, tmp_path):
    if not (firefox := shutil.which("firefox-esr")):
        pytest.skip("needs firefox-esr on PATH")
    (page := tmp_path / "report.html").write_text(report_page(image, nested) + TRIAL, "utf-8")
    (tmp_path / "user.js").write_text("".join(f'user_pref("{k}", true);' for k in PREFERENCES))
    command = [firefox, "--headless", "--offline", "--profile", tmp_path, page]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, encoding="utf-8"
    ) as process:
        (patience := threading.Timer(120, process.kill)).start()
        said = next((line for line in process.stdout if "trial:" in line), "")
        patience.cancel()
        process.terminate()
    assert "70 ± 3.5 m⁻¹, or a radiation length of 14.3 mm" in said
    assert float(re.search(r"zoomed ([\d.]+)", said)[1]) == pytest.approx(1.25**2, abs=0.15)
