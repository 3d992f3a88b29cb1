"""Nearest descriptors: faiss shortlists by compressed codes, and the stored bytes decide."""

from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from uavloc.geometry.arrays import Floats, Indices


def write_index(path: Path, descriptors: NDArray[np.uint8]) -> None:
    count = len(descriptors)
    faiss.omp_set_num_threads(1)
    index = faiss.index_factory(128, "IVF256,PQ32x4fs" if count > 4000 else "Flat")
    if count > 4000:
        ivf = faiss.downcast_index(faiss.extract_index_ivf(index))
        ivf.cp.niter, ivf.cp.min_points_per_centroid = 6, 1
        index.train(descriptors[:: max(1, count // 10000)].astype(np.float32))
    index.add(descriptors.astype(np.float32))
    faiss.write_index(index, str(path))


class Index:
    def __init__(self, path: Path, descriptors: NDArray[np.uint8]) -> None:
        self._index, self._descriptors = faiss.read_index(str(path)), descriptors
        if hasattr(self._index, "nprobe"):
            self._index.nprobe = 12

    def nearest(self, queries: NDArray[Any], k: int) -> tuple[Floats, Indices]:
        faiss.omp_set_num_threads(1)
        floats = queries.astype(np.float32)
        _, ids = self._index.search(floats, k + 14)
        gaps = self._descriptors[ids] - floats[:, None]
        squared = np.where(ids < 0, np.inf, np.einsum("ijk,ijk->ij", gaps, gaps))
        order = np.argsort(squared, axis=1, kind="stable")[:, :k]
        return np.sqrt(np.take_along_axis(squared, order, 1)), np.take_along_axis(ids, order, 1)
