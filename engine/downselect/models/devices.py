"""Where compiled programs run, and how they are compiled. No setting of JAX's stays changed."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# With any of these, the user has said how a GPU's memory is to be taken.
_MEMORY_VARIABLES = (
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_CLIENT_MEM_FRACTION",
)
_CLIENT_OPTIONS = "jax_pjrt_client_create_options"
_STARTING = threading.Lock()  # the members of a blend all ask at once

# Sums over a node's edges otherwise come in any order, so that a seeded search would not repeat.
_ACCELERATOR_OPTIONS = {"xla_gpu_deterministic_ops": True}
# The networks are small, so compiling takes longer than a fit. This level is quicker to compile
# at, and no slower to run.
_CPU_OPTIONS = {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512}
# XLA's older emitters compile in half the time, for steps about a sixth slower. Later versions have
# dropped them, and refuse the option.
_HASTY_OPTIONS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 10, 3) else {}

_MIN_AXIS = 64  # shorter axes of offloaded arrays all share one compiled program


@functools.cache
def local() -> list[Any]:
    """This process's devices. A GPU that starts here takes memory only as it needs it.

    By default JAX would take 75% at once, which the user's simulator may need. The option is
    JAX's own and not a variable, so no evaluator inherits it. On a TPU, JAX has set the options.
    """
    with _STARTING:
        theirs = getattr(jax.config, _CLIENT_OPTIONS)
        if theirs is None and not any(map(os.environ.get, _MEMORY_VARIABLES)):
            jax.config.update(_CLIENT_OPTIONS, {"preallocate": False})
        try:
            return jax.local_devices()
        finally:
            jax.config.update(_CLIENT_OPTIONS, theirs)


def accelerated() -> bool:
    """Whether programs run on a GPU or a TPU."""
    return bool(local()[0].platform != "cpu")


class Program:
    """A decorator like `jax.jit`, for a function whose first argument is static.

    The program gives the same result each time, and multiplies matrices in full float32, where a
    GPU would round them to TF32. It cannot be called from within another compiled function.
    With `hasty`, a CPU compiles it sooner and runs it a little slower.
    """

    def __init__(self, function: Callable[..., Any], hasty: bool = False) -> None:
        functools.update_wrapper(self, function)

        @functools.wraps(function)
        def precise(*arguments: Any) -> Any:
            with jax.default_matmul_precision("highest"):
                return function(*arguments)

        self._precise = precise
        self._cpu_options = _CPU_OPTIONS | (_HASTY_OPTIONS if hasty else {})

    def __call__(self, *arguments: Any) -> Any:
        return self.jitted(*arguments)

    @functools.cached_property
    def jitted(self) -> Any:
        """Made on first use, as the options depend on the devices, and asking starts them."""
        options = _ACCELERATOR_OPTIONS if accelerated() else self._cpu_options
        return jax.jit(self._precise, static_argnums=0, compiler_options=options)


def offloaded(
    formula: Callable[..., Any], constants: Any, chunks: Iterable[Any]
) -> Iterator[tuple[np.ndarray, ...]]:
    """`formula(jax.numpy, constants, chunk)` for each chunk, on the device.

    Every axis of every array is padded with zeros to a power of 2, so that few shapes are
    compiled. The formula must not mind that, and the caller cuts the results back.
    """
    constants = jax.device_put(jax.tree.map(_padded, constants), local()[0])
    for chunk in chunks:
        yield jax.device_get(evaluate(formula, constants, jax.tree.map(_padded, chunk)))


@Program
def evaluate(formula: Callable[..., Any], constants: Any, chunk: Any) -> Any:
    return formula(jnp, constants, chunk)


def _padded(array: np.ndarray) -> np.ndarray:
    sizes = [max(1 << (size - 1).bit_length(), _MIN_AXIS) for size in array.shape]
    padded = np.zeros(sizes, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded
