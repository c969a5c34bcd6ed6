"""The figures of docs/imaging.md: segmentation, the time of a well, and the published values.

CELLSTATE_DATA=... python benchmarks/imaging_accuracy.py
"""

import os
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import ndimage
from skimage import feature, filters, io, measure, morphology, segmentation, util

import scanpy_cellstate as cs

DATA = Path(os.environ["CELLSTATE_DATA"])


def f1_score(truth, labels):
    """Objects match if their intersection over union passes 0.5, which no two others can."""
    pairs = pd.DataFrame({"truth": truth.ravel(), "ours": labels.ravel()}).value_counts()
    true_area, our_area = (pairs.groupby(side).transform("sum") for side in ("truth", "ours"))
    matched = pairs[pairs / (true_area + our_area - pairs) > 0.5].index.to_frame().all(axis=1).sum()
    return 2 * matched / sum(np.count_nonzero(np.unique(image)) for image in (truth, labels))


def plain_watershed(image):
    """Otsu's threshold and a distance watershed, with seeds spaced by the depth of the objects."""
    smooth = filters.gaussian(image, 1)
    mask = ndimage.binary_fill_holes(smooth > filters.threshold_otsu(smooth))
    depth = ndimage.distance_transform_edt(mask)
    spacing = max(2, int(np.quantile(depth[mask], 0.9)))
    peaks = feature.peak_local_max(filters.gaussian(depth, 1), min_distance=spacing, exclude_border=False)
    seeds = np.zeros(image.shape, int)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return morphology.remove_small_objects(
        segmentation.watershed(-depth, seeds, mask=mask), max_size=spacing**2
    )


def segmentation_table():
    folder = DATA / "images" / "nuclei"
    rows = {}
    for entry in pd.read_csv(folder / "manifest.csv").itertuples():
        image, truth = io.imread(folder / entry.image), io.imread(folder / entry.mask)
        image = image[..., 0] if image.ndim == 3 else image
        if entry.mask_kind == "binary":
            truth = measure.label(truth > 0, connectivity=1)
        rows[entry.image] = {
            "default": f1_score(truth, cs.pp.segment_nuclei(image)),
            "peco": f1_score(truth, cs.pp.segment_nuclei(image, method="peco")),
            "plain watershed": f1_score(truth, plain_watershed(image)),
        }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    return table.round(3)


def recipe_in_skimage(planes, median):
    """The paper's steps, one library call each."""
    dapi = (planes[0] - planes[0].min()) / np.ptp(planes[0])
    smooth = median(dapi, morphology.disk(10))
    mask = ndimage.binary_fill_holes(smooth > filters.threshold_local(smooth, 21, method="mean") + 0.01)
    mask = ndimage.binary_fill_holes(morphology.opening(mask, morphology.disk(4)))
    nuclei = measure.regionprops(morphology.remove_small_objects(measure.label(mask), max_size=349))
    y, x = np.rint(nuclei[0].centroid).astype(int)
    box = np.zeros(dapi.shape, bool)
    box[y - 50 : y + 50, x - 50 : x + 50] = True
    return [np.log10((plane[box] - np.median(plane[~box])).sum()) for plane in planes]


def well_times():
    wells, images = cs.datasets.simulate_wells(1, n_plates=1, empty=0, doublets=0, size=512)
    images = images.map(
        lambda plane: np.random.default_rng(0).poisson(np.kron(plane, np.ones((2, 2)))).astype("u2")
    )
    planes = list(images.iloc[0])

    def median_of_bytes(image, footprint):
        return filters.rank.median(util.img_as_ubyte(image), footprint) / 255

    jobs = {
        "default": lambda: cs.pp.fucci_from_images(wells, images),
        'method="peco"': lambda: cs.pp.fucci_from_images(wells, images, method="peco"),
        "scikit-image": lambda: recipe_in_skimage(planes, filters.median),
        "scikit-image, median on 8 bits": lambda: recipe_in_skimage(planes, median_of_bytes),
    }
    times = {}
    for name, job in jobs.items():
        for _ in range(3):
            start = time.process_time()
            job()
            times[name] = min(times.get(name, np.inf), time.process_time() - start)
    return pd.Series(times).round(3)


def published_values():
    cells = ad.read_h5ad(DATA / "cycle" / "hsiao_ipsc.h5ad")
    cs.pp.correct_plate_effects(cells, ["egfp", "mcherry", "dapi"], plate_key="plate", keep="individual")
    for key, fit in cells.uns["plate_effects"].items():
        print(f"plate F, {key}: {fit['anova'].loc['plate', 'F']:.4f}")
    cs.tl.fucci_phase(cells, egfp="egfp_adjusted", mcherry="mcherry_adjusted", key_added="ours")
    error = cs.metrics.circular_error(cells.obs["ours_phase"], cells.obs["fucci_phase"], align="rotate")
    print(f"error against the published phase, rotated: {error:.1e}")
    print(pd.crosstab(cells.obs["ours_stage"], cells.obs["peer_pam"]))

    table = pd.read_csv(DATA / "reference" / "hsiao_wells.tsv", sep="\t").rename(index=str)
    wells = ad.AnnData(
        obs=table.assign(
            unmapped_share=table["unmapped"] / table["umi"],
            ercc_share=table["reads_ercc"] / table["mapped"],
            has_egfp=table["mol_egfp"] > 0,
        )
    )
    cs.pp.well_qc(
        wells,
        n_cells_key="cell_number",
        above={"mapped": 0.82, "detect_hs": 0.8},
        below={"unmapped_share": 0.4, "ercc_share": 0.2},
        doublet_models=[["concentration", "molecules"], ["ercc_conversion", "conversion"]],
        require=["has_egfp", "valid_id"],
    )
    print(wells.uns["well_qc"]["cutoffs"].to_string(float_format="{:.3f}".format))
    print(f"wells that pass: {wells.obs['well_qc_pass'].sum()}")


def tracks():
    table = pd.read_csv(DATA / "images" / "tracks" / "fucci2a_tracks.csv.gz").rename(index=str)
    nuclei = ad.AnnData(obs=table[table["Mother?"] == 0].copy())
    cs.tl.fucci_phase(nuclei, egfp="Ch2_Mean", mcherry="Ch3_Mean")
    track = nuclei.obs.groupby(["Image_ID", "Track"]).ngroup()
    agreement = cs.metrics.order_agreement(nuclei.obs["fucci_phase"], nuclei.obs["Frame"], series=track)
    print(f"mean Spearman correlation of phase with time, over {track.nunique()} tracks: {agreement:.3f}")


def simulated_plates():
    new, errors = cs.datasets.simulate_cells(1000, rng=99), []
    for seed in range(5):
        wells, images = cs.datasets.simulate_wells(rng=seed)
        cs.pp.fucci_from_images(wells, images)
        cs.pp.correct_plate_effects(
            wells, ["fucci_egfp", "fucci_mcherry"], plate_key="plate", keep="individual"
        )
        cs.tl.fucci_phase(wells, egfp="fucci_egfp_corrected", mcherry="fucci_mcherry_corrected")
        cs.tl.cell_cycle_phase(new, model=cs.tl.train_phase_model(wells, "fucci_phase"))
        errors.append(
            {
                "FUCCI phase": cs.metrics.circular_error(wells.obs["fucci_phase"], wells.obs["true_phase"]),
                "model, new cells": cs.metrics.circular_error(
                    new.obs["cell_cycle_phase"], new.obs["true_phase"]
                ),
                "wells miscounted": (wells.obs["fucci_n_nuclei"] != wells.obs["true_n_nuclei"]).sum(),
            }
        )
    print(pd.DataFrame(errors).round(4))


if __name__ == "__main__":
    print("F1 at IoU 0.5", segmentation_table(), sep="\n")
    print(
        "CPU seconds for a well of 1,024 x 1,024 pixels in three channels", well_times().to_string(), sep="\n"
    )
    published_values()
    tracks()
    simulated_plates()
