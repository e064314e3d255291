"""Records the README's pictures from the real binary: dashboard.gif and dashboard.png.

    cargo build --release && python3 assets/record.py

It needs what screen.py needs.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import screen
from PIL import Image

COLUMNS, ROWS = 120, 36
FRAME_SECONDS = 0.125
MOST_BYTES = 3_000_000
ASSETS = Path(__file__).parent


@dataclass(frozen=True)
class Shot:
    """Keys to press, as tmux names them, and how long to film what follows."""

    keys: str
    seconds: float


SCRIPT = [
    Shot("Space", 7),  # a wave fills the caches
    Shot("N", 2),  # back to the last preemption
    Shot("Enter", 2),  # its worker
    *[Shot(",", 0.4)] * 3,
    Shot("3", 2),  # the slowest requests
    Shot("Escape 3 Enter", 3),  # why one was slow
    Shot("1 g 4 Enter", 1),
    Shot("f", 1),  # fork, with twice the workers in one future
    Shot("j Enter", 0.5),
    Shot("1 2", 0.7),
    Shot("Enter Space", 7),
    Shot("Space", 2),
]


def press(terminal: screen.Terminal, keys: str) -> None:
    for key in keys.split():
        terminal.press(key)
        time.sleep(0.1)


def wait_for(terminal: screen.Terminal, words: str) -> None:
    deadline = time.monotonic() + 60
    while words not in terminal.capture():
        if time.monotonic() > deadline:
            raise SystemExit(f"the screen never showed {words!r}")
        time.sleep(0.1)


def film(terminal: screen.Terminal) -> list[str]:
    captures = []
    for shot in SCRIPT:
        press(terminal, shot.keys)
        start = time.monotonic()
        for frame in range(round(shot.seconds / FRAME_SECONDS)):
            time.sleep(max(0, start + frame * FRAME_SECONDS - time.monotonic()))
            captures.append(terminal.capture())
    return captures


def save_animation(frames: list[Image.Image], path: Path) -> None:
    """With one palette for all frames, each is stored as its difference from the last."""
    samples = frames[:: len(frames) // 12]
    width, height = frames[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for index, sample in enumerate(samples):
        sheet.paste(sample, (0, height * index))
    palette = sheet.quantize(127, method=Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    duration = round(FRAME_SECONDS * 1000)
    first.save(path, save_all=True, append_images=rest, duration=duration, loop=0, optimize=True)
    if path.stat().st_size > MOST_BYTES:
        raise SystemExit(f"{path} is over {MOST_BYTES} bytes; shorten the script")


def main() -> None:
    parser = argparse.ArgumentParser(description="Records the README's pictures.")
    parser.add_argument("binary", nargs="?", default=ASSETS.parent / "target/release/kvscope")
    command = [str(parser.parse_args().binary), "--paused"]
    with screen.launch(command, COLUMNS, ROWS, screen.DARK) as terminal:
        wait_for(terminal, "paused")
        press(terminal, "g 4 1 Enter")
        wait_for(terminal, "00:41.000")
        press(terminal, "Space")
        time.sleep(0.2)
        still = terminal.capture()
        press(terminal, "Space r")
        wait_for(terminal, "00:00.000")
        captures = film(terminal)

    def draw(capture: str) -> Image.Image:
        return screen.draw(capture, COLUMNS, ROWS, screen.DARK)

    draw(still).save(ASSETS / "dashboard.png", optimize=True)
    save_animation([draw(capture) for capture in captures], ASSETS / "dashboard.gif")


if __name__ == "__main__":
    main()
