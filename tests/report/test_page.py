"""The report, as a reader meets it in Chromium."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from muonsight.report.page import write_report

PIXEL = """(canvas, [x, y]) => [...canvas.getContext("2d")
    .getImageData(x * canvas.width, y * canvas.height, 1, 1).data]"""


def picture(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def test_findings_come_first_and_every_figure_is_the_results(open_report, image, results):
    page = open_report(image, results)
    expect(page.locator("h1")).to_have_text("2 objects found")
    for found in results["objects"]:
        expect(page.get_by_text(found["summary"])).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("img", name="A 3D view, A: W, B: Cu")).to_be_in_viewport(ratio=1)
    text = page.locator("main").inner_text()
    for shown in (
        "83.0%",
        "16.6%",
        "3.51 ± 0.12 mm",
        "cannot tell it from brass",
        "118,800 (99.0%)",
    ):
        assert shown in text
    assert f"reached {1 - 4 * 4 / (44 * 36):.1%}" in text
    assert results["settings"]["command"] in text


def test_the_pointer_reads_the_voxel_that_is_drawn_under_it(open_report, image, results):
    page = open_report(image, results)
    canvas, readout = page.locator(".panel canvas").first, page.locator(".readout")
    canvas.scroll_into_view_if_needed()
    box, seen = canvas.bounding_box(), set()
    for across, down in [(0.35, 0.33), (0.72, 0.5), (0.2, 0.75), (0.93, 0.06)]:
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
        text = readout.inner_text().replace("−", "-")
        x, y, z, *value = map(float, re.findall(r"-?\d+\.?\d*", text)[:4])
        truth = float(image["density"].sel(x=x, y=y, z=z))
        red, green, blue, _ = canvas.evaluate(PIXEL, [across, down])
        if np.isnan(truth):
            assert "no muon" in text
            assert red == green == blue > 100
        else:
            assert value[0] == pytest.approx(truth, rel=0.01)
            assert (truth > 200, truth > 50) == (green > 200, red > 150)
        seen.add(str(np.floor(truth)))
    assert seen == {"285.0", "70.0", "0.0", "nan"}


def test_sliders_clicks_and_badges_move_all_three_slices(open_report, image, results):
    page = open_report(image, results)
    labels, canvases = page.locator(".panel output"), page.locator(".panel canvas").all()
    before = list(map(picture, canvases))
    page.get_by_label("z", exact=True).fill("0")
    expect(labels).to_have_text(["z = −145 mm", "y = 45 mm", "x = −95 mm"])
    assert all(picture(canvas) != old for canvas, old in zip(canvases, before, strict=True))
    page.get_by_role("button", name="B").first.click()
    expect(labels).to_have_text(["z = 5 mm", "y = 5 mm", "x = 75 mm"])
    canvases[1].click(position={"x": 1, "y": 1})
    expect(labels).to_have_text(["z = 145 mm", "y = 5 mm", "x = −215 mm"])
    shown = picture(canvases[0])
    page.get_by_role("button", name="Coverage").click()
    assert picture(canvases[0]) != shown


def test_the_3d_view_turns(open_report, image, results):
    page = open_report(image, results)
    canvas = page.locator(".space canvas")
    before = picture(canvas)
    canvas.drag_to(canvas, target_position={"x": 50, "y": 50})
    page.evaluate("new Promise(requestAnimationFrame)")
    assert picture(canvas) != before


def test_what_was_fitted_is_drawn_weighed_and_claimed(open_report, image, results):
    ball = {"shape": "sphere", "material": "W", "center": [-100, 40, 20], "radius": 30}
    more = {
        "claim": "W, Au or U",
        "mass": 2.18,
        "mass_error": 0.11,
        "shape": "sphere",
        "solids": [ball],
    }
    cavity = {
        "name": "cavity 1",
        "summary": "Empty, 5 cm³.",
        "inside": "A",
        "solids": [ball | {"radius": 9}],
    }
    fitted = {
        "objects": [results["objects"][0] | more],
        "cavities": [cavity],
        "remarks": ["A lump."],
    }
    page = open_report(image, results | fitted)
    expect(page.locator("h3")).to_contain_text("W, Au or U")
    for text in ("2.18 ± 0.11 kg", "Cavity 1: Empty, 5 cm³.", "A lump."):
        expect(page.get_by_text(text, exact=True)).to_be_visible()
    drawn = json.loads(page.locator("figure.space script").text_content())["surfaces"][-1]
    assert np.linalg.norm(np.subtract(drawn["points"], ball["center"]), axis=1) == pytest.approx(
        30, abs=0.02
    )
    assert drawn["opacity"] < 1


def test_names_stay_text(open_report, image, results):
    name = "</script><b id=made>R&amp;D \"1\" 'µ' <!--"
    first = results["objects"][0]
    first |= {"name": name, "material": name, "summary": name, "probabilities": {name: 1.0}}
    first["alike"] = results["data"]["notes"] = [name]
    results["data"]["dropped"] = {name: 1}
    results["settings"] = {"hits": [name], "scene": name, "candidates": [name], "command": name}
    page = open_report(image, results)
    assert page.locator("#made").count() == 0
    assert page.locator("main").inner_text().count(name) == 15


def test_only_known_objects_of_the_scene_are_in_the_page(open_report, image, results):
    source = open_report(image, results).content()
    assert 'name = "floor"' in source
    assert "secret" not in source


def test_an_empty_scene_says_so(open_report, image, results):
    page = open_report(
        image.assign(density=image["density"].clip(0.003, 0.003)), results | {"objects": []}
    )
    expect(page.locator("h1")).to_have_text("No object found")
    assert page.locator("#materials").count() == 0
    assert max(page.locator(".panel canvas").first.evaluate(PIXEL, [0.3, 0.6])[:3]) < 30


def test_print_has_the_scene_and_takes_two_pages(open_report, image, results):
    page = open_report(image, results)
    assert 'name = "floor"' not in page.locator("main").inner_text()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 2
    page.emulate_media(media="print")
    assert 'name = "floor"' in page.locator("main").inner_text()


def test_a_letter_leads_to_its_objects_own_matter(open_report, image, nested):
    in_ball = np.sqrt((image.x - 70) ** 2 + image.y**2 + image.z**2) < 40
    page = open_report(image.assign(density=image["density"].where(~in_ball, 178)), nested)
    for letter, *words in [
        ("B", ": 70 ± 3.5 m⁻¹, or a radiation length of 14.3 mm", "In B: Cu, fitted at 14.30 ±"),
        ("C", ": 178 ± 3.5 m⁻¹, or a radiation length of 5.62 mm", "In C: Pb"),
        ("D", "At (−35, 45, 25) mm", "In D: Cu, hollow"),
        ("1", "In cavity 1"),
    ]:
        page.get_by_role("button", name=letter, exact=True).first.click()
        assert all(each in page.locator(".readout").inner_text() for each in words)
    expect(page.locator("article").nth(1)).to_contain_text("69.9 ± 2.4 m⁻¹")


def test_a_scales_marks_stand_at_their_colours(open_report, image, results):
    scale = open_report(image, results).locator(".live .scale:visible")
    ramp = scale.locator(".ramp").bounding_box()
    iron = scale.get_by_text("Fe", exact=True), 1000 / 17.57
    lengths, inverses = (row.locator("span").all() for row in scale.locator(".below").all())
    assert len(lengths) >= 4
    marks = [(mark, 1000 / float(mark.inner_text())) for mark in lengths]
    for mark, value in [iron, *marks, *((mark, float(mark.inner_text())) for mark in inverses)]:
        box = mark.bounding_box()
        share = (box["x"] + box["width"] / 2 - ramp["x"]) / ramp["width"]
        assert share == pytest.approx((value / 285) ** 0.5, abs=0.01)


def test_what_is_hollow_hides_nothing_and_says_so(open_report, image, nested):
    nested["objects"][0]["inside"] = None  # the picture goes by the solids alone
    page = open_report(image, nested)
    drawn = json.loads(page.locator("figure.space script").text_content())["surfaces"][1:]
    assert [surface["opacity"] == 1 for surface in drawn] == [True, False, True, False]
    card = page.locator("article").nth(3)
    for words in ("box, hollow, with walls 2 mm thick", "Bounding box", "Walls' volume"):
        expect(card).to_contain_text(words)
    expect(page.locator("article").nth(1)).to_contain_text("HoldsC")


def test_the_verdict_is_first_with_the_masses(open_report, image, nested):
    page = open_report(image, nested, phone=True)
    expect(page.locator(".verdict")).to_have_text("Heavy metal found: 10.40 ± 0.50 kg, in A and C")
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)
    expect(page.locator(".total")).to_have_text("29.0 ± 1.6 kg in all")


def test_exposure_date_background_and_stopped_muons_are_given(open_report, image, results):
    assert open_report(image, results).locator("header").inner_text().count("not recorded") == 2
    results["data"] |= {"hours": 2, "hours_from": "hits", "date": "2024-06-01", "date_from": "hits"}
    results["settings"] |= {"background": ["empty.csv"], "command_in_folder": "muonsight ../x"}
    stopped = {"density": 19.1, "density_error": 1.2, "effective_z": 71, "effective_z_error": 11}
    results["objects"][0] |= stopped
    text = " ".join(open_report(image, results).locator("main").inner_text().split())
    for words in (
        "2 h, by the hits' times Rate 16.5 tracks a second",
        "Date 2024-06-01",
        "Background run empty.csv",
        "folder of its results: muonsight ../x",
        "Density 19.1 ± 1.2 g/cm³ Effective Z 71 ± 11",
    ):
        assert words in text
    assert text.count("Density") == 1
    results["data"]["hours_from"] = "estimate"
    expect(open_report(image, results).locator("header")).to_contain_text("about 2 h, estimated")


def test_the_checks_figure_marks_the_angles_that_fail(open_report, image, results):
    bins = {"edges": [0.01, 0.05], "expected": [400, 200, 20]}
    bins["allowed"] = [[300, 140, 4], [520, 270, 45]]
    groups = [
        bins | {"through": None, "seen": [400, 200, 20], "fault": None},
        bins | {"through": "B", "seen": [200, 200, 40], "fault": "too broad"},
    ]
    check = {"passed": False, "warnings": ["Too broad."], "deflections": groups}
    page = open_report(image, results | {"check": check})
    chart = page.locator(".charts > div").first
    expect(chart).to_contain_text("Through B: 440 muons, too broad")
    assert page.locator(".fails").count() == chart.locator("g:first-of-type.fails").count() == 1

    def level(element):
        box = element.bounding_box()
        return box["y"] + box["height"] / 2

    marks = [level(chart.get_by_text(text, exact=True)) for text in ("½", "1", "2")]
    assert list(map(level, chart.locator("circle").all())) == pytest.approx(marks, abs=2)
    expect(page.locator(".verdict")).to_contain_text("did not pass")


def test_a_million_voxels_make_a_small_page_that_opens(visit, large_image, results, tmp_path):
    assert large_image["density"].size == 10**6
    write_report(large_image, results, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 8e6
    expect(visit(tmp_path / "report.html").locator(".readout")).to_contain_text("285 ± 14 m⁻¹")
