"""Regenerate the README's screenshots and animation from the running dashboard."""

import argparse
import io
import time

from common import REPOSITORY_ROOT, use_empty_home
from PIL import Image

from tests.helpers.browser import BrowserTab, launch_chromium, start_server

OUTPUT_DIRECTORY = REPOSITORY_ROOT / "assets" / "pictures"

SLIDER_FRAME_COUNT = 14
KEY_PRESSES_PER_FRAME = 3
MAX_FRAME_COUNT = 50
TRAINING_FRAME_SECONDS = 0.5
ANIMATION_WIDTH = 900
ANIMATION_COLOR_COUNT = 96
FRAME_MILLISECONDS = 220
LAST_FRAME_MILLISECONDS = 2500


def capture_frame(tab: BrowserTab) -> Image.Image:
    return Image.open(io.BytesIO(tab.page.screenshot())).convert("RGB")


def save_screenshot(tab: BrowserTab, file_name: str) -> None:
    tab.page.mouse.move(0, 0)  # Hides tooltips.
    time.sleep(1)
    image = capture_frame(tab).quantize(dither=Image.Dither.NONE, method=Image.Quantize.FASTOCTREE)
    image.save(OUTPUT_DIRECTORY / file_name, optimize=True)


def record_steep_page(tab: BrowserTab) -> list[Image.Image]:
    """Return frames of moving the steepness slider, and then of training."""
    tab.wait_until("getLineLabels('trajectories').includes('Family')")
    slider = tab.page.get_by_role("slider", name="steepness")

    frames = []
    for _ in range(SLIDER_FRAME_COUNT):
        with tab.expect_data_change("trajectories"):
            for _ in range(KEY_PRESSES_PER_FRAME):
                slider.press("ArrowRight")
        time.sleep(0.4)
        frames.append(capture_frame(tab))

    tab.page.get_by_role("button", name="Train", exact=True).press("Enter")
    while not tab.page.get_by_text("finished").count() and len(frames) < MAX_FRAME_COUNT:
        frames.append(capture_frame(tab))
        time.sleep(TRAINING_FRAME_SECONDS)

    tab.page.get_by_text("finished").nth(1).wait_for()
    time.sleep(1)
    frames.append(capture_frame(tab))
    return frames


def save_animation(frames: list[Image.Image], file_name: str) -> None:
    height = ANIMATION_WIDTH * frames[0].height // frames[0].width
    images = []
    for frame in frames:
        resized_frame = frame.resize((ANIMATION_WIDTH, height), Image.Resampling.LANCZOS)
        images.append(resized_frame.quantize(ANIMATION_COLOR_COUNT))

    durations = [FRAME_MILLISECONDS] * len(images)
    durations[-1] = LAST_FRAME_MILLISECONDS
    images[0].save(OUTPUT_DIRECTORY / file_name, save_all=True, append_images=images[1:], duration=durations, loop=0)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)

    with use_empty_home() as home, launch_chromium() as browser, start_server(home / "log") as server:
        steep_tab = BrowserTab(browser, server.url, height=860)
        save_animation(record_steep_page(steep_tab), "steep.gif")
        steep_tab.page.set_viewport_size({"width": 1440, "height": 1340})
        save_screenshot(steep_tab, "steep.png")

        rollouts_tab = BrowserTab(browser, server.url, "page=rollouts", height=1300)
        rollouts_tab.page.get_by_role("slider", name="Time cursor").fill("150")
        save_screenshot(rollouts_tab, "rollouts.png")

        runs_tab = BrowserTab(browser, server.url, "page=runs&theme=dark", height=1100)
        save_screenshot(runs_tab, "runs.png")


if __name__ == "__main__":
    main()
