import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("kornia") and "UAVLOC_MODELS" in os.environ),
    reason="needs the model",
)

# In a process of its own, where torch is not yet imported.
AT_ONCE = """
import sys, time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from uavloc.features.weights import aliked_weights
from uavloc.runtime.threads import own_threads_only

image = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)

def describe(_):
    from uavloc.features.aliked import Aliked
    return Aliked(aliked_weights())(image, np.ones((96, 96), bool)).descriptors.tobytes()

with ThreadPoolExecutor(4) as pool:
    calls = [pool.submit(describe, number) for number in range(4)]
    while "torch" not in sys.modules:
        time.sleep(0.001)
    sys.modules["torch"].Tensor  # as scipy does
    with own_threads_only():
        assert len({call.result() for call in calls}) == 1

import torch
torch.set_num_threads(3)
state = torch.get_rng_state()
with ThreadPoolExecutor(4) as pool:
    assert set(pool.map(describe, range(8))) == {calls[0].result()}
with ThreadPoolExecutor(1) as pool:
    assert pool.submit(torch.get_num_threads).result() == 3
assert torch.equal(state, torch.get_rng_state())
"""


def test_several_threads_load_the_model_at_once_and_leave_torch_as_it_was():
    subprocess.run([sys.executable, "-c", AT_ONCE], check=True, timeout=300)
