"""The kernels that only other kernels call."""

from difdb.numerics.compiling import Function, kernel


def inner_kernel(function: Function) -> Function:
    """A lean, summing kernel without an entry point for Python, which is slow to compile."""
    return kernel(function, _nrt=False, fastmath={"reassoc", "contract"}, no_cpython_wrapper=True)
