import shutil

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from playwright.sync_api import sync_playwright

import raysad
from raysad import synthetic
from raysad.io.video import write_video

HOSTILE = "=</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def results(model, odd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    poses = odd.poses.set_column(0, "clip", pa.repeat(HOSTILE, len(odd.poses)))
    raysad.score(model, poses, folder, frame_size=synthetic.FRAME_SIZE)
    return folder


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        opened = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        trouble = []
        for event in ("pageerror", "dialog"):
            opened.on(event, lambda problem: trouble.append(problem))
        opened.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r))
        yield opened
        assert not trouble


def column(page, number):
    return page.locator(f"tbody td:nth-child({number})").all_inner_texts()


def test_an_operator_ranks_plays_and_rethresholds(results, page):
    page.goto((results / "report.html").as_uri())
    events = (results / "events.csv").read_text().splitlines()[1:]
    assert column(page, 3) == [line.split(",")[2] for line in events]
    assert column(page, 1) == sorted(column(page, 1), reverse=True)
    assert column(page, 2)[0] == HOSTILE and events[0].startswith(f"'{HOSTILE}")

    page.get_by_role("cell", name="odd_arm").click()
    assert "odd_arm, left arm" in page.inner_text("#caption")
    assert page.locator("#timeline rect.chosen").count() == 1
    picture = "document.getElementById('stage').toDataURL()"
    before, cursor = page.evaluate(picture), page.get_attribute(".cursor", "x1")
    page.wait_for_selector(f".cursor:not([x1='{cursor}'])", state="attached")
    assert page.evaluate(picture) != before

    page.fill("#threshold", "0")
    assert len(column(page, 3)) > len(events) + 5
    assert page.locator("#clips rect").count() == len(column(page, 3))


def test_the_crowd_report_marks_each_flagged_path(page, tmp_path):
    raysad.crowd(synthetic.crowd(HOSTILE), tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert column(page, 2) == [HOSTILE] * 4
    assert (page.locator(".flagged circle").count(), page.locator(".scatter").count()) == (4, 5)


def pictures(path):
    with av.open(path) as video:
        codec = video.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        yield from (frame.to_ndarray(format="rgb24")[::2, ::2] for frame in video.decode(video=0))


def red(picture):
    return int(((picture[..., 0] > 200) & (picture[..., 1] < 100)).sum())


def test_a_rendered_clip_is_red_only_during_alarms(model, odd, tmp_path):
    results = raysad.score(model, odd.poses.filter(pc.field("frame") < 300))
    marked = np.array([red(p) > 100 for p in pictures(raysad.render(results, tmp_path / "a.mp4"))])
    assert len(marked) == 300
    assert marked[140:185].all() and not marked[:100].any()


def test_render_covers_the_whole_footage_at_its_own_size(model, odd, tmp_path):
    results = raysad.score(model, odd.poses[20:60], frame_size=synthetic.FRAME_SIZE)
    write_video([np.full((270, 480, 3), 200, np.uint8)] * 90, tmp_path / "odd.mp4", 25)
    drawn = list(pictures(raysad.render(results, tmp_path / "a.mp4", video=tmp_path / "odd.mp4")))
    assert len(drawn) == 90
    assert drawn[40][:130].std() > 1 > drawn[80][:130].std()
    with pytest.raises(raysad.RaysadError, match="footage itself"):
        raysad.render(results, tmp_path / "odd.mp4", video=tmp_path / "odd.mp4", overwrite=True)


def test_crowds_render_as_trails(tmp_path):
    table = synthetic.crowd("plaza", 90)
    squeezed = table.group_by("track").aggregate([("frame", "min")])
    table = table.join(squeezed, "track")
    table = table.set_column(
        2, "frame", pc.divide(pc.subtract(table["frame"], table["frame_min"]), 5)
    )
    drawn = list(pictures(raysad.render(raysad.crowd(table), tmp_path / "a.mp4")))
    assert red(drawn[20]) > 100 and (drawn[20][..., 1] > 120).sum() > 1000
