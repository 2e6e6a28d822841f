"""The functions of entry.cpp."""

import ctypes
from collections.abc import Sequence
from enum import IntEnum

import torch
from measure import Call
from torch import Tensor


class Mode(IntEnum):
    TIME = 0
    CHECK = 1
    EXPLAIN = 2


class Array(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("shape", ctypes.c_int64 * 12), ("on_gpu", ctypes.c_bool))


class Library:
    def __init__(self, path: str) -> None:
        library = ctypes.CDLL(path)
        self.empty_cache = library.pleat_empty_cache
        self.empty_cache.restype = None
        self._run = library.pleat_run
        self._run.restype = ctypes.c_bool

    def bind(self, group: str, name: str, tensors: Sequence[Tensor], mode: Mode = Mode.TIME) -> Call:
        """A call on `tensors`, which are the inputs and then the outputs."""
        arrays = (Array * len(tensors))(*(Array(each.data_ptr(), tuple(each.shape), each.is_cuda) for each in tensors))
        text = ctypes.c_char_p()
        arguments = (group.encode(), name.encode(), arrays, torch.get_num_threads(), int(mode), ctypes.byref(text))

        def call() -> str:
            worked = self._run(*arguments)
            message = (text.value or b"").decode()
            if not worked:
                raise RuntimeError(f"{name}: {message}")
            return message

        return call
