"""ALIKED keypoints, through kornia. Importing this imports torch."""

from io import BytesIO

import numpy as np
import torch
from kornia.feature import ALIKED

from uavloc.arrays import Image, Mask
from uavloc.features.keypoints import Features

_THRESHOLD = 0.05  # a quarter of the default: blurred satellite maps score low
_MAX_KEYPOINTS = 1500


class Aliked:
    """Upright features of one size: the caller turns and scales the image. Any thread may call."""

    def __init__(self, weights: bytes) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._model = ALIKED("aliked-n16rot", _MAX_KEYPOINTS, _THRESHOLD)
        self._model.load_state_dict(torch.load(BytesIO(weights), "cpu", weights_only=True))
        self._model.to(self._device).eval()

    def __call__(self, rgb: Image, valid: Mask) -> Features:
        """The features on valid pixels, with unit descriptors in half precision."""
        # One thread, as callers spread images over theirs; it also makes sums repeat exactly.
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                image = torch.tensor(rgb, device=self._device).permute(2, 0, 1)[None] / 255
                found = self._model(image)[0]
        finally:
            torch.set_num_threads(before)
        xy, descriptors = found.keypoints.cpu().numpy(), found.descriptors.cpu().numpy()
        ones = np.ones(len(xy), np.float32)
        column, row = xy.round().astype(int).T
        return Features(xy, ones, 0 * ones, descriptors.astype(np.float16))[valid[row, column]]
