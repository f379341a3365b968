"""A wrong answer for each misconception of each exercise: WRONG[exercise][misconception]."""

import random
from collections import deque

import numpy as np
import torch
import torch.nn.functional as F

from . import own_problem, parts
from .planting import planted
from .right import DequeBuffer, RingBuffer


def total(rewards, weight):
    return sum(weight(t) * r for t, r in enumerate(rewards))


def greedy(explore=lambda e, rng: rng.random() < e, pick=lambda n, rng: rng.integers(n)):
    return lambda q, e, rng: pick(len(q), rng) if explore(e, rng) else q.argmax()


def one_draw(q, epsilon, rng):
    u = rng.random()
    return int(u * len(q)) if u < epsilon else q.argmax()


def buffer(base=DequeBuffer, **methods):
    return type("Buffer", (base,), methods)


def drawing(indices):
    return buffer(sample=lambda self, n, rng: [self.items[i] for i in indices(len(self), n, rng)])


def add_until_full(self, item):
    if len(self.items) < self.items.maxlen:
        self.items.append(item)


def sample_and_remove(self, n, rng):
    return [self.items.pop() for _ in range(n)]


def targets(value):
    """The slips that all three targets share; `value` gives the next state's worth."""

    def slip(formula):
        return lambda r, t, g, *q: formula(r, 1 - t.float(), g, value(*q))

    return {
        "bootstraps past the end": slip(lambda r, go, g, v: r + g * v),
        "terminated read backwards": slip(lambda r, go, g, v: r + g * v * (1 - go)),
        "last reward dropped": slip(lambda r, go, g, v: go * (r + g * v)),
        "one flag for the whole batch": slip(lambda r, go, g, v: r + g * v if go.all() else r),
        "never bootstraps": slip(lambda r, go, g, v: r.clone()),
        "no discount": slip(lambda r, go, g, v: r + v * go),
        "reward discounted": slip(lambda r, go, g, v: g * (r + v * go)),
        "reward left out": slip(lambda r, go, g, v: g * v * go),
        "reward cast to an integer": slip(lambda r, go, g, v: r.int() + g * v * go),
        "broadcast to B×B": slip(lambda r, go, g, v: r + g * v.unsqueeze(1) * go),
        "negative values lost": slip(lambda r, go, g, v: r + g * v.relu() * go),
        "gamma hard-coded": slip(lambda r, go, g, v: r + 0.99 * v * go),
    }


def worth(value):
    return lambda r, t, g, *q: r + g * (1 - t.float()) * value(*q)


def at(q, action):
    return q[torch.arange(len(q)), action]


def find(right=lambda m, a, b: m >= a, skip=lambda a, b: a, shift=0, down=True):
    def descend(tree, mass):
        i = 1
        while 2 * i < len(tree):
            a, b = tree[2 * i], tree[2 * i + 1]
            if right(mass, a, b):
                mass, i = mass - skip(a, b), 2 * i + 1
            elif down:
                i = 2 * i
        return i if shift is None else i - len(tree) // 2 + shift

    return descend


def by_max(w):
    return w / w.max()


def straight(soft, hard=None):
    hard = F.one_hot((soft if hard is None else hard).argmax(1), soft.shape[1])
    return hard - soft.detach() + soft


def marks_ties(x, g, t):
    y = ((x + g) / t).softmax(1)
    return (y == y.amax(1, keepdim=True)).float() - y.detach() + y


def put(actions, i, own):
    return [own if j == i else a for j, a in enumerate(actions)]


def middle(scores, low, high):
    return np.mean(sorted(scores)[low:high])


def within_quartiles(scores):
    low, high = np.quantile(scores, [0.25, 0.75])
    return np.mean([x for x in scores if low <= x <= high])


def verdict(first, second):
    return "first" if first else "second" if second else "cannot tell"


SHARED = deque(maxlen=8)
WRONG = {
    "discounted_return": {
        "no discount": lambda r, g: np.sum(r),
        "first reward discounted": lambda r, g: total(r, lambda t: g ** (t + 1)),
        "time runs backwards": lambda r, g: total(r, lambda t: g ** (len(r) - 1 - t)),
        "discount does not compound": lambda r, g: total(r, lambda t: g),
        "rewards left out": lambda r, g: total(r[:-1], lambda t: g**t),
        "reward cast to an integer": lambda r, g: total(np.array(r, int), lambda t: g**t),
        "gamma hard-coded": lambda r, g: total(r, lambda t: 0.5**t),
    },
    "epsilon_greedy": {
        "ε and 1 − ε swapped": greedy(lambda e, rng: rng.random() > e),
        "not the best action": lambda q, e, rng: greedy()(q.abs(), e, rng),
        "epsilon hard-coded": greedy(lambda e, rng: rng.random() < 0.1),
        "never explores": lambda q, e, rng: int(q.argmax()),
        "exploring skips an action": greedy(pick=lambda n, rng: rng.integers(n - 1)),
        "one random number used twice": one_draw,
        "explores at the wrong rate": greedy(lambda e, rng: rng.random() < e / 2),
        "no such action": greedy(pick=lambda n, rng: rng.integers(n + 1)),
        "ignores rng": greedy(lambda e, rng: random.random() < e),
    },
    "replay_buffer": {
        "buffers share their contents": buffer(items=SHARED, __init__=lambda self, n: None),
        "grows without limit": buffer(__init__=lambda self, n: setattr(self, "items", [])),
        "wrong length": buffer(RingBuffer, __len__=lambda self: len(self.slots)),
        "samples empty slots": buffer(
            RingBuffer, sample=lambda self, n, rng: list(rng.choice(self.slots, n))
        ),
        "wrong batch size": drawing(lambda size, n, rng: [rng.integers(size)]),
        "drops the wrong transition": buffer(add=add_until_full),
        "not random": drawing(lambda size, n, rng: range(size - n, size)),
        "a transition is never drawn": drawing(lambda size, n, rng: rng.choice(size - 1 or 1, n)),
        "uneven sampling": drawing(lambda size, n, rng: rng.integers(size, size=(2, n)).max(0)),
        "neighbours drawn together": drawing(lambda size, n, rng: [rng.integers(size)] * n),
        "sampling removes transitions": buffer(sample=sample_and_remove),
        "ignores rng": drawing(lambda size, n, rng: np.random.randint(size, size=n)),
    },
    "q_target": {
        **targets(lambda q, *_: q.max(1).values),
        "max over the wrong axis": worth(lambda q, *_: q.max(0).values),
        "max over the whole batch": worth(lambda q, *_: torch.max(q)),
        "position instead of value": worth(lambda q, *_: q.max(1)[1]),
        "not the best action": worth(lambda q, *_: q.mean(1)),
        "ties counted twice": worth(lambda q, *_: (q * (q == q.amax(1, True))).sum(1)),
        "online network consulted": lambda r, t, g, q, online: r + g * ~t * online.amax(1),
    },
    "td_loss": {
        "sum instead of mean": lambda q, y: F.mse_loss(q, y, reduction="sum"),
        "errors cancel": lambda q, y: (y - q).mean(),
        "another kind of loss": lambda q, y: F.smooth_l1_loss(q, y.detach()),
        "broadcast to B×B": lambda q, y: F.mse_loss(q.unsqueeze(1), y.detach()),
        "not reduced to one number": lambda q, y: (q - y.detach()) ** 2,
        "weights never reach the loss": lambda q, y, weight=None: F.mse_loss(q, y.detach()),
        "gradient through the target": lambda q, y: F.mse_loss(q, y),
        "the wrong side held fixed": lambda q, y: F.mse_loss(q.detach(), y),
    },
    "hard_update": {
        "target never copied": lambda t, o: t.clone(),
        "old weights mixed in": lambda t, o: 0.5 * t + 0.5 * o,
        "shares memory with the online network": lambda t, o: o.detach(),
    },
    "action_value": {
        "best action, not the one taken": lambda q, a: q.max(1).values,
        "every row's action for every row": lambda q, a: q.index_select(1, a),
        "picks along the wrong axis": lambda q, a: q.gather(0, a.unsqueeze(1)).squeeze(1),
        "always the first row": lambda q, a: q.gather(1, a.unsqueeze(0))[0],
        "column left over": lambda q, a: q.gather(1, a.view(-1, 1)),
        "masked values compete": lambda q, a: (q * F.one_hot(a, q.shape[1])).amax(1),
    },
    "double_q_target": {
        **targets(lambda q, o: at(q, o.argmax(1))),
        "roles swapped": worth(lambda q, o: at(o, q.argmax(1))),
        "still plain DQN": worth(lambda q, o: at(q, q.argmax(1))),
        "online network does both": worth(lambda q, o: at(o, o.argmax(1))),
        "argmax over the wrong axis": worth(lambda q, o: at(q, o.argmax(0))),
        "every row's choice for every row": worth(lambda q, o: q[:, o.argmax(1)]),
        "the smaller of two estimates": worth(lambda q, o: torch.min(q.amax(1), o.amax(1))),
        "ties counted twice": worth(lambda q, o: (q * (o == o.amax(1, True))).sum(1)),
        "masked values compete": worth(
            lambda q, o: (q * F.one_hot(o.argmax(1), q.shape[1])).amax(1)
        ),
    },
    "priority": {
        "signed error": lambda d, a, e: torch.pow(d + e, a),
        "squared error": lambda d, a, e: (d * d + e) ** a,
        "no epsilon": lambda d, a, e: abs(d) ** a,
        "epsilon in the wrong place": lambda d, a, e: abs(d) ** a + e,
        "α multiplied instead of raised": lambda d, a, e: a * (abs(d) + e),
        "probabilities instead of priorities": lambda d, a, e: by_max((abs(d) + e) ** a),
        "priority never changes": lambda d, a, e: torch.ones_like(d),
        "alpha ignored": lambda d, a, e: abs(d) + e,
        "epsilon hard-coded": lambda d, a, e: (abs(d) + 1e-6) ** a,
    },
    "sum_tree_find": {
        "mass not reduced": find(skip=lambda a, b: 0),
        "wrong child's sum": find(skip=lambda a, b: b),
        "node number instead of leaf number": find(shift=None),
        "leaf number off by one": find(shift=1),
        "boundary goes left": find(lambda m, a, b: m > a),
        "left and right swapped": find(lambda m, a, b: m < a),
        "always the larger child": find(lambda m, a, b: b > a),
        "a loop that never ends": find(down=False),
    },
    "importance_weights": {
        "β multiplied instead of raised": lambda p, b: by_max(1 / (len(p) * p) * b),
        "frequent transitions weigh more": lambda p, b: by_max((len(p) * p) ** b),
        "not rescaled": lambda p, b: (1 / (len(p) * p)) ** b,
        "rescaled by the wrong number": lambda p, b: p**-b / sum(p**-b),
        "no correction": lambda p, b: p / p,
        "beta ignored": lambda p, b: by_max(p**-0.4),
    },
    "critic_target": {
        **targets(lambda q: q),
        "a max left over from DQN": worth(lambda q: q.amax()),
    },
    "actor_loss": {
        "wrong sign": lambda q, mu, s: q(s, mu(s)).mean(),
        "sum instead of mean": lambda q, mu, s: sum(-q(s, mu(s))),
        "not reduced to one number": lambda q, mu, s: -q(s, mu(s)),
        "value treated as an error": lambda q, mu, s: (q(s, mu(s)) ** 2).mean(),
        "critic's arguments swapped": lambda q, mu, s: -q(mu(s), s).mean(),
        "only the best row": lambda q, mu, s: (-q(s, mu(s))).min(),
        "gradient cut": lambda q, mu, s: -q(s, mu(s)).detach().mean(),
    },
    "soft_update": {
        "τ and 1 − τ swapped": lambda t, o, tau: tau * t + (1 - tau) * o,
        "shares do not add up to 1": lambda t, o, tau: t + tau * o,
        "moves away": lambda t, o, tau: t + tau * (t - o),
        "a hard update": lambda t, o, tau: o.clone(),
        "target never moves": lambda t, o, tau: t,
        "tau hard-coded": lambda t, o, tau: 0.995 * t + 0.005 * o,
    },
    "add_noise": {
        "no exploration noise": lambda a, n, low, high: a.clamp(low, high),
        "not kept within bounds": lambda a, n, low, high: a.clamp(low, high) + n,
        "noise clipped instead of the action": lambda a, n, low, high: a + n.clip(low, high),
        "lower bound ignored": lambda a, n, low, high: (a + n).clamp(-high, high),
        "upper bound ignored": lambda a, n, low, high: (a + n).clamp(min=low),
        "noise not added": lambda a, n, low, high: (a * n).clamp(low, high),
        "bounds hard-coded": lambda a, n, low, high: (a + n).clamp(-1, 1),
    },
    "critic_input": {
        "actions left out": lambda s, a: torch.hstack(s),
        "observations left out": lambda s, a: torch.hstack(a),
        "some agents left out": lambda s, a: torch.hstack([s[0], s[1], a[0], a[1]]),
        "joined along the wrong axis": lambda s, a: torch.cat(s + a),
        "rows mixed up": lambda s, a: torch.cat(s + a).view(len(s[0]), -1),
        "agents blended": lambda s, a: torch.hstack([torch.stack(x).sum(0) for x in (s, a)]),
        "order changes between calls": lambda s, a: torch.hstack(random.sample(s + a, 2 * len(s))),
    },
    "gumbel_softmax": {
        "soft sample": lambda x, g, t: F.softmax((x + g) / t, dim=1),
        "noise left out": lambda x, g, t: straight((x / t).softmax(1)),
        "noise wrongly applied": lambda x, g, t: straight((x / t + g).softmax(1)),
        "softmax over the wrong axis": lambda x, g, t: straight(((x + g) / t).softmax(0)),
        "gradient cut": lambda x, g, t: F.one_hot((x + g).argmax(1), x.shape[1]),
        "temperature misused": lambda x, g, t: straight(((x + g) * t).softmax(1)),
        "gradient of something else": lambda x, g, t: straight((x / t).softmax(1), x + g),
        "ties marked twice": marks_ties,
    },
    "team_actor_loss": {
        "wrong sign": lambda q, s, a, i, own: q(s, put(a, i, own)).mean(),
        "replayed action scored": lambda q, s, a, i, own: -q(s, a).mean(),
        "one agent's place used for all": lambda q, s, a, i, own: -q(s, put(a, 0, own)).mean(),
        "the others' actions lost": lambda q, s, a, i, own: -q(s, [own for _ in a]).mean(),
        "action added, not replaced": lambda q, s, a, i, own: -q(s, [*a, own]).mean(),
        "not averaged over the batch": lambda q, s, a, i, own: -q(s, put(a, i, own)).sum(),
    },
    **own_problem.WRONG,
    "choose_member": {
        "episode_over read backwards": lambda m, over, k, rng: m if over else rng.choice(k),
        "changes mid-episode": lambda m, over, k, rng: rng.choice(k),
        "never changes": lambda m, over, k, rng: m,
        "predictable order": lambda m, over, k, rng: (m + over) % k,
        "a member is never drawn": lambda m, over, k, rng: rng.integers(1, k) if over else m,
        "uneven draw": lambda m, over, k, rng: round(rng.random() * (k - 1)) if over else m,
        "no such member": lambda m, over, k, rng: rng.choice(k) + 1 if over else m,
        "ignores rng": lambda m, over, k, rng: torch.randint(k, ()) if over else m,
    },
    "teacher_reward": {
        "roles swapped": lambda a, b, c: max(c * (a - b), 0),
        "negative reward": lambda a, b, c: c * b - c * a,
        "paid for any gap": lambda a, b, c: abs(a - b) * c,
        "teacher's own steps are free": lambda a, b, c: c if b > a else 0,
        "scale ignored": lambda a, b, c: max(b - a, 0),
    },
    "imitation_loss": {
        "gaps cancel": lambda a, e: a.mean() - e.mean(),
        "sum instead of mean": lambda a, e: ((a - e) ** 2).sum() / len(a),
        "gap not squared": F.l1_loss,
        "wrong sign": lambda a, e: -F.mse_loss(a, e),
        "not reduced to one number": lambda a, e: (a - e) ** 2,
    },
    "iqm": {
        "plain mean": lambda s: sum(s) / len(s),
        "median": np.median,
        "not sorted": lambda s: np.mean(s[len(s) // 4 : len(s) - len(s) // 4]),
        "ends trimmed unequally": lambda s: middle(s, len(s) // 4, 3 * len(s) // 4),
        "wrong number dropped": lambda s: middle(s, 1, -1),
        "cut by value, not by count": within_quartiles,
        "nothing left when there is nothing to drop": lambda s: middle(
            s, len(s) // 4, -(len(s) // 4)
        ),
    },
    "read_interval": {
        "sides swapped": lambda a, b: verdict(b < 0, a > 0),
        "judges by the middle": lambda a, b: verdict((a + b) / 2 > 0, (a + b) / 2 < 0),
        "looks at the wrong end": lambda a, b: verdict(b > 0, a < 0),
        "touching zero counts as a win": lambda a, b: verdict(a >= 0, b <= 0),
        "no evidence read as a loss": lambda a, b: "first" if a > 0 else "second",
        "one side can never win": lambda a, b: "first" if a > 0 else "cannot tell",
    },
}

_EDITS = {
    "training_loop": {
        "no reset": ("done = terminated or truncated", "done = terminated"),
        "wrong number of steps": ("taken == steps", "len(returns) == 4"),
        "never explores": ("unsqueeze(0), True", "unsqueeze(0), False"),
        "stale observation": ("state = after", "pass"),
        "steps not stored": ("buffer.add((state", "terminated or buffer.add((state"),
        "time limit stored as the end": ("after, terminated))", "after, terminated or truncated))"),
        "wrong transition": ("add((state", "add((after"),
        "wrong updates": ("len(buffer) >= warmup", "done"),
        "wrong returns": ("sum(rewards)", "len(rewards)"),
    },
    "prioritized_buffer": {
        "indices do not match": ("slots], slots, torch", "slots], (slots + 1) % len(self), torch"),
        "priorities never updated": ("self.p[indices] =", "_ ="),
        "wrong priorities": ("self.epsilon) ** self.alpha", "self.epsilon)"),
        "new transition not favoured": ("self.p[slot] = self.largest", "self.p[slot] = 1"),
        "wrong weights": ("** -beta", "** beta"),
    },
    "dueling_network": {
        "no value stream": ("v + (a - a.amax(1, keepdim=True))", "a - a.mean(1, keepdim=True)"),
        "advantages not centred": ("(a - a.amax(1, keepdim=True))", "a"),
        "rows mixed up": ("a.amax(1, keepdim=True)", "a.mean()"),
    },
    "returns_to_go": {
        "returns summed forwards": ("range(len(rewards) - 1, -1, -1)", "range(len(rewards))"),
        "returns cross an episode's end": ("0 if dones[t, column] else ", ""),
        "no discount": ("gamma * total", "total"),
    },
    "baseline_loss": {
        "wrong sign": ("g) - (logp", "g) + (logp"),
        "baseline not subtracted": ("(g - v.detach())", "g"),
        "critic does not learn": ("F.mse_loss(v, g) -", "-"),
        "summed": ("F.mse_loss(v, g) -", "len(g) * F.mse_loss(v, g) - len(g) *"),
        "advantage carries a gradient": ("v.detach()", "v"),
    },
    "advantages": {
        "time limit taken for the end": ("v2[t] * ~done[t]", "v2[t] * ~(done[t] | cut[t])"),
        "bootstraps past the end": ("v2[t] * ~done[t]", "v2[t]"),
        "returns cross an episode's end": ("~(done[t] | cut[t])", "~done[t]"),
        "discounted by λ alone": ("gamma * lam * ~", "lam * ~"),
        "λ ignored": ("gamma * lam * ~", "gamma * ~"),
    },
    "q_learning_update": {
        "bootstraps past the end": (" * (1 - done)", ""),
        "no discount": ("g * max(", "max("),
        "not the best action": ("max(q[n]) *", "q[n][a] *"),
        "not a step towards the target": ("(1 - lr) * q", "q"),
    },
}
for name, edits in _EDITS.items():
    WRONG[name] = {mistake: planted(parts.RIGHT[name][0], edit) for mistake, edit in edits.items()}
