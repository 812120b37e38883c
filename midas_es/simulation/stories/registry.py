"""Defines the `story` decorator, which declares a scenario and the customers that it applies to."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

from midas_es.simulation.load_profiles import DEFAULT_ACTIVITIES
from midas_es.simulation.supplies import Supplies

StoryFunction = Callable[[Supplies], None]


@dataclass(frozen=True)
class Story:
    """A scenario: a function that modifies the supplies of a share of the customers."""

    function: StoryFunction
    customers_per_thousand: float
    loss_kind: str  # empty if there is no loss
    activities: tuple[str, ...]
    has_dedicated_transformers: bool

    @property
    def name(self) -> str:
        """The name of the function, which is the `story` value in the truth table."""
        return self.function.__name__


def story(
    customers_per_thousand: float,
    loss_kind: str = "",
    activities: tuple[str, ...] = DEFAULT_ACTIVITIES,
    *,
    has_dedicated_transformers: bool = False,
) -> Callable[[StoryFunction], Story]:
    """Return a decorator that turns a function into a `Story`.

    Args:
        customers_per_thousand: How many of every 1,000 customers have the story.
        loss_kind: The `kind` value in the truth table, or empty if the story leaves no loss.
        activities: Names of the load profiles that its customers may have.
        has_dedicated_transformers: Whether its customers are kept off the other customers' transformers.
    """
    return lambda function: Story(
        function, customers_per_thousand, loss_kind, activities, has_dedicated_transformers
    )


def collect_stories(module: ModuleType) -> list[Story]:
    """Return the stories of `module` in definition order."""
    return [value for value in vars(module).values() if isinstance(value, Story)]
