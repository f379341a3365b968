"""A trained policy on its own, and copies of a run's policies from along the way."""

import copy
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import nn

from rlkit.agents.exported import TorchPolicy
from rlkit.agents.plain import trainable
from rlkit.agents.trainable import Trainable
from rlkit.envs import batches
from rlkit.envs.task import Task
from rlkit.storage import container
from rlkit.storage.container import PathLike
from rlkit.storage.recipe import read_recipe, read_space, write_recipe, write_space
from rlkit.support.state import State, size_of, snapshot
from rlkit.training.best import policy_weights
from rlkit.training.evaluation import Evaluation
from rlkit.training.loop import Loop

_EPISODES = 20
MOST_COPIES, MOST_BYTES = 32, 16_000_000  # in a PolicyHistory


class Policy:
    """Maps an observation to the greedy action; for a team, a dict to a dict. It never learns."""

    step: int | None = None  # with best=True, when it was taken
    score: Any = None  # and its mean return on fresh episodes; for a team, a dict by agent

    def __init__(
        self, agent: type, spaces: tuple[Any, Any], settings: dict[str, Any], state: State
    ) -> None:
        if "wrapper" in state:  # it takes over the work of NormalizeObservation
            mean, spread = state["wrapper"]
            centre, scale = settings.get("observation_centre"), settings.get("observation_scale")
            settings = settings | {
                "observation_centre": (mean + spread * (centre or 0)).tolist(),
                "observation_scale": np.divide(scale or 1, spread).tolist(),
            }
        self._recipe = {"agent": agent, **settings}
        self._agent = trainable(agent).from_spaces(spaces, [0], {"buffer_size": 1} | settings)
        self._agent.restore_policy(state)
        self.observation_space, self.action_space = spaces

    @classmethod
    def maker(cls, agent: Trainable) -> Callable[[State], Self]:
        """A function from one seed's weights to its policy. It holds no agent."""
        return partial(cls, agent.given_class, agent.env_spaces, agent.policy_settings())

    def __repr__(self) -> str:
        about = self._recipe["agent"].__name__
        if self.step is not None:
            about += f" from step {self.step:,}, scoring {self.score} on {_EPISODES} fresh episodes"
        return f"<Policy of {about}>"

    def __call__(self, observation: Any, mask: Any = None) -> Any:
        """The action, or a batch of them for a batch. `mask` is the action mask from `info`."""
        agent, rows = self._agent, batches.rows(self.observation_space, observation)
        if agent.settings.action_mask is False:
            mask = None
        if rows is None:
            return agent.act(observation, explore=False, **{} if mask is None else {"mask": mask})
        chosen, masks = agent.greedy(self._encoded(rows))[0], batches.split(mask, len(rows))
        actions = [agent.decoded(a, row, False, m) for a, row, m in zip(chosen, rows, masks)]
        return batches.joined(actions)

    def q(self, observation: Any) -> Any:
        """One value for each action, in the task's units: DQN's, or a plain agent's own `q`."""
        rows = batches.rows(self.observation_space, observation)
        values = self._agent.q_values(self._encoded(rows or [observation]))
        at = 0 if rows else (0, 0)
        return {n: q[at] for n, q in values.items()} if isinstance(values, dict) else values[at]

    def _encoded(self, rows: list[Any]) -> np.ndarray:
        return np.stack([self._agent.encode(row) for row in rows], axis=1)

    def _played(self, task: Task, cap: int) -> Any:
        returns = Evaluation(self._agent, task, None).returns(_EPISODES, "best", cap)
        if isinstance(returns, dict):
            return {name: float(own.mean()) for name, own in returns.items()}
        return float(returns.mean())

    def to_torch(self) -> nn.Module:
        """An ordinary module from a batch of raw observations, and any masks, to actions."""
        return TorchPolicy(self._agent)

    def save(self, path: PathLike) -> Path:
        """Write a file that `rlkit.load_policy` opens without any environment."""
        container.warn_of_unsaved(self._agent.unsaved())
        bounds: list[np.ndarray] = []
        spaces = [write_space(space, bounds) for space in self._agent.env_spaces]
        header = {"recipe": write_recipe(self._recipe), "spaces": spaces}
        state = policy_weights(self._agent)["0"] | {"arrays": snapshot(bounds)}
        return container.write(path, "policy", header, state)


def load_policy(path: PathLike, **functions: Any) -> Policy:
    """A saved policy. Pass your own `agent=`, `network=` or `actor_network=` again."""
    functions.pop("env", None)  # harmless, so that one set of keywords serves both loaders
    header, state = container.read(path, "policy")
    settings = read_recipe(path, header.get("recipe"), functions, ())
    with container.intact(path):
        spaces = tuple(read_space(space, state.get("arrays", {})) for space in header["spaces"])
    try:
        return Policy(settings.pop("agent"), spaces, settings, state)
    except (LookupError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} cannot be loaded with this network: {error}") from error


class PolicyHistory:
    """Evenly spaced copies of a run's weights, so that a chart can show the agent as it was.

    When there are too many, every second one goes and the spacing doubles.
    The run is held weakly, so a chart or a curve never keeps its replay buffer in memory.
    """

    def __init__(self, run: Loop) -> None:
        self.env, self.can_draw, self.copies = run.env, run.task.can_draw, dict[int, State]()
        self._run, self._seeds = weakref.ref(run), run.seeds
        self._policy = Policy.maker(run.agent)
        # Copies fall on evaluations, so that a click on a greedy return shows the very same agent.
        self.every = run.settings.eval_every or 1_024
        while self.every % 2 == 0 and 2 * run.planned_steps // self.every < MOST_COPIES:
            self.every //= 2

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled or copied curve leaves its past behind."""
        return type(None), ()

    def state(self) -> State:
        return {"every": np.array(self.every), **{str(s): w for s, w in self.copies.items()}}

    def restore(self, state: State) -> None:
        self.every = int(state.get("every", self.every))
        self.copies = {int(step): copy.deepcopy(w) for step, w in state.items() if step != "every"}

    def keep_if_due(self, agent: Trainable) -> None:
        if agent.steps % self.every or agent.steps in self.copies:
            return
        weights = policy_weights(agent)
        most = min(MOST_COPIES, MOST_BYTES // max(size_of(weights), 1))
        if most > 1:
            self.copies[agent.steps] = copy.deepcopy(weights)
        while len(self.copies) > most:
            self.every *= 2
            self.copies = {step: w for step, w in self.copies.items() if step % self.every == 0}

    def policy_near(self, step: float, seed: int) -> tuple[Policy, int]:
        """A seed's policy from the copy that is nearest to `step`, and the step of that copy."""
        run = self._run()
        copies = self.copies | ({run.steps: policy_weights(run.agent)} if run else {})
        if not copies:
            raise ValueError("This run is no longer in memory. Train it again to watch it.")
        nearest = min(copies, key=lambda kept: abs(kept - step))
        return self._policy(copies[nearest][str(self._seeds.index(seed))]), nearest
