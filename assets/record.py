"""Records the README's pictures from the real binary: dashboard.gif and dashboard.png.

    cargo build --release && python3 assets/record.py

It needs what screen.py needs.
"""

import argparse
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import screen
from PIL import Image

COLUMNS, ROWS = 124, 38
SPEED = 2
FRAME_SECONDS = 0.1
MOST_BYTES = 3_000_000
ASSETS = Path(__file__).parent


@dataclass(frozen=True)
class Hold:
    """Presses keys, as tmux names them, and shows the screen that has `words` for a while."""

    keys: str
    words: str
    seconds: float


@dataclass(frozen=True)
class Play:
    """Plays up to a simulated second, then pauses."""

    until: float


SCRIPT: list[Hold | Play] = [
    Play(9),  # a wave fills the caches
    Hold("N", "Stopped", 2.5),  # back to the last preemption
    Hold("Enter", "Last pass", 3),  # its worker
    Hold("g 2 0 Enter Escape Escape 3", "where the time went", 2),
    Hold("/ p r e e m p t e d Enter Enter", "What happened", 3.5),  # why one request was slow
    Hold("1 g 2 6 Enter f j", "What if", 1.5),  # two futures, one with twice the workers
    Hold("Enter 1 2", "scale_to", 1),
    Hold("Enter", "what if:", 0.5),
    Play(44),
    Hold("", "paused", 3),
]

# What tmux captured, and the seconds for which to show it.
Frame = tuple[str, float]


def press(terminal: screen.Terminal, keys: str) -> None:
    for key in keys.split():
        terminal.press(key)
        time.sleep(0.3)


def wait_for(terminal: screen.Terminal, holds: Callable[[str], bool]) -> str:
    deadline = time.monotonic() + 120
    while not holds(capture := terminal.capture()):
        if time.monotonic() > deadline:
            raise SystemExit(f"the screen is stuck:\n{capture}")
        time.sleep(0.01)
    return capture


def clock(capture: str) -> float:
    found = re.search(r"(\d\d):(\d\d\.\d{3})", capture)
    return 60 * int(found[1]) + float(found[2]) if found else 0


def has_reached(second: float, capture: str) -> bool:
    return clock(capture) >= second


def hold(terminal: screen.Terminal, shot: Hold) -> Frame:
    press(terminal, shot.keys)
    wait_for(terminal, lambda capture: shot.words in capture and "seeking" not in capture)
    time.sleep(1)
    return terminal.capture(), shot.seconds


def play(terminal: screen.Terminal, shot: Play) -> list[Frame]:
    """Frames follow the simulated clock, so a busy machine makes the same film."""
    frames: list[Frame] = []
    now = clock(terminal.capture())
    terminal.press("Space")
    while now < shot.until:
        capture = wait_for(terminal, partial(has_reached, now + SPEED * FRAME_SECONDS))
        frames.append((capture, (clock(capture) - now) / SPEED))
        now = clock(capture)
    terminal.press("Space")
    return frames


def save_animation(frames: list[Image.Image], seconds: list[float], path: Path) -> None:
    """With one palette for all frames, each is stored as its difference from the last."""
    samples = [frame for frame, length in zip(frames, seconds, strict=True) if length >= 1]
    width, height = frames[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for index, sample in enumerate(samples):
        sheet.paste(sample, (0, height * index))
    palette = sheet.quantize(127, method=Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    duration = [round(length * 1000) for length in seconds]
    first.save(path, save_all=True, append_images=rest, duration=duration, loop=0, optimize=True)
    if path.stat().st_size > MOST_BYTES:
        raise SystemExit(f"{path} is over {MOST_BYTES} bytes; shorten the script")


def main() -> None:
    parser = argparse.ArgumentParser(description="Records the README's pictures.")
    parser.add_argument("binary", nargs="?", default=ASSETS.parent / "target/release/kvscope")
    command = [str(parser.parse_args().binary), "--paused", f"--speed={SPEED}"]
    frames: list[Frame] = []
    with screen.launch(command, COLUMNS, ROWS, screen.DARK) as terminal:
        hold(terminal, Hold("", "paused", 0))
        hold(terminal, Hold("g 3 9 Enter", "00:39.000", 0))
        still = play(terminal, Play(41))[-1][0]
        hold(terminal, Hold("r", "00:00.000", 0))
        for shot in SCRIPT:
            frames += play(terminal, shot) if isinstance(shot, Play) else [hold(terminal, shot)]

    def draw(capture: str) -> Image.Image:
        return screen.draw(capture, COLUMNS, ROWS, screen.DARK)

    draw(still).save(ASSETS / "dashboard.png", optimize=True)
    pictures = [draw(capture) for capture, _ in frames]
    save_animation(pictures, [seconds for _, seconds in frames], ASSETS / "dashboard.gif")


if __name__ == "__main__":
    main()
