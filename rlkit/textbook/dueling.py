"""The dueling network (Wang et al. 2016): what a state is worth, and what each action adds."""

from torch import nn

from rlkit.textbook.double_dqn import DoubleDQN


class Dueling(nn.Module):
    """Return one from `DQN.network`."""

    def __init__(self, inputs, hidden, actions):
        super().__init__()
        self.features = nn.Sequential(
            nn.Flatten(), nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.value = nn.Linear(hidden, 1)
        self.advantage = nn.Linear(hidden, actions)

    def forward(self, observation):
        features = self.features(observation)
        advantage = self.advantage(features)
        return self.value(features) + advantage - advantage.mean(dim=1, keepdim=True)


class DuelingDQN(DoubleDQN):
    """Double DQN with that network. Add n_step=3 and replay="prioritized" for most of Rainbow."""

    def network(self, inputs, hidden, actions):
        return Dueling(inputs, hidden, actions)
