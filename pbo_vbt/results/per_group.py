"""A mapping from groups to what was found for each, in which some groups may have failed."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pbo_vbt.errors import DataError

Each = TypeVar("Each")


class PerGroup(Mapping[Any, Each]):
    _groups: dict[Any, Each | str]
    """What was found for each group, or why nothing was."""

    @abstractmethod
    def failure(self, group: Any) -> str:
        """A sentence that names a failed group, and says why."""

    def __getitem__(self, group: Any) -> Each:
        if group not in self._groups:
            raise KeyError(f"{group!r} is not a group. They begin {list(self._groups)[:10]}.")
        if isinstance(result := self._groups[group], str):
            raise DataError(self.failure(group))
        return result

    def __contains__(self, group: object) -> bool:
        return not isinstance(self._groups.get(group, ""), str)

    def __iter__(self) -> Iterator[Any]:
        return (group for group in self._groups if group in self)

    def __len__(self) -> int:
        return len(self._groups) - len(self.errors)

    @property
    def errors(self) -> dict[Any, str]:
        """Why each of the other groups failed."""
        return {group: why for group, why in self._groups.items() if isinstance(why, str)}
