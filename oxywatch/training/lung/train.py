"""Fits the one network that serves every bedside, and writes it as ONNX."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from oxywatch.models.lung.features import features
from oxywatch.models.lung.inputs import SVO2_SD_RANGE_PCT, without
from oxywatch.models.lung.network import ENDS, FILE_NAME, FORMAT, TARGETS
from oxywatch.training.findings import Report
from oxywatch.training.lung import cases, families
from oxywatch.training.lung.perceptron import Matrix, Perceptron, fit, shuffled_rows

ADULT_CASES = 2_010_000
CHILD_CASES = 400_000
IRREGULAR_CASES = 1_600_000
PASSES = 8
HIDDEN = (128, 128, 128)
_PAIRED_SHARE = 0.2
_SHARE_AT_ALTITUDE = 0.35
_REGULAR = "regular"
"""Marks the log-normal lungs. They teach only the means: an interval has to hold for any lung."""
_TAIL = 0.04
"""What each end of an interval leaves out in training. The rest of a 90% interval's 5% is kept for
the ways in which real lungs differ from all of ours."""
_CHANCE_UNKNOWN = {
    ("hb_g_dl",): 0.2,
    ("so2_pct",): 0.3,
    ("vco2_ml_min", "cardiac_output_l_min"): 0.4,
    ("rq",): 0.4,
    ("pn2_mmhg",): 0.6,
    ("mean_alveolar_pco2_mmhg",): 0.7,
    ("svo2_pct",): 0.6,
}


def train(out: Path, *, seed: int, quick: bool, report: Report) -> Path:
    """Writes the weights into the folder `out`, and returns their path."""
    rng = np.random.default_rng(seed)
    network = fit_network(training_lungs(0.01 if quick else 1.0, rng, report), PASSES, rng, report)
    path = out / FILE_NAME
    path.write_bytes(to_onnx(network))
    return path


def training_lungs(share: float, rng: np.random.Generator, report: Report) -> cases.Table:
    tables: list[cases.Table] = []
    for population, count in (
        (cases.adults, ADULT_CASES),
        (cases.children, CHILD_CASES),
        (families.irregular, IRREGULAR_CASES),
    ):
        table = cases.simulate(
            cases.at_any_altitude(population, _SHARE_AT_ALTITUDE),
            round(share * count),
            rng,
            paired_share=_PAIRED_SHARE,
            progress=lambda done: report("Simulating lungs", (len(tables) + done) / 6),
        )
        regular = np.full(len(table["ph"]), float(population is not families.irregular))
        tables.append(table | {_REGULAR: regular})
    return cases.join(tables)


def fit_network(
    lungs: cases.Table, passes: int, rng: np.random.Generator, report: Report
) -> Perceptron:
    return fit(
        _bedside_blocks(lungs, rng),
        samples=passes * len(lungs["ph"]),
        hidden=HIDDEN,
        slope=_mean_and_centiles,
        rng=rng,
        progress=lambda done: report("Fitting the network", 0.5 + 0.5 * done),
    )


def to_onnx(network: Perceptron) -> bytes:
    nodes, constants, layer = [], [], "features"
    for depth, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
        if depth:
            nodes.append(helper.make_node("Relu", [layer], [f"active{depth}"]))
            layer = f"active{depth}"
        constants.append(numpy_helper.from_array(weight, f"weight{depth}"))
        constants.append(numpy_helper.from_array(bias, f"bias{depth}"))
        operands = [layer, f"weight{depth}", f"bias{depth}"]
        layer = f"layer{depth}"
        nodes.append(helper.make_node("Gemm", operands, [layer]))
    width_in, width_out = len(network.weights[0]), len(network.biases[-1])
    graph = helper.make_graph(
        nodes,
        "vq",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, width_in])],
        [helper.make_tensor_value_info(layer, TensorProto.FLOAT, [None, width_out])],
        constants,
    )
    # Old versions, so that the oldest supported onnxruntime can read the file.
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {"oxywatch_vq_format": FORMAT})
    return bytes(model.SerializeToString())


def _bedside_blocks(
    lungs: cases.Table, rng: np.random.Generator
) -> Iterator[tuple[Matrix, Matrix]]:
    """The lungs over and over, each time with fresh errors and other inputs missing."""
    for rows in shuffled_rows(len(lungs["ph"]), rng):
        truth = cases.select(lungs, rows)
        truth["svo2_sd_pct"] = cases.log_uniform(*SVO2_SD_RANGE_PCT, len(rows), rng)
        measured = cases.with_bedside_error(truth, rng)
        ratio = measured["mean_alveolar_pco2_mmhg"] / measured["pco2_mmhg"]
        for names, chance in _CHANCE_UNKNOWN.items():
            measured = without(measured, names, rng.random(len(rows)) < chance)
        # Capnography is worth predicting only where the network has not been given it.
        hidden = np.isnan(measured["mean_alveolar_pco2_mmhg"])
        truth["alveolar_pco2_ratio"] = np.where(hidden, ratio, np.nan)
        targets = np.column_stack([truth[name] for name in TARGETS] * len(ENDS))
        if _REGULAR in truth:
            targets[truth[_REGULAR] > 0, len(TARGETS) :] = np.nan
        yield features(measured), targets.astype(np.float32)


def _mean_and_centiles(outputs: Matrix, targets: Matrix) -> Matrix:
    """Squared error for the means, and pinball loss for the ends of the intervals."""
    slope = outputs - targets
    width = len(TARGETS)
    slope[:, width:] = slope[:, width:] > 0
    slope[:, width : 2 * width] -= _TAIL
    slope[:, 2 * width :] -= 1 - _TAIL
    slope[np.isnan(targets)] = 0
    return slope
