"""SciPy's incomplete gamma and beta functions, under names that compiled code can call."""

from functools import cache

FUNCTIONS = ("gammainc", "gammaincc", "betainc")


@cache
def symbol_of(function: str) -> str:
    """The name of its form for doubles, which takes an integer last that means nothing to us."""
    from llvmlite.binding import add_symbol
    from numba.extending import get_cython_function_address
    from scipy.special import cython_special

    exported = cython_special.__pyx_capi__
    name = next(
        one
        for one in (function, f"__pyx_fuse_0{function}", f"__pyx_fuse_1{function}")
        if "double (double" in repr(exported.get(one))
    )
    add_symbol(
        symbol := f"plainbayes_{function}",
        get_cython_function_address(cython_special.__name__, name),
    )
    return symbol


def link_all(code: bytes) -> None:
    """Before machine code is loaded, name the functions that it calls."""
    for function in FUNCTIONS:
        if f"plainbayes_{function}".encode() in code:
            symbol_of(function)
