import cv2
import numpy as np
import pytest
import rasterio

from uavloc import Map, Settings
from uavloc.evaluation.simulate import FlightPlan, plan_camera
from uavloc.evaluation.simulate.rendering import DEFAULT_CAMERA, Look, Pose, render
from uavloc.geometry.georeference import bearing_and_distance, distance_m
from uavloc.geometry.homography import centre, transform

SIDE = 600
DOTS = np.stack(np.meshgrid(*[np.arange(30, SIDE, 45)] * 2), axis=-1).reshape(-1, 2)
# Web Mercator at 60 degrees north, where a unit is half a metre.
MERCATOR = ("EPSG:3857", rasterio.Affine(1, 0, 1_000_000, 0, -1, 8_400_000))
UTM = ("EPSG:32632", rasterio.Affine(0.5, 0, 300_000, 0, -0.5, 6_000_000))


def write(path, band, crs, affine):
    shape = {"width": SIDE, "height": SIDE, "count": 1, "dtype": band.dtype}
    with rasterio.open(path, "w", "GTiff", crs=crs, transform=affine, **shape) as raster:
        raster.write(band, 1)
    return path


def dotted(folder, place):
    """A grey map with a bright spot on each of DOTS."""
    image = np.zeros((SIDE, SIDE), np.float32)
    image[DOTS[:, 1], DOTS[:, 0]] = 1
    image = cv2.GaussianBlur(image, (0, 0), 2.5)
    return write(folder / "dots.tif", (60 + 180 * image / image.max()).astype("u1"), *place)


def spots(image):
    """The centres of the bright spots that are wholly in view."""
    weight = np.maximum(image[..., 0] - 150.0, 0)
    count, labels = cv2.connectedComponents((weight > 0).astype("u1"))
    rows, columns = np.indices(weight.shape)
    sums = [np.bincount(labels.ravel(), (weight * w).ravel(), count) for w in (1, columns, rows)]
    found = np.column_stack(sums[1:])[1:] / sums[0][1:, None]
    return found[((found > 12) & (found < np.subtract(weight.shape[::-1], 12))).all(axis=1)]


def gap(points, targets):
    assert len(points) >= 8
    return np.linalg.norm(points[:, None] - targets, axis=-1).min(axis=1).max()


@pytest.mark.parametrize("place", [UTM, MERCATOR], ids=["utm", "mercator"])
@pytest.mark.parametrize(
    ("pose", "distortion"),
    [
        (Pose(10, -20, 90, 130, -84, 5), 0),
        (Pose(0, -60, 50, 10, -50), 0),
        (Pose(height_m=90), -0.2),
    ],
    ids=["nadir", "oblique", "lens"],
)
def test_the_true_homography_leads_to_the_users_own_pixels(tmp_path, place, pose, distortion):
    site, camera = Map.open(dotted(tmp_path, place)), plan_camera(FlightPlan(distortion=distortion))
    shot = render(site, pose, camera)
    assert gap(transform(shot.homography, camera.undistort(spots(shot.image))), DOTS) < 0.25
    middle = site.source.to_lat_lon(transform(shot.homography, centre(camera.size)))
    assert distance_m(middle, shot.center) < 0.001


def test_the_centre_lies_ahead_of_a_tilted_camera_by_true_north(site):
    shot = render(site, Pose(30, 40, height_m=100, heading_deg=70, pitch_deg=-60))
    bearing, metres = bearing_and_distance(shot.position, shot.center)
    assert (bearing, metres) == pytest.approx((70, 100 * np.tan(np.radians(30))), abs=0.01)


def test_terrain_is_seen_with_its_parallax(tmp_path):
    rows, columns = np.indices((SIDE, SIDE))
    hill = 200 + 30 * np.exp(-((rows - 280) ** 2 + (columns - 330) ** 2) / 120**2)
    settings = Settings(map={"dem": write(tmp_path / "dem.tif", hill.astype("f4"), *UTM)})
    site = Map.open(dotted(tmp_path, UTM), settings)
    shot = render(site, Pose(height_m=90))

    bearing, metres = bearing_and_distance(shot.position, site.source.to_lat_lon(DOTS))
    ground = metres[:, None] * np.column_stack(
        [np.sin(np.radians(bearing)), -np.cos(np.radians(bearing))]
    )
    depth = 90 + hill[299:301, 299:301].mean() - hill[DOTS[:, 1], DOTS[:, 0]]
    expected = centre(DEFAULT_CAMERA.size) + DEFAULT_CAMERA.fx * ground / depth[:, None]
    flat = centre(DEFAULT_CAMERA.size) + DEFAULT_CAMERA.fx * ground / 90
    assert gap(spots(shot.image), expected) < 1
    assert gap(spots(shot.image), flat) > 20
    assert shot.homography is None


def test_sky_begins_at_the_horizon_and_has_no_truth(site):
    image = render(site, Pose(pitch_deg=-10)).image.astype(int)
    horizon = int(DEFAULT_CAMERA.cy - DEFAULT_CAMERA.fy * np.tan(np.radians(10)))
    is_blue = image[..., 2] > image[..., 1]
    assert is_blue[:horizon].all()
    assert is_blue[horizon + 20 :].mean() < 0.1
    upwards = render(site, Pose(pitch_deg=10))
    assert np.isnan(upwards.center).all()
    assert upwards.homography is None


def test_ground_beyond_the_map_is_plain(site):
    assert not np.ptp(render(site, Pose(east_m=5000)).image, axis=(0, 1)).any()


def test_a_distant_view_is_not_aliased(site):
    high = render(site, Pose(height_m=1500)).image[100:260, 240:400].astype(float)
    fine = render(site, Pose(height_m=1500), DEFAULT_CAMERA.resized((1920, 1080))).image
    averaged = cv2.resize(fine, DEFAULT_CAMERA.size, interpolation=cv2.INTER_AREA)
    assert abs(high - averaged[100:260, 240:400]).mean() < 4


def test_noise_has_the_strength_asked_for(site):
    clean, noisy = (render(site, Pose(), look=look).image for look in (Look(), Look(noise=5)))
    assert np.array_equal(clean, render(site, Pose()).image)
    assert (noisy.astype(float) - clean).std() == pytest.approx(5, rel=0.05)
