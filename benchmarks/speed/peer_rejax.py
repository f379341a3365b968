"""Rejax's side: the whole of training is compiled, with the seeds under `vmap`."""

from collections.abc import Iterator
from importlib import metadata
from typing import Any

import jax
import optax
import rejax

from benchmarks.speed import work


class DDPG(rejax.TD3):
    """Rejax has no DDPG, and its TD3 insists on two critics. This is its TD3 with one."""

    def update_critic(self, ts: Any, batch: Any) -> Any:
        action = self.actor.apply(ts.actor_target_params, batch.next_obs)
        next_q = self.vmap_critic(ts.critic_target_params, batch.next_obs, action)[0]
        target = batch.reward + (1 - batch.done) * self.gamma * next_q

        def loss(weights: Any) -> Any:
            q = self.vmap_critic(weights, batch.obs, batch.action)[0]
            return optax.l2_loss(q, target).mean()

        gradient = jax.grad(loss)(ts.critic_ts.params)
        return ts.replace(critic_ts=ts.critic_ts.apply_gradients(grads=gradient))


def _algorithm(agent: str, steps: int) -> Any:
    """Its networks are always 64×64."""
    shared = {
        "env": work.ENVS[agent],
        "total_timesteps": steps,
        "eval_freq": steps,
        "skip_initial_evaluation": True,
        "num_envs": 1,
        "batch_size": work.BATCH,
        "buffer_size": work.BUFFER,
        "fill_buffer": work.WARMUP,
        "learning_rate": work.LR,
        "gamma": work.GAMMA,
        "polyak": 1 - work.TAU,
        "target_update_freq": 1,
    }
    if agent == "DQN":
        own = {"eps_start": work.EPSILON, "eps_end": work.EPSILON, "ddqn": False}
        algorithm = rejax.DQN.create(**shared, **own, agent_kwargs={"activation": "relu"})
    else:
        own = {"num_critics": 1, "policy_delay": 1, "exploration_noise": 2 * work.NOISE}
        relu = {name: {"activation": "relu"} for name in ("actor_kwargs", "critic_kwargs")}
        algorithm = DDPG.create(**shared, **own, **relu)
    return algorithm.replace(eval_callback=lambda *_: ())


def throughput(agent: str, seeds: int, steps: int) -> Iterator[dict[str, Any]]:
    name = "q_ts" if agent == "DQN" else "actor_ts"
    yield from _rates(_algorithm(agent, steps), name, seeds, steps, steps - work.WARMUP)


def ppo(steps: int, rollout: int, epochs: int, minibatches: int) -> Iterator[dict[str, Any]]:
    algorithm = rejax.PPO.create(
        env=work.ENVS["DQN"],
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
        num_envs=work.COPIES,
        num_steps=rollout,
        num_epochs=epochs,
        num_minibatches=minibatches,
        learning_rate=work.LR,
        gamma=work.GAMMA,
        gae_lambda=work.LAMBDA,
        clip_eps=work.CLIP,
        agent_kwargs={"activation": "relu"},
    ).replace(eval_callback=lambda *_: ())
    updates = steps // (rollout * work.COPIES) * epochs * minibatches
    yield from _rates(algorithm, "actor_ts", 8, steps, updates)


def _rates(algorithm: Any, name: str, seeds: int, steps: int, wanted: int) -> Iterator[Any]:
    keys = jax.random.split(jax.random.PRNGKey(0), seeds)

    def train(key: Any) -> Any:
        """The weights must come out, or the compiler would drop the training."""
        state, _ = algorithm.train(key)
        network = getattr(state, name)
        return network.step, network.params

    function, keys = (jax.vmap(train), keys) if seeds > 1 else (train, keys[0])
    start = work.clock()
    compiled = jax.jit(function).lower(keys).compile()
    compiling = work.clock() - start
    version = f"{metadata.version('rejax')} (JAX {jax.__version__})"
    while True:
        start = work.clock()
        updates, _ = jax.block_until_ready(compiled(keys))
        rate = seeds * steps / (work.clock() - start)
        if abs(int(updates.min()) - wanted) > 1:
            raise RuntimeError(f"Rejax made {updates} updates, so it did not do the same work.")
        yield {"rate": rate, "compiling": compiling, "version": version}
