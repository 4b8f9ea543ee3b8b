"""Tiles of exp(−γ·distance), as fast as a matrix product and as accurate as a subtraction.

Rows are centred and lifted by two columns, so that one product U·Vᵀ gives −γ‖a − b‖² for a whole
tile. Exponents are kept in base 2.
"""

import math
from typing import NamedTuple

import numpy as np

import mlreg
from mlreg import Array, Floats, Ints, Out, jit

# The product loses about eps·γ‖b − centre‖². Up to these values of γ‖b − centre‖², that stays
# below 1e-4 in float32 and 1e-12 in float64. A row a that is further out is far from every b.
_REACH = {np.float32: 200.0, np.float64: 2000.0}
_ROWS, _COLUMNS = 192, 512  # of a tile that stays in one core's own cache
_SHARE = 2**19  # fewer kernel values than this are not worth handing to a thread
_MIRRORED, _SHARES = 4_000, 32  # rows from which symmetry is used, and pieces of that work

_LOG2_E = math.log2(math.e)
# 2^f on [−½, ½], highest power first. Taylor's series leaves 2e-16 at degree 12, 5e-9 at degree 7.
_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, -1, -1))
_SERIES32 = tuple(np.float32(term) for term in _SERIES[-8:])


class _Lifted(NamedTuple):
    V: Array
    centre: Floats
    scale: float
    far: Ints  # the few rows that are out of reach, and must be done apart


def _lifted(B: Floats, gamma: float, rough: bool) -> _Lifted | None:
    """B in the least precision that will do; None if its rows are too spread out for any."""
    if len(B):
        centre, scale = B[:: len(B) // 32 + 1].mean(axis=0), math.sqrt(2 * _LOG2_E * gamma)
        for dtype in (np.float32, np.float64)[0 if rough else 1 :]:
            V: Array = np.empty((len(B), B.shape[1] + 2), dtype)
            _lift(B, centre, scale, 0, V)
            far = np.flatnonzero(V[:, -2] < -_REACH[dtype] * _LOG2_E)
            if len(far) <= len(B) // 16:
                return _Lifted(V, centre, scale, far)
    return None


def gaussian_tile(A: Floats, B: Floats, gamma: float, rough: bool) -> Array:
    """exp(−γ‖a − b‖²) for each row of A and of B."""
    if (lifted := _lifted(B, gamma, rough)) is None:
        return tile_by_subtraction(A, B, gamma, squared=True)
    V, centre, scale, far = lifted
    U = np.empty((len(A), V.shape[1]), V.dtype)
    _lift(A, centre, scale, 1, U)
    K: Array = U @ V.T
    exp2(K.reshape(-1))
    if len(far):
        K[:, far] = gaussian_tile(A, B[far], gamma, rough=False)
    return K


def gaussian_times(A: Floats, B: Floats, v: Floats, gamma: float, rough: bool) -> Floats | None:
    """The Gaussian tiles times v, with no Python between tiles. None if B cannot be lifted."""
    if (lifted := _lifted(B, gamma, rough)) is None:
        return None
    V, centre, scale, far = lifted
    weights, product = v.astype(V.dtype), np.zeros(len(A))
    weights[far] = 0

    mirrored = len(B) > _MIRRORED and np.array_equal(A, B)
    if mirrored:
        product += _mirrored_times(V, weights)

    def fill(part: slice) -> None:
        if not mirrored:
            _sum_tiles(A[part], V, centre, scale, weights, product[part])
        if len(far):
            product[part] += gaussian_tile(A[part], B[far], gamma, rough=False) @ v[far]

    share = min(max(len(A) * len(B) // 8, _SHARE), 8 * _SHARE)
    rows = share // len(B) // _ROWS * _ROWS or _ROWS
    mlreg.parallel(fill, mlreg.blocks(len(A), rows))
    return product


def _mirrored_times(V: Array, v: Array) -> Floats:
    """For the rows against themselves, a tile above the diagonal serves its mirror image too."""
    tops = range(0, len(V), _ROWS)

    def share(first: int) -> Floats:
        product = np.zeros(len(V))
        for top in tops[first::_SHARES]:
            _sum_mirrored(V, top, v, product)
        return product

    return sum(mlreg.parallel(share, range(_SHARES)), np.zeros(len(V)))


def tile_by_subtraction(A: Floats, B: Floats, gamma: float, squared: bool) -> Floats:
    """exp(−γ‖a − b‖₁), or if `squared` exp(−γ‖a − b‖²), for each row of A and of B."""
    K = np.zeros((len(A), len(B)))
    _distances(A, B.T, -gamma * _LOG2_E, squared, K)
    exp2(K.reshape(-1))
    return K


@jit
def _sum_tiles(
    A: Floats, V: Array, centre: Floats, scale: float, v: Array, product: Out[Floats]
) -> None:
    U = np.empty((_ROWS, V.shape[1]), V.dtype)
    scratch = np.empty(_ROWS * _COLUMNS, V.dtype)
    for top in range(0, len(A), _ROWS):
        rows = min(_ROWS, len(A) - top)
        _lift(A[top : top + rows], centre, scale, 1, U)
        for left in range(0, len(V), _COLUMNS):
            weights = v[left : left + _COLUMNS]
            flat = scratch[: rows * len(weights)]
            K = flat.reshape((rows, len(weights)))
            np.dot(U[:rows], V[left : left + _COLUMNS].T, K)
            exp2(flat)
            for i in range(rows):
                total = K[i, 0] - K[i, 0]  # zero, in the tile's precision
                for j in range(len(weights)):
                    total += K[i, j] * weights[j]
                product[top + i] += total


@jit
def _sum_mirrored(V: Array, top: int, v: Array, product: Out[Floats]) -> None:
    U = V[top : top + _ROWS].copy()
    for i in range(len(U)):
        U[i, -2], U[i, -1] = U[i, -1], U[i, -2]
    scratch, down = np.empty(_ROWS * _COLUMNS, V.dtype), np.empty(_COLUMNS, V.dtype)
    for left in range(top, len(V), _COLUMNS):
        across = v[left : left + _COLUMNS]
        flat = scratch[: len(U) * len(across)]
        K = flat.reshape((len(U), len(across)))
        np.dot(U, V[left : left + _COLUMNS].T, K)
        exp2(flat)
        down[:] = 0
        for i in range(len(U)):
            total, own = K[i, 0] - K[i, 0], v[top + i]
            for j in range(len(across)):
                total += K[i, j] * across[j]
                down[j] += K[i, j] * own
            product[top + i] += total
        for j in range(len(U) if left == top else 0, len(across)):  # the diagonal block is whole
            product[left + j] += down[j]


@jit
def _lift(X: Floats, centre: Floats, scale: float, side: int, U: Out[Array]) -> None:
    """Write (u, −½‖u‖², 1) for each u = scale·(x − centre), the last two swapped on side 1."""
    p = len(centre)
    for i in range(len(X)):
        norm = 0.0
        for k in range(p):
            u = (X[i, k] - centre[k]) * scale
            U[i, k] = u
            norm += u * u
        if not norm < 1e30:  # it would overflow in float32, and every value is 0 anyway
            norm = 1e30
            for k in range(p):
                U[i, k] = 0.0
        U[i, p + side], U[i, p + 1 - side] = -0.5 * norm, 1.0


@jit
def _distances(A: Floats, Bt: Floats, factor: float, squared: bool, out: Out[Floats]) -> None:
    for i in range(len(A)):
        for k in range(A.shape[1]):
            a = A[i, k]
            for j in range(Bt.shape[1]):
                d = a - Bt[k, j]
                out[i, j] += d * d if squared else abs(d)
        for j in range(Bt.shape[1]):
            out[i, j] *= factor


@jit
def exp2(t: Out[Array]) -> None:
    """t ← 2^min(t, 0), in a form that vectorises. Tiny results become 0, never subnormal."""
    if t.itemsize == 4:
        zero = np.float32(0)
        for i in range(len(t)):
            x32 = min(max(np.float32(t[i]), np.float32(-100)), zero)
            whole32, series32 = np.rint(x32), zero
            for term32 in _SERIES32:
                series32 = series32 * (x32 - whole32) + term32
            power32 = np.int32((np.int32(whole32) + 127) << 23).view(np.float32)
            t[i] = series32 * power32 if x32 > np.float32(-60) else zero
    else:
        for i in range(len(t)):
            x = min(max(np.float64(t[i]), -1000.0), 0.0)
            whole, series = np.rint(x), 0.0
            for term in _SERIES:
                series = series * (x - whole) + term
            power = np.int64(np.int64(np.int32(whole) + 1023) << 52).view(np.float64)
            t[i] = series * power if x > -900.0 else 0.0
