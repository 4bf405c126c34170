"""Just enough of CuPy to run our kernels as the Python that they are, where there is no GPU.

It checks their logic. Types, races and speed need the real thing.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from math import prod
from types import SimpleNamespace

import numpy as np

MEMORY_BYTES = 1 << 24


class DeviceArray(np.ndarray):
    __cuda_array_interface__ = None

    def get(self, out=None):
        if out is None:
            return np.array(self)
        out[:] = self
        return out

    def set(self, source):
        self[:] = source


def on_device(make):
    return lambda *arguments, **options: np.array(make(*arguments, **options)).view(DeviceArray)


def asarray(values, order=None):
    return values if isinstance(values, DeviceArray) else np.array(values, order=order).view(DeviceArray)


def empty(size):
    if 8 * size > MEMORY_BYTES:
        raise MemoryError
    return np.full(size, np.nan).view(DeviceArray)


cupy = SimpleNamespace(
    asarray=asarray,
    empty=empty,
    **{name: on_device(getattr(np, name)) for name in ("arange", "full", "zeros")},
    cuda=SimpleNamespace(runtime=SimpleNamespace(memGetInfo=lambda: (MEMORY_BYTES, MEMORY_BYTES))),
)


def indices(shape):
    return [SimpleNamespace(x=x, y=y, z=z) for z, y, x in product(*map(range, shape[::-1]))]


class Kernel:
    def __init__(self, function):
        self.function = function

    def __getitem__(self, shapes):
        grid, block = (shape if isinstance(shape, tuple) else (shape, 1, 1) for shape in shapes)
        return lambda *arguments: self.launch(grid, block, arguments)

    def launch(self, grid, block, arguments):
        assert all(isinstance(given, DeviceArray) or np.isscalar(given) for given in arguments)
        arguments = [np.asarray(given) if isinstance(given, DeviceArray) else given for given in arguments]
        threads = indices(block)

        def run(thread, shared):
            jit.threadIdx, jit.blockIdx, jit.block = thread, shared.index, shared
            with np.errstate(invalid="ignore", over="ignore"):
                self.function(*arguments)

        for index in indices(grid):
            barrier = threading.Barrier(len(threads), timeout=20)
            shared = SimpleNamespace(index=index, size=prod(block), count=prod(grid), barrier=barrier, memory={})
            if "shared_memory" in self.function.__code__.co_names:
                with ThreadPoolExecutor(len(threads)) as executor:
                    list(executor.map(run, threads, [shared] * len(threads)))
            else:
                for thread in threads:
                    run(thread, shared)


class Jit(threading.local):
    def rawkernel(self, device):
        return (lambda function: function) if device else Kernel

    def range(self, *bounds, unroll):
        return range(*bounds)

    def grid(self, _):
        return self.blockIdx.x * self.block.size + self.threadIdx.x

    def gridsize(self, _):
        return self.block.count * self.block.size

    def shared_memory(self, dtype, size):
        return self.block.memory.setdefault(size, np.full(size, np.nan, dtype))

    def syncthreads(self):
        self.block.barrier.wait()

    def atomic_min(self, array, place, value):
        array[place] = min(array[place], value)


jit = Jit()
MODULES = {"cupy": cupy, "cupyx": SimpleNamespace(jit=jit)}
