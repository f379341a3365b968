"""Simple frames for an environment's `render`."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw


def page(*lines: str, height: int = 0) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    """A white picture, 360 pixels wide, that starts with some lines of text; and a pen for it."""
    picture = Image.new("RGB", (360, height or 20 + 25 * len(lines)), "white")
    pen = ImageDraw.Draw(picture)
    for row, line in enumerate(lines):
        pen.text((10, 10 + 25 * row), line, "black", font_size=21)
    return picture, pen


def bars(title: str, values: Mapping[str, float], most: float) -> np.ndarray:
    """A frame with a bar for each value, from 0 to `most`."""
    picture, pen = page(title, *(f"{name}: {value:,.0f}" for name, value in values.items()))
    for row, share in enumerate(np.clip([*values.values()], 0, most) / most):
        pen.rectangle((180, 39 + 25 * row, 180 + 170 * share, 56 + 25 * row), "#0072B2")
    return np.array(picture)
