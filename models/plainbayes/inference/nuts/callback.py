"""The source of the C callback that joins nutpie to one signature's compiled density.

The callback reads every array through a table of addresses and shapes, so that no data are
compiled in. It also applies the whitening: x = centre + [axes @ v[:d], scale × v[d:]]. With the
table's first entry set, it writes x, once centred and stretched, where it would write the gradient.
"""

from itertools import batched

from plainbayes.inference.graphs.signature import Signature

FRAME = (
    ("centre", "float64", 1),
    ("axes", "float64", 2),
    ("scale", "float64", 1),
    ("edges", "int64", 1),
)

_TEMPLATE = """\
def {name}(dim, v, out, logp, addresses):
    centre, axes, scale, edges = {frame}
    size, d = len(centre), len(axes)
    try:
        x = np.empty(size)
        for i in range(d):
            total = 0.0
            for j in range(d):
                total += axes[i, j] * v[j]
            x[i] = centre[i] + total
        for i in range(d, size):
            x[i] = centre[i] + scale[i - d] * v[i]
        found = density({arguments})
    except Exception:
        return 1
    if carray(addresses, 1, np.int64)[0]:
        for i in range(size):
            out[i] = x[i]
{moved}
        return 0
{gradients}
    check = logp[0] = found[0]
    for i in range(d):
        out[i] = 0.0
    for i in range(d):
        for j in range(d):
            out[j] += axes[i, j] * x[i]
    for i in range(d, size):
        out[i] = scale[i - d] * x[i]
    for i in range(size):
        check += out[i]
    return 0 if abs(check) < np.inf else 3
"""


def callback_source(signature: Signature, name: str) -> str:
    arrays = [
        _array(k, dtype, rank) for k, (_, dtype, rank) in enumerate([*FRAME, *signature.inputs])
    ]
    variables = signature.variables
    parts = [
        f"x[edges[{k}]:edges[{k + 1}]]" if vector else f"x[edges[{k}]]"
        for k, (_, vector) in enumerate(variables)
    ]
    # Numba cannot compile a call, or a tuple, that is written with more than 30 items.
    batches = batched([*parts, *arrays[len(FRAME) :]], 25)
    names = [name for name, _ in variables]
    moved = [
        _store("out", names.index(name), 1 + len(variables) + k, True)
        for k, name in enumerate(signature.moved)
    ]
    gradients = [_store("x", k, 1 + k, vector) for k, (_, vector) in enumerate(variables)]
    return _TEMPLATE.format(
        name=name,
        frame=", ".join(arrays[: len(FRAME)]),
        arguments="*" + " + ".join(f"({', '.join(batch)},)" for batch in batches),
        moved="\n".join(" " * 8 + line for line in moved),
        gradients="\n".join(" " * 4 + line for line in gradients),
    )


def _array(number: int, dtype: str, rank: int) -> str:
    view = f"view(addresses, {1 + 3 * number}, {max(rank, 1)}, {dtype!r})"
    return view if rank else f"{view}[0]"


def _store(target: str, part: int, output: int, vector: bool) -> str:
    if not vector:
        return f"{target}[edges[{part}]] = found[{output}]"
    return f"for i in range(len(found[{output}])): {target}[edges[{part}] + i] = found[{output}][i]"
