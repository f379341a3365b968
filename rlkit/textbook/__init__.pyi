from typing import Any

from .ddpg import DDPG as DDPG
from .double_dqn import DoubleDQN as DoubleDQN
from .dqn import DQN as DQN
from .dueling import DuelingDQN as DuelingDQN
from .maddpg import MADDPG as MADDPG
from .ppo import PPO as PPO
from .reinforce import REINFORCE as REINFORCE
from .sac import SAC as SAC
from .td3 import TD3 as TD3

__all__: list[str]

def __getattr__(name: str) -> Any: ...
