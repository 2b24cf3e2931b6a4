"""Typed access to the settings in a file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from torch_files import ExportError

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Fields:
    """A field that is absent or null takes the default."""

    source: object
    look_up: Callable[[str], object]

    def get(self, field: str, default: object = None) -> object:
        value = self.look_up(field)
        return default if value is None else value

    def flag(self, field: str, default: bool) -> bool:
        value = self.get(field, default)
        if value not in (True, False):
            raise self.wrong(field, "true or false")
        return bool(value)

    def size(self, field: str, default: int) -> int:
        value = self.get(field, default)
        if not isinstance(value, int) or value < 1:
            raise self.wrong(field, "a whole number above 0")
        return value

    def number(self, field: str, default: float) -> float:
        value = self.get(field, default)
        if not isinstance(value, int | float) or value < 0:
            raise self.wrong(field, "a number that is not negative")
        return float(value)

    def numbers(self, field: str, default: list[int]) -> tuple[float, ...]:
        value = self.get(field, default)
        if not isinstance(value, list) or not value or not all(isinstance(x, int | float) and x > 0 for x in value):
            raise self.wrong(field, "a list of numbers above 0")
        return tuple(value)

    def sizes(self, field: str, default: list[int]) -> tuple[int, ...]:
        values = self.numbers(field, default)
        if any(value % 1 for value in values):
            raise self.wrong(field, "a list of whole numbers")
        return tuple(int(value) for value in values)

    def choice(self, field: str, default: str, choices: Mapping[str, Choice]) -> Choice:
        value = self.get(field, default)
        if not isinstance(value, str) or value not in choices:
            raise self.wrong(field, f"one of {', '.join(choices)}; nothing else can be exported")
        return choices[value]

    def wrong(self, field: str, expected: str) -> ExportError:
        return ExportError(f"{self.source} sets {field} to {self.look_up(field)!r:.200}. It must be {expected}.")
