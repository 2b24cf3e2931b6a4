"""Reads what torch.save wrote without running it."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO, Self

import torch
from torch import Tensor, nn


class ExportError(Exception):
    """A problem with the user's input. The message names the file, the cause and the cure."""


class Record:
    """Stands in for every class and function that a pickle names, and only keeps what it is given."""

    module = ""
    args: tuple[object, ...]
    state: object
    entries: dict[object, object]

    def __new__(cls, *args: object, **_: object) -> Self:
        record = super().__new__(cls)
        record.args, record.state, record.entries = args, None, {}
        return record

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __setitem__(self, key: object, value: object) -> None:
        self.entries[key] = value

    def extend(self, items: object) -> None:
        """Drops the items of a list's subclass: no checkpoint keeps anything that we need in one."""


class RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_parameter"):
            return super().find_class(module, name)
        return type("Record", (Record,), {"module": module})


class RestrictedPickle(ModuleType):
    """What torch.load wants of a pickle module. Its own weights_only mode refuses the classes in fairseq's configs."""

    Unpickler = RestrictedUnpickler

    @staticmethod
    def load(file: BinaryIO, **options: Any) -> Any:
        return RestrictedUnpickler(file, **options).load()


def members(value: object) -> Mapping[Any, Any]:
    """The items of a dict or the attributes of an object; nothing for any other value."""
    if isinstance(value, Record):
        value = value.entries or value.state
    return value if isinstance(value, Mapping) else {}


def tensors_of(value: object) -> dict[str, Tensor]:
    return {key: item for key, item in members(value).items() if isinstance(key, str) and isinstance(item, Tensor)}


def load_checkpoint(path: Path) -> object:
    with path.open("rb") as file:
        head = file.read(2)
    if head != b"PK" and not head.startswith(pickle.PROTO):
        raise ExportError(
            f"{path} is not a PyTorch checkpoint. If it is a web page or a git-lfs pointer, download it again."
        )
    try:
        is_mappable = False
        if head == b"PK":
            with zipfile.ZipFile(path) as archive:
                # torch.load would hand such a file to torch.jit.load, which runs code from it.
                if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                    raise ExportError(f"{path} is already TorchScript. Give it to speechtok as it is.")
                is_mappable = all(member.compress_type == zipfile.ZIP_STORED for member in archive.infolist())
        return torch.load(path, "cpu", RestrictedPickle("restricted_pickle"), weights_only=False, mmap=is_mappable)
    except ExportError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise ExportError(f"{path} is cut short, damaged or not from torch.save ({error}). Check the file.") from error


def assign_weights(model: nn.Module, weights: Mapping[str, Tensor], source: object) -> None:
    """Fills a model built on the meta device. Each tensor is copied, or a view would bring its whole storage along."""
    copies = {name: value.detach().to(torch.float32, copy=True).contiguous() for name, value in weights.items()}
    try:
        model.load_state_dict(copies, assign=True)
    except RuntimeError as error:
        problem = str(error).splitlines()[1].strip()[:300]
        raise ExportError(f"{source} does not fit its config: {problem} Check that they belong together.") from error
    model.eval().requires_grad_(False)
