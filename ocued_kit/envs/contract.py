"""What the learner asks of any environment, of any view of one, and of any player."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from flax import struct
from jax import Array

from ocued_kit.arguments import make_whole
from ocued_kit.envs.protocols import Protocols
from ocued_kit.envs.protocols import Size as Size
from ocued_kit.errors import KitError
from ocued_kit.registry import Registry

MAX_TIME = 2**31 - 1  # Clocks count in 32 bits.


class Outcome(struct.PyTreeNode):
    """What one step led to."""

    reward: Array  # float[]: the team's clean reward, the only one that is ever reported.
    shaped: Array  # float[agent]: hints, for learning only.
    done: Array  # bool[]: the episode is over.
    truncated: Array  # bool[]: it is over only because time ran out.
    taught: Any = None  # float[]: what the team learns from in place of `reward`, if anything.

    @property
    def learning_reward(self) -> Array:
        """The team's reward as the learner gets it."""
        return self.reward if self.taught is None else self.taught


@dataclass(frozen=True)
class Environment(Protocols, ABC):
    """Rules, and a supply of levels. A subclass's fields are its `env.*` settings.

    These three methods are all that training needs. `protocols.py` has those that add more.
    """

    time_limit: int = 400

    agents: ClassVar[int]
    actions: ClassVar[int]
    stay_action: ClassVar[int] = 0
    solved_above: ClassVar[float] = 0.0  # An episode with a higher return counts as solved.
    level_settings: ClassVar[tuple[str, ...]] = ()  # The fields that only shape new levels.
    usual_view: ClassVar[str | None] = None  # For a function or a library that names none.
    usual_policy: ClassVar[str | None] = None  # The shipped policy that plays if none is named.

    def __post_init__(self) -> None:
        make_whole(self, "time_limit", 1)
        if self.time_limit > MAX_TIME:
            raise KitError(f"env.time_limit must be at most {MAX_TIME:,}, not {self.time_limit:,}.")

    @abstractmethod
    def reset(self, key: Array, level: Any) -> Any:
        """The first state of an episode on `level`."""

    @abstractmethod
    def step(self, key: Array, state: Any, actions: Array) -> tuple[Any, Outcome]:
        """Take `actions`, int[agent]. It never resets, and never changes the level."""

    @abstractmethod
    def random_level(self, key: Array) -> Any:
        """A fresh level to train on."""


@dataclass(frozen=True)
class View(ABC):
    """How a policy sees a state, and what its actions mean. It belongs to the policy."""

    env_name: ClassVar[str | None] = None  # The one environment that it suits, if it says.
    shows_clock: ClassVar[bool] = False  # If not, learning bootstraps at the time limit.
    fixed_size: ClassVar[bool] = False  # Whether an observation's shape depends on the level's.
    # These two count only in the class that sets them, because a subclass may show more.
    highest: ClassVar[Any] = None  # The most that it shows, from a least of 0, for the adapters.
    labels: ClassVar[Any] = None  # Names for the parts of an observation. See `widgets.panels`.

    def prepare(self, level: Any) -> Any:
        """The context: whatever is fixed for a level and too costly to work out at every step."""
        return None

    @abstractmethod
    def observe(self, context: Any, state: Any, seat: Array) -> Any:
        """What the agent in `seat` sees."""

    def legal(self, context: Any, state: Any, seat: Array) -> Array | None:
        """bool[action]: the actions that the policy may choose, or None for all of them."""
        return None

    def to_env_action(self, state: Any, seat: Array, action: Array) -> Array:
        """The environment's action for the policy's `action`."""
        return action


class Observation(struct.PyTreeNode):
    """What a player is shown at one step. Arrays begin `[env, agent]`."""

    own: Any  # The observation of each agent that it plays.
    first: Array  # bool: an episode starts here, so memory must be cleared.
    legal: Array | None = None  # bool[..., action]
    other: Any = None  # The other agent's observation, for a centralised critic alone.
    traits: Any = None  # [env]: who a partner is to be, if the curriculum chose that too.
    actions: Any = None  # For a joint network, in which each agent sees those chosen before it.
    plan: Any = None  # [env]: what the network made of the level, if it has done so already.


class Decision(struct.PyTreeNode):
    """A player's answer, each `[env, agent]`. Only a learner gives more than the action."""

    action: Array
    log_prob: Any = None
    value: Any = None
    values: Any = None  # [env, agent, head]: each of the critic's heads. `value` is their mean.
    instead: Any = None  # An action of the environment's to take in place of `action`, or -1.


class Player(struct.PyTreeNode):
    """Anything that can fill a seat: a trained policy, a script, a coin."""

    view: View = struct.field(pytree_node=False)

    @property
    def sees_other(self) -> bool:
        """Whether, when learning, it needs `Observation.other`."""
        return False

    @property
    def is_joint(self) -> bool:
        """Whether it chooses for all agents together, and so cannot have a partner."""
        return False

    @property
    def plans(self) -> bool:
        """Whether some of its work depends on the level alone. Then it has `with_plan`."""
        return False

    def with_plan(self, observation: Observation) -> "Player":
        """The same player with that work done, for the levels on which `observation` was made."""
        raise NotImplementedError

    def perceived(self, memory: Any, context: Any, state: Any, agents: Array) -> Any:
        """The states, [env], of which its view is made: for most players, the true ones."""
        return state

    def blank_memory(self, shape: tuple[int, ...]) -> Any:
        """The memory of `shape` = (env, agent) agents who have seen nothing yet."""
        return None

    def act(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        """Choose actions, and return the new memory with them."""
        raise NotImplementedError


ENVIRONMENTS: Registry[type[Environment]] = Registry("environment")
VIEWS: Registry[type[View]] = Registry("view")


def as_png(env_name: str, level_or_state: Any) -> bytes | None:
    """The picture that a notebook shows for a level or a state, drawn by its environment."""
    env = ENVIRONMENTS[env_name]()
    return env.draw(level_or_state, None, env.tile)._repr_png_()
