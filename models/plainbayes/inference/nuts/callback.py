"""The source of the C callback that joins nutpie to one signature's compiled density.

The callback reads every array through a table of addresses and shapes, so that no data are
compiled in. It also applies the whitening: x = centre + [axes @ v[:d], scale × v[d:]]. With the
table's first entry set, it writes x, once centred and stretched, where it would write the gradient.
"""

from typing import Any

from plainbayes.inference.graphs.sampling import density_graph
from plainbayes.inference.graphs.signature import FRAME, Signature
from plainbayes.inference.graphs.steps import Steps

# Numba splits a `try` block at every call, so all the work is in a function of its own.
GUARD = """\
def {name}(dim, v, out, logp, addresses):
    try:
        return density(v, out, logp, addresses)
    except Exception:
        return 1
"""

_TEMPLATE = """\
def density(v, out, logp, addresses):
{views}
    size, d = len(centre), len(axes)
    x, gradient = np.empty(size), np.empty(size)
    for i in range(d):
        total = 0.0
        for j in range(d):
            total += axes[i, j] * v[j]
        x[i] = centre[i] + total
    for i in range(d, size):
        x[i] = centre[i] + scale[i - d] * v[i]
{steps}
    if carray(addresses, 1, np.int64)[0]:
        for i in range(size):
            out[i] = x[i]
{moved}
        return 0
{gradients}
    check = logp[0] = {logp}
    for i in range(d):
        out[i] = 0.0
    for i in range(d):
        for j in range(d):
            out[j] += axes[i, j] * gradient[i]
    for i in range(d, size):
        out[i] = scale[i - d] * gradient[i]
    for i in range(size):
        check += out[i]
    return 0 if abs(check) < np.inf else 3
"""


def density_source(signature: Signature) -> tuple[str, dict[str, Any]]:
    """The source of `density`, and the functions and constants that it uses."""
    inputs = [f"input{k}" for k in range(len(signature.inputs))]
    arrays = zip([*(name for name, *_ in FRAME), *inputs], [*FRAME, *signature.inputs], strict=True)
    views = [f"{name} = {_array(k, *about[1:])}" for k, (name, about) in enumerate(arrays)]
    names, vectors = zip(*signature.variables, strict=True)
    parts = [
        f"{name} = x[edges[{k}]:edges[{k + 1}]]" if vector else f"{name} = x[edges[{k}]]"
        for k, (name, vector) in enumerate(signature.variables)
    ]
    steps = Steps(density_graph(signature), [*names, *inputs])
    logp, *found = steps.outputs
    moved = [
        _store("out", names.index(name), output, True)
        for name, output in zip(signature.moved, found[len(names) :], strict=True)
    ]
    gradients = [_store("gradient", k, found[k], vector) for k, vector in enumerate(vectors)]
    source = _TEMPLATE.format(
        views=_indented(views),
        steps=_indented(parts + steps.lines),
        moved=_indented(moved, 2),
        gradients=_indented(gradients),
        logp=logp,
    )
    return source, steps.scope


def _indented(lines: list[str], levels: int = 1) -> str:
    return "\n".join("    " * levels + line for line in lines)


def _array(number: int, dtype: str, rank: int) -> str:
    view = f"view(addresses, {1 + 3 * number}, {max(rank, 1)}, {dtype!r})"
    return view if rank else f"{view}[0]"


def _store(target: str, part: int, output: str, vector: bool) -> str:
    if not vector:
        return f"{target}[edges[{part}]] = {output}"
    return f"for i in range(len({output})): {target}[edges[{part}] + i] = {output}[i]"
