"""Trade-offs between objectives, of all of which less is better."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _native
from ._errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray


def _points(points: ArrayLike) -> NDArray[np.float64]:
    import numpy as np
    import pandas

    if isinstance(points, pandas.DataFrame):
        points = points.select_dtypes("number")
    array = np.ascontiguousarray(points, dtype=np.float64)
    if array.ndim != 2 or not (array > -np.inf).all():
        raise InputError("these are no points; give a row for each, with a column for each objective and no NaN or -inf")
    return array


def pareto_front(points: ArrayLike) -> list[int]:
    """The positions of the rows that no other dominates, in order of the first column.

    >>> pareto_front([[3, 1], [1, 3], [3, 3]])
    [1, 0]
    """
    return _native.pareto_front(_points(points))


def hypervolume(points: ArrayLike, reference: ArrayLike) -> float:
    """The volume that the points dominate, up to the reference point. More is better.

    >>> hypervolume([[3, 1], [1, 3]], [4, 4])
    5.0
    """
    import numpy as np

    array, corner = _points(points), np.asarray(reference, dtype=np.float64)
    if corner.shape != array.shape[1:] or not np.isfinite(corner).all():
        raise InputError(f"the reference is no point like the others; give {array.shape[1]} finite numbers")
    return _native.hypervolume(array, corner.tolist())
