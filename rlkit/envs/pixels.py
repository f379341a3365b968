"""The usual preparation of frames, through Gymnasium's own wrappers."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from rlkit.envs.making import make_env
from rlkit.support.limits import COUNT


def preprocess(
    env: gymnasium.Env | str,
    *,
    grey: bool = True,
    size: int | tuple[int, int] | None = None,
    stack: int = 1,
) -> gymnasium.Env:
    """Wrap an environment that observes uint8 frames: grey, then resize, then stack.

    `size` is a side or (height, width), and needs OpenCV. `stack` shows the latest frames
    together, so that motion can be seen. Train on `lambda: preprocess("Name-v0", stack=4)`.
    """
    stack = COUNT.clean("stack", stack)
    shape = None if size is None else _height_and_width(size)
    wrapped: Any = make_env(env) if isinstance(env, str) else env
    if _colours(wrapped) == 3 and grey:
        wrapped = wrappers.GrayscaleObservation(wrapped)
    elif _colours(wrapped) == 1:  # OpenCV would drop this axis, and leave it in the space
        wrapped = wrappers.ReshapeObservation(wrapped, wrapped.observation_space.shape[:2])
    try:
        wrapped = wrappers.ResizeObservation(wrapped, shape) if shape else wrapped
    except gymnasium.error.DependencyNotInstalled as error:
        raise ValueError(
            "Resizing frames needs OpenCV, which is not installed. Run `pip install "
            "opencv-python-headless` (rlkit's `pixels` extra), or leave out size=: grey and "
            "stack work without it."
        ) from error
    return wrappers.FrameStackObservation(wrapped, stack) if stack > 1 else wrapped


def _height_and_width(size: Any) -> tuple[int, int]:
    sides = size if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2:
        raise ValueError(f"size must be one number or (height, width), not {size!r}.")
    return COUNT.clean("size", sides[0]), COUNT.clean("size", sides[1])


def _colours(env: Any) -> int | None:
    """The length of a frame's last axis, or None if it has only height and width."""
    if not isinstance(env, gymnasium.Env):
        raise TypeError(
            f"preprocess takes a Gymnasium environment or its id, not {env!r}. To train on the "
            "result, pass lambda: preprocess(MyEnv())."
        )
    space = env.observation_space
    if isinstance(space, spaces.Box) and space.dtype == np.uint8:
        laid_out = len(space.shape) >= 2 and space.shape[2:] in ((), (1,), (3,))
        if laid_out and (space.low == 0).all() and (space.high == 255).all():
            return space.shape[2] if len(space.shape) == 3 else None
    raise ValueError(
        "preprocess needs uint8 frames from 0 to 255, shaped (height, width) or (height, width, "
        f"3), but the observation space is {space}. To learn from what an environment draws, make "
        "it with render_mode='rgb_array' and wrap it in gymnasium.wrappers.AddRenderObservation."
    )
