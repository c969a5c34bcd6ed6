import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from skimage import filters, io, measure, morphology

import scanpy_cellstate as cs
from scanpy_cellstate._imaging.filters import bin_pixels, blur, disc_median, level_summits, pixel_noise

Y, X = np.indices((300, 340))
LIGHT = {
    "flat": np.full(Y.shape, 100.0),
    "ramp": 200 + 1.2 * X + 0.3 * Y,
    "vignette": 200 + 600 * np.exp(-((X - 150) ** 2 + (Y - 180) ** 2) / (2 * 80**2)),
    "waves": 300 + 100 * np.sin(X / 45) * np.cos(Y / 60),
    "wall": 200 + 100.0 * (X > 240),
}


def discs(*circles):
    return sum(np.hypot(Y - y, X - x) < radius for y, x, radius in circles).clip(max=1)


def photograph(light):
    return np.random.default_rng(0).poisson(ndimage.gaussian_filter(light * 1.0, 1)).astype(np.uint16)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize("light", LIGHT)
def test_empty_well_has_no_nucleus(light):
    image = photograph(LIGHT[light])
    image[50, 60] = image[200, 100] = 4000
    assert not cs.pp.segment_nuclei(image).any()


def test_other_kinds_of_noise_are_no_nuclei():
    rng = np.random.default_rng(0)
    shared = ndimage.gaussian_filter(rng.normal(size=Y.shape), 1)
    for image in (shared, rng.poisson(0.03, Y.shape), np.zeros(Y.shape), rng.random((3, 5))):
        assert not cs.pp.segment_nuclei(image).any()


@pytest.mark.parametrize("light", LIGHT)
@pytest.mark.parametrize("radius", [4, 12, 40])
def test_single_nucleus_of_any_size(light, radius):
    truth = discs((130, 140, radius))
    labels = cs.pp.segment_nuclei(photograph(LIGHT[light] + 500 * truth))
    assert labels.max() == 1
    assert overlap(labels > 0, truth > 0) > 0.65


@pytest.mark.parametrize("radius", [8, 30])
def test_touching_nuclei_are_split(radius):
    centres = [(150, 170 - 0.9 * radius), (150, 170 + 0.9 * radius)]
    labels = cs.pp.segment_nuclei(photograph(100 + 400 * discs(*[(*at, radius) for at in centres])))
    found = sorted((region.centroid for region in measure.regionprops(labels)), key=lambda at: at[1])
    np.testing.assert_allclose(found, centres, atol=radius / 5)


def test_bright_debris_and_a_giant_hide_no_nucleus():
    grid = [(y, x, 12) for y in range(30, 180, 40) for x in range(30, 320, 40)]
    light = 100 + 200 * discs(*grid, (240, 250, 30)) + 4000 * discs((250, 60, 2.5))
    labels = cs.pp.segment_nuclei(photograph(light))
    assert len({labels[y, x] for y, x, _ in [*grid, (240, 250, 30)]} - {0}) == len(grid) + 1


def test_diameter_chooses_the_scale():
    image = photograph(100 + 300 * discs((150, 170, 50)) + 300 * discs((150, 150, 5), (150, 190, 5)))
    assert cs.pp.segment_nuclei(image).max() == 1
    small = cs.pp.segment_nuclei(image, diameter=10)
    assert 0 < small[150, 150] != small[150, 190] > 0


def test_units_and_colour_do_not_matter():
    image = photograph(LIGHT["ramp"] + 300 * discs((100, 100, 15), (200, 220, 17)))
    labels = cs.pp.segment_nuclei(image)
    for other in (image / 1e7 - 3, image.astype(">i4"), np.dstack([0 * image, image, 0 * image])):
        assert (cs.pp.segment_nuclei(other) != labels).sum() < 5


def test_peco_is_the_recipe_in_scikit_image():
    image = photograph(100 + 400 * discs((60, 60, 16), (70, 130, 20), (130, 40, 8)))[:160, :180]
    smooth = filters.median((image - image.min()) / np.ptp(image), morphology.disk(10))
    mask = ndimage.binary_fill_holes(smooth > filters.threshold_local(smooth, 21, method="mean") + 0.01)
    mask = ndimage.binary_fill_holes(morphology.opening(mask, morphology.disk(4)))
    expected = morphology.remove_small_objects(mask, max_size=349)
    labels = cs.pp.segment_nuclei(image, method="peco")
    assert labels.max() == 2
    np.testing.assert_array_equal(labels > 0, expected)


def test_filters_agree_with_scipy():
    image = np.random.default_rng(0).integers(0, 2**16, (31, 44)).astype(np.uint16)
    expected = ndimage.median_filter(image, footprint=morphology.disk(4), mode="nearest")
    np.testing.assert_array_equal(disc_median(image, 4), expected)
    np.testing.assert_allclose(blur(image, 2), ndimage.gaussian_filter(image * 1.0, 2, truncate=3), rtol=1e-5)
    np.testing.assert_allclose(bin_pixels(image, 2)[:-1], measure.block_reduce(image[:30], 2, np.mean))
    assert pixel_noise(np.random.default_rng(0).normal(X / 10, 7)) == pytest.approx(7, rel=0.03)


def test_level_summits_is_repeated_dilation():
    heights = blur(np.random.default_rng(0).random((30, 41)), 1.5)
    expected = heights - np.float32(0.05)
    for _ in range(200):
        expected = np.minimum(ndimage.maximum_filter(expected, 3), heights)
    np.testing.assert_array_equal(level_summits(heights, 0.05), expected)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.ones(5), {}, "no image"),
        (np.full((9, 9), np.nan), {}, "NaN"),
        (np.ones((5, 9, 9)), {}, "axes='ZYX'"),
        (np.ones((5, 9, 9)), {"axes": "TYX"}, "t=0"),
        (np.ones((9, 9)), {"method": "otsu"}, "method"),
        (np.ones((9, 9)), {"diameter": 0}, "diameter"),
        ("absent.tif", {}, "absent.tif is missing"),
    ],
)
def test_bad_input(image, options, message):
    with pytest.raises(ValueError, match=message):
        cs.pp.segment_nuclei(image, **options)


def test_f1_on_real_nuclei(data_dir):
    folder = data_dir / "images" / "nuclei"
    scores = []
    for entry in pd.read_csv(folder / "manifest.csv").itertuples():
        truth = (
            measure.label(io.imread(folder / entry.mask), connectivity=1)
            if entry.mask_kind == "binary"
            else io.imread(folder / entry.mask)
        )
        labels = cs.pp.segment_nuclei(folder / entry.image)
        shared = np.zeros((int(truth.max()) + 1, labels.max() + 1))
        np.add.at(shared, (truth, labels), 1)
        union = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
        matched = (shared > union / 2)[1:, 1:].sum()
        scores.append(2 * matched / (entry.n_objects + labels.max()))
    assert np.mean(scores) > 0.82
