"""Runs a program in a private tmux server, and draws its screen as a picture.

Needs tmux, the fonts JetBrains Mono and DejaVu, and `pip install pillow pyte`.

    python3 assets/screen.py out.png --size 200x50 --keys Space 2 -- kvscope burst
"""

import argparse
import functools
import os
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyte
from PIL import Image, ImageColor, ImageDraw, ImageFont

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 9, 20, 15, 12
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]
# Which of left, right, up and down a box-drawing glyph reaches.
ARMS = {"─": "lr", "│": "ud", "├": "udr", "┤": "udl", "└": "ur", "┬": "lrd"}
CORNERS = {"╭": (0, 0), "╮": (1, 0), "╰": (0, 1), "╯": (1, 1)}


@dataclass(frozen=True)
class Colours:
    foreground: str
    background: str


DARK = Colours("#d5dbef", "#16171f")
LIGHT = Colours("#22252e", "#fcfcfa")


@dataclass(frozen=True)
class Terminal:
    socket: str
    columns: int
    rows: int

    def tmux(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-L", self.socket, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def press(self, key: str) -> None:
        self.tmux("send-keys", key)

    def capture(self) -> str:
        return self.tmux("capture-pane", "-p", "-e", "-N")


@contextmanager
def launch(command: Sequence[str], columns: int, rows: int, colours: Colours) -> Iterator[Terminal]:
    terminal = Terminal(f"kvscope-screen-{os.getpid()}", columns, rows)
    style = f"fg={colours.foreground},bg={colours.background}"
    shell = f"COLORTERM=truecolor {shlex.join(command)}; sleep 60"
    terminal.tmux(
        *["set", "-g", "status", "off", ";", "set", "-g", "window-style", style, ";"],
        *["new-session", "-d", "-x", str(columns), "-y", str(rows), shell],
    )
    try:
        yield terminal
    finally:
        terminal.tmux("kill-session")


@functools.cache
def font(glyph: str, bold: bool) -> ImageFont.FreeTypeFont:
    if glyph in "■□▣":
        return ImageFont.truetype("DejaVuSansMono.ttf", FONT_SIZE - 3)
    if not glyph.isascii():
        return ImageFont.truetype("DejaVuSansMono.ttf", FONT_SIZE)
    return ImageFont.truetype(f"JetBrainsMono-{'Bold' if bold else 'Regular'}.ttf", FONT_SIZE)


def draw_shape(pen: ImageDraw.ImageDraw, glyph: str) -> bool:
    """Draws a glyph that must meet its neighbours exactly, as terminals do."""
    width, height = CELL_WIDTH, CELL_HEIGHT
    x, y = width // 2, height // 2
    if "\u2800" <= glyph <= "\u28ff":
        for bit, (column, row) in enumerate(BRAILLE_DOTS):
            if ord(glyph) >> bit & 1:
                left, top = 1 + 4 * column, 1 + 5 * row
                pen.rectangle((left, top, left + 2, top + 2), fill=255)
    elif "▁" <= glyph <= "█":
        eighths = ord(glyph) - ord("▁") + 1
        pen.rectangle((0, height - height * eighths // 8, width, height), fill=255)
    elif glyph == "━":
        pen.rectangle((0, y - 1, width, y + 1), fill=255)
    elif glyph in ARMS:
        ends = {"l": (0, y), "r": (width, y), "u": (x, 0), "d": (x, height)}
        for arm in ARMS[glyph]:
            pen.line([(x, y), ends[arm]], fill=255)
    elif glyph in CORNERS:
        right, bottom = CORNERS[glyph]
        left, top = x - 40 * right, y - 40 * bottom
        pen.rounded_rectangle((left, top, left + 40, top + 40), radius=4, outline=255)
    else:
        return False
    return True


@functools.cache
def mask(glyph: str, bold: bool) -> Image.Image:
    image = Image.new("L", (CELL_WIDTH, CELL_HEIGHT))
    pen = ImageDraw.Draw(image)
    if not draw_shape(pen, glyph):
        pen.text((0, FONT_SIZE), glyph, fill=255, font=font(glyph, bold), anchor="ls")
    return image


def colour(name: str, default: str) -> str:
    if name == "default":
        return default
    name = name.removeprefix("bright")
    return name if name in ImageColor.colormap else f"#{name}"


def draw(capture: str, columns: int, rows: int, colours: Colours) -> Image.Image:
    screen = pyte.Screen(columns, rows)
    pyte.Stream(screen).feed(capture.removesuffix("\n").replace("\n", "\r\n"))
    size = (columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, colours.background)
    for row in range(rows):
        for column, cell in screen.buffer[row].items():
            ink, paper = colour(cell.fg, colours.foreground), colour(cell.bg, colours.background)
            if cell.reverse:
                ink, paper = paper, ink
            left, top = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            box = (left, top, left + CELL_WIDTH, top + CELL_HEIGHT)
            image.paste(paper, box)
            if cell.data.strip():
                image.paste(ink, box, mask(cell.data, cell.bold))
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws a program's screen as a PNG.")
    parser.add_argument("output")
    parser.add_argument("command", nargs="+")
    parser.add_argument("--size", default="120x36")
    parser.add_argument("--light", action="store_true")
    parser.add_argument("--wait", type=float, default=3, help="seconds before the first key")
    parser.add_argument("--keys", nargs="*", default=[], help="as tmux names them")
    arguments = parser.parse_args()
    columns, rows = map(int, arguments.size.split("x"))
    colours = LIGHT if arguments.light else DARK
    with launch(arguments.command, columns, rows, colours) as terminal:
        time.sleep(arguments.wait)
        for key in arguments.keys:
            terminal.press(key)
            time.sleep(0.3)
        draw(terminal.capture(), columns, rows, colours).save(arguments.output)


if __name__ == "__main__":
    main()
