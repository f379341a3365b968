"""Every setting: its default, its limits and a line of help."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from rlkit import rules
from rlkit.buffers.settings import ReplaySettings
from rlkit.stacked.settings import OptimizerSettings
from rlkit.support.limits import (
    COUNT,
    FRACTION,
    FUNCTION,
    POSITIVE,
    SOME_FRACTION,
    VECTOR,
    Function,
    Limits,
    one_of,
    setting,
)
from rlkit.support.schedules import linear
from rlkit.support.wording import describe, suggestion

_RATES = "lr", "lr_floor", "lr_steps", "actor_lr", "critic_lr"

# What other libraries call our settings, so that a refusal can name the right one.
_OTHER_NAMES = {
    "learning_rate": "lr",
    "learning_starts": "warmup",
    "train_freq": "learn_every",
    "target_update_interval": "sync_every",
    "total_timesteps": "steps",
    "net_arch": "hidden",
    "max_grad_norm": "clip_norm",
    "discount": "gamma",
}


# fmt: off
@dataclass(frozen=True)
class RunSettings(ReplaySettings):
    """What rlkit does for any agent. A name ending in `_steps` is a schedule's horizon, in environment steps."""

    on_policy: ClassVar[bool] = False

    envs: int = setting(1, Limits(1, 1024, whole=True), "Copies of the environment for each seed; steps counts those of all the copies.")
    observation_centre: tuple[float, ...] | None = setting(None, VECTOR, "Subtracted from the flat observation.")
    observation_scale: tuple[float, ...] | None = setting(None, VECTOR, "Multiplies the centred observation.")
    normalize: bool | None = setting(None, one_of(None, True, False), "Whether observations and rewards are scaled automatically; left out, yes if no preset applies and they need it.")
    action_mask: bool | None = setting(None, one_of(None, True, False), "Whether to honour action masks; left out, yes if the first reset gives one.")
    preset: str | None = setting(None, Limits(text=True), "The id whose preset to use; left out, the environment's own.")
    track: tuple[str, ...] = setting((), Limits(many=True, text=True), "Names in info, each recorded as one mean per episode.")

    eval_every: int = setting(2_000, Limits(0, whole=True), "Steps between greedy evaluations, with one more at the run's end; 0 for none.")
    eval_at_start: bool = setting(False, one_of(True, False), "Whether the untrained agent is evaluated too.")
    eval_episodes: int = setting(5, Limits(1, 10_000, whole=True), "Episodes per seed in each greedy evaluation.")
    eval_copies: int = setting(40, COUNT, "Most environments open at once for evaluation; each seed always has one.")
    eval_cap: int | None = setting(None, COUNT, "Longest evaluation episode; left out, the time limit, or else 1,000.")
    device: str = "cpu"
    threads: int = setting(1, Limits(1, 1024, whole=True), "PyTorch's CPU threads. The compiled kernels always use one.")
    old_file: bool = setting(False, one_of(True, False), "Set on loading a file from before 0.3.0, which keeps its image axes and its constructor's own defaults.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "device", str(self.device))
        for each in fields(self):
            if limits := each.metadata.get("limits"):
                object.__setattr__(self, each.name, limits.clean(each.name, getattr(self, each.name)))
        if taken := sorted({"return", "greedy", "loss", "q", "epsilon", "noise"} & {*self.track}):
            raise ValueError(f"rlkit records {taken[0]!r} itself. To track yours, give it another name in info.")
        if self.buffer is not None and self.replay != "uniform":
            raise ValueError(f"buffer= replaces uniform replay, so it cannot go with replay={self.replay!r}. Drop one.")
        if self.n_step > 1 and (self.buffer or self.replay == "none"):
            raise ValueError("n_step= reads the steps that follow in replay, so it cannot go with buffer= or replay='none'. Drop one.")

    @property
    def steps_between_updates(self) -> int:
        return self.learn_every

    @property
    def steps_before_updates(self) -> int:
        return max(1, self.warmup)

    @classmethod
    def asked(cls, given: dict[str, Any]) -> Self:
        """Like `of`, for keywords that come straight from the caller."""
        return cls.of(given)

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """Settings from keywords, refusing any that this agent does not have."""
        known = [each.name for each in fields(cls)]
        for name in given:
            if name not in known:
                hint = suggestion(_OTHER_NAMES.get(name, name), [*known, "steps", "seeds"])
                agent = cls.__name__.removesuffix("Settings")
                raise TypeError(f"{agent} has no setting {name!r}.{hint or ' It has: ' + ', '.join(known) + '.'}")
        return cls(**given)

    def keywords(self) -> dict[str, Any]:
        """What gives these settings again."""
        return dict(vars(self))

    def described(self) -> dict[str, Any]:
        """The settings as plain data, with each function's name in its place."""
        return {each.name: describe(getattr(self, each.name)) for each in fields(self) if each.name != "old_file"}


@dataclass(frozen=True)
class NetworkSettings:
    hidden: tuple[int, ...] = setting((64, 64), Limits(1, whole=True, many=True), "Width of each hidden layer.")
    gamma: float = setting(0.99, FRACTION, "Discount: what a reward one step later is worth now.")
    tau: float = setting(0.02, SOME_FRACTION, "How far a sync moves the target network; 1 copies.")
    sync_every: int | None = setting(1, Limits(1, whole=True, choices=(None,)), "Updates between syncs of the target network.")
    sync: Function = setting(rules.soft_update, FUNCTION, "The target network's new weights.")


@dataclass(frozen=True)
class Settings(RunSettings, OptimizerSettings, NetworkSettings):
    """What every tuned agent has."""

    # With `normalize`, a learning rate that nobody has set goes from this multiple to that, by this step.
    normalized_lr: ClassVar[tuple[float, float, int]] = 1.0, 0.1, 10_000

    def lr_share(self, step: int) -> float:
        if self.normalize and all(getattr(self, name, None) == getattr(Settings, name, None) for name in _RATES):
            return linear(*self.normalized_lr, step)
        return super().lr_share(step)


@dataclass(frozen=True)
class DQNSettings(Settings):
    normalized_lr: ClassVar[tuple[float, float, int]] = 3.0, 0.1, 20_000

    target: Function = setting(rules.q_target, FUNCTION, "The TD target; rules.double_q_target gives Double DQN.")
    target_network: bool = setting(True, one_of(True, False), "Whether targets come from a lagging copy of the network.")
    network: Function | None = setting(None, FUNCTION, "network(observation_shape, n_actions) gives your own module.")
    epsilon: str | float | Function = setting("linear", Limits(0, 1, choices=("linear", "exponential"), function=True), "The chance of a random action: a schedule, a number, or a function of the step.")
    epsilon_start: float = setting(1.0, FRACTION, "The chance of a random action at first.")
    epsilon_end: float = setting(0.05, FRACTION, "The chance of a random action once it has decayed.")
    epsilon_steps: int = setting(5_000, COUNT, "Steps over which epsilon decays.")
    epsilon_hold: int = setting(1, COUNT, "Steps for which a random action is repeated; epsilon stays their share of all steps.")
    explore: Function | None = setting(None, FUNCTION, "Your own epsilon-greedy choice.")


@dataclass(frozen=True)
class DDPGSettings(Settings):
    actor_lr: float | None = setting(None, POSITIVE, "The actor's learning rate; left out, lr.")
    critic_lr: float | None = setting(None, POSITIVE, "The critic's learning rate; left out, lr.")
    actor_network: Function | None = setting(None, FUNCTION, "actor_network(observation_shape, action_size) gives your own module.")
    critic_network: Function | None = setting(None, FUNCTION, "critic_network(observation_shape, action_size) gives your own module.")
    target: Function = setting(rules.critic_target, FUNCTION, "The critic's TD target.")
    actor_loss: Function = setting(rules.actor_loss, FUNCTION, "What the actor minimises.")
    noise: str = setting("gaussian", one_of("gaussian", "ou", "uniform"), "The kind of exploration noise; 'ou' drifts.")
    noise_scale: float = setting(0.1, Limits(0), "The size of the noise, where actions run from -1 to 1.")
    noise_floor: float = setting(1.0, SOME_FRACTION, "The fraction of the noise left after its decay.")
    noise_steps: int = setting(20_000, COUNT, "Steps over which the noise decays.")
    noise_theta: float = setting(0.15, SOME_FRACTION, "How fast Ornstein-Uhlenbeck noise returns to zero.")
    explore: Function = setting(rules.add_noise, FUNCTION, "How noise joins the action.")
    expert: Function | None = setting(None, FUNCTION, "A reference policy to imitate: observation in, action out.")
    imitation_weight: float = setting(1.0, Limits(0), "The weight of imitating the expert in the actor's loss.")
    imitation_loss: Function = setting(rules.imitation_loss, FUNCTION, "The gap between the actor and the expert.")


@dataclass(frozen=True)
class MADDPGSettings(DDPGSettings):
    critic: str = setting("central", one_of("central", "independent"), "Whether a critic sees the whole team or only its own agent.")
    ensemble: int = setting(1, Limits(1, 64, whole=True), "Actors an agent has; it draws one each episode.")
    priorities: str = setting("own", one_of("own", "shared"), "Each agent's own priorities, or one set from their mean error.")
    temperature: float = setting(1.0, POSITIVE, "Softness of the Gumbel-softmax's gradient.")
    logit_penalty: float = setting(1e-3, Limits(0), "Pull of the actors' raw outputs towards zero, which keeps them exploring.")
    actor_loss: Function = setting(rules.team_actor_loss, FUNCTION, "What one agent's actor minimises.")
    critic_input: Function = setting(rules.critic_input, FUNCTION, "Joins what a critic sees.")
    gumbel_softmax: Function = setting(rules.gumbel_softmax, FUNCTION, "A discrete action with a gradient.")
    choose_member: Function = setting(rules.choose_member, FUNCTION, "Which of an ensemble's actors plays.")

    def __post_init__(self) -> None:
        if isinstance(self.expert, dict):
            object.__setattr__(self, "expert", _team_of(self.expert))
        super().__post_init__()
        if self.priorities == "shared" and self.ensemble > 1:
            raise ValueError("Each actor of an ensemble has its own replay, so priorities cannot be 'shared'. Use 'own', or ensemble=1.")
# fmt: on


def _team_of(policies: dict[str, Function]) -> Function:
    """One policy for the team, from a policy for each of some agents."""

    def expert(observations: dict[str, Any]) -> dict[str, Any]:
        if unknown := policies.keys() - observations.keys():
            raise ValueError(f"expert= names {sorted(unknown)}; the agents are {[*observations]}.")
        return {name: policy(observations[name]) for name, policy in policies.items()}

    return expert
