"""The one way in which kernels are compiled: typed for mypy and cached on disk.

A first run waits for the compiler, so kernels keep to loops over scalars. Assigning one array to a slice of another
alone takes seconds to compile, and each kind of allocation a tenth of a second.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


def _compiled(function: F, **options: Any) -> F:
    jit = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        return cast(F, jit(cache=True)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written, as in a locked container.
        return cast(F, jit()(function))


def kernel(function: F) -> F:
    return _compiled(function)


def long_kernel(function: F) -> F:
    """A kernel that may run for seconds, and so frees the GIL. For a brief one, handing it over costs too much."""
    return _compiled(function, nogil=True)


def summing_kernel(function: F) -> F:
    """A kernel that may reorder its floating-point sums, so that they run several at a time."""
    return _compiled(function, fastmath={"reassoc"})


def inlined(function: F) -> F:
    """A helper of kernels, compiled into each caller."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


def helper(function: F) -> F:
    """As `inlined`, but inlined as machine code: it is compiled once, however many callers it has."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def _popcount(_context: Any, word: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        count = builder.ctpop(arguments[0])
        return count if word.bitwidth == 64 else builder.zext(count, ir.IntType(64))

    return numba.int64(word), generate


def _prefetch(_context: Any, array: Any, index: Any) -> Any:
    def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = target.make_array(array)(target, builder, arguments[0]).data
        pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        kind = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind), [address, *map(int32, (0, 3, 1))]
        )
        return target.get_dummy_value()

    return numba.void(array, numba.int64), generate


popcount: Callable[[Any], int] = intrinsic(_popcount)
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""Asks the processor to load an array's n-th element, counted flat. Any index is safe."""
