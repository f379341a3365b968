"""What every small experiment is made of: a canvas, and sliders over it."""

import functools
import html
import io
import traceback
from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets as widgets
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlkit.curves import style
from rlkit.display.frontend import Pictured


def canvas(title: str, columns: int = 1, **subplots: Any) -> tuple[style.Figure, Any]:
    """Axes under a title that states the result. Fixed margins halve the cost of a redraw."""
    figure, axes = style.new_figure(1, columns, size=(8.0, 3.7), layout=None, **subplots)
    figure.subplots_adjust(left=0.1, right=0.975, bottom=0.15, top=0.88, wspace=0.27)
    figure.suptitle(title, fontsize=style.FONT_SIZE + 1, color=style.INK)
    return figure, axes


def legend(axes: Axes, where: Any, columns: int = 1) -> None:
    """A legend that stays put while a slider moves."""
    axes.legend(
        loc=where,
        ncols=columns,
        fontsize=style.FONT_SIZE - 2,
        labelcolor=style.INK,
        facecolor="white",
        edgecolor=style.GRID,
    )


class Slider:
    """One control: its label, the values that it can take, where it starts, and a line of help."""

    def __init__(
        self, label: str, values: Iterable[Any], start: Any = None, help: str = ""
    ) -> None:
        self.label, self.values, self.help = label, list(values), help
        self.texts = [f"{v:g}" if isinstance(v, float) else str(v) for v in self.values]
        if not self.values:
            raise ValueError(f"The slider {label!r} has no values. Give it at least one.")
        self.start = self.values[0] if start is None else start
        if self.start not in self.values:
            raise ValueError(
                f"The slider {label!r} cannot start at {start!r}: use one of its values."
            )


class Sliders(Pictured):
    """A picture that follows its controls. As a cell's last value, it shows itself."""

    def __init__(self, draw: Callable[..., Figure], controls: dict[str, Slider]) -> None:
        self._draw, self.sliders = draw, controls
        self.picture_at = functools.lru_cache(maxsize=128)(self._render)
        self.controls, rows = control_rows(controls)
        self.error = ""
        # The first picture is drawn unguarded, so that a broken cell fails like any other.
        self.picture = self.picture_at(*(slider.start for slider in controls.values()))
        self._image = widgets.Image(value=self.picture, layout={"max_width": "100%"})
        self._notice = widgets.HTML()
        picture = widgets.Box([self._image], layout={"align_items": "flex-start"})
        self.widget = widgets.VBox([*rows, self._notice, picture])
        for control in self.controls.values():
            control.observe(self._redraw, "value")

    def _render(self, *values: Any) -> bytes:
        return png(self._draw(**dict(zip(self.controls, values))))

    def _redraw(self, change: Any) -> None:
        try:
            self.picture = self.picture_at(*(control.value for control in self.controls.values()))
            self.error = ""
        except Exception as error:  # raised from a callback, it would reach no cell
            self.error = "".join(traceback.format_exception(error, limit=-2))
        self._image.value = self.picture
        self._notice.value = f"<pre>{html.escape(self.error)}</pre>" if self.error else ""

    def still(self) -> bytes:
        return self.picture


def sliders(draw: Callable[..., Figure], /, **controls: Slider) -> Sliders:
    """Show `draw(**values)` under one slider for each keyword.

    Pictures are remembered by position, so `draw` must depend on nothing else that changes.
    Where widgets cannot run, the starting picture is shown by itself.
    """
    for name, slider in controls.items():
        if not isinstance(slider, Slider):
            raise TypeError(f"{name}= must be a Slider, as in Slider({name!r}, [1, 2, 3]).")
    return Sliders(draw, controls)


def control_rows(sliders: dict[str, Slider]) -> tuple[dict[str, Any], list[widgets.HBox]]:
    """Each slider's widget by name, and the rows that show them with their help."""
    controls = {name: _control(slider) for name, slider in sliders.items()}
    pairs = zip(controls.values(), map(_help, sliders.values()))
    return controls, [widgets.HBox(pair, layout={"flex_flow": "row wrap"}) for pair in pairs]


def png(figure: Figure) -> bytes:
    """Lightly compressed, as the wait matters more than the size."""
    file = io.BytesIO()
    figure.savefig(file, format="png", pil_kwargs={"compress_level": 1})
    return file.getvalue()


def _control(slider: Slider) -> widgets.SelectionSlider:
    return widgets.SelectionSlider(
        options=list(zip(slider.texts, slider.values)),
        value=slider.start,
        description=slider.label,
        style={"description_width": "130px"},
        layout={"width": "390px"},
        _dom_classes=["rlkit-stops"],
    )


def _help(slider: Slider) -> widgets.HTML:
    return widgets.HTML(f'<span style="opacity:.7">{html.escape(slider.help)}</span>')
