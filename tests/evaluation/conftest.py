import pytest

from uavloc.evaluation.simulate import FlightPlan, simulate


@pytest.fixture(scope="session")
def stills(site, landscape, tmp_path_factory):
    """A dataset of six small, unrelated photos. Tests that change it work on a copy."""
    plan = FlightPlan(frames=6, size=(336, 224), sequence=False, seed=3)
    return simulate(landscape, tmp_path_factory.mktemp("simulated") / "stills", plan)
