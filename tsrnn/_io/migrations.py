"""From each format of the model file to the next, so that a file of any released format opens.

A migration converts data: it renames, regroups and fills in. It imports nothing from the models, since those go on
changing while the old format stays as it was.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tsrnn._limits import MAX_LAYERS, MAX_LOOKBACK, check_count

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]

# Format 1 gave the networks of a classifier or an imputer these settings, which only a forecaster has.
_FORECASTING = (
    "horizon",
    "country",
    "events",
    "point",
    "non_negative",
    "patch_size",
    "scaling",
    "baseline",
    "head",
    "loss",
)


def _from_1_to_2(manifest: Json, arrays: Arrays) -> None:
    migrate = {"RNNForecaster": _forecaster_to_2, "RNNClassifier": _classifier_to_2, "RNNImputer": _imputer_to_2}
    migrate[manifest["kind"]](manifest["meta"]["model"], arrays)
    layout = manifest["meta"]["history"]["layout"]
    layout["calendar"]["holidays"] = []
    layout["codes"] = []  # every number was taken as a value
    if manifest["kind"] == "RNNForecaster":
        # Its dependence is estimated from the stored history. It neither rounded counts nor counted what is booked.
        manifest["meta"]["planning"] = {"dependence": None, "plain": True}
        manifest["meta"]["holidays"] = {}  # it stored no dates, only names
    else:
        _drop_stand_in_columns(manifest["meta"]["history"]["layout"]["columns"])


def _forecaster_to_2(model: Json, arrays: Arrays) -> None:
    """Name the inputs, cut the flat weights into layers, and turn the effects into terms."""
    settings = model["settings"]
    check_count("n_layers", settings["n_layers"], 1, MAX_LAYERS)  # loops below run this often
    check_count("patch_size", settings["patch_size"], 1, MAX_LOOKBACK)
    settings |= {"mixer_size": 64, "enriched": False}
    model["names"] = _names_in_format_1(model)
    weights = arrays.pop("model/networks")
    for layer, (inputs, outputs) in _layers_in_format_1(settings, model["names"]):
        stride = -(-outputs // 16) * 16
        stride += 16 * (stride % 128 == 0)
        matrices, weights = np.hsplit(weights, [(inputs + 1) * stride])
        arrays[f"model/layers/{layer}"] = matrices.reshape(-1, inputs + 1, stride)[..., :outputs]
    if weights.size:
        raise ValueError("there are more weights than the network has")
    effects = {key: model.pop(key) for key in ("relative", "country", "events", "known", "past")}
    terms = [_term_to_2(key, np.array(beta, float), effects) for key, beta in model.pop("coefficients").items()]
    model["effects"] = effects | {"terms": terms, "series": [], "uncertainty": 0.0, "season": 1}
    arrays |= {"model/effects/own": np.zeros((0, 0), np.float32), "model/effects/scales": np.zeros((3, 0))}
    model |= {"unused": [], "sparse_factor": 1.0, "wall_clock": False}
    del model["clock_width"]


def _term_to_2(key: str, beta: np.ndarray, effects: Json) -> Json:
    """Format 1 had fixed columns, under keys such as "1/event day: fair". Now each cell has a value."""
    target, block, name = re.fullmatch(r"(?:(\d+)/)?([^:]+)(?:: (.*))?", key, re.DOTALL).groups()  # type: ignore[union-attr]
    if block in ("slope", "bends", "shut"):
        kind, columns = (
            "covariate",
            _covariate_columns_1({each["name"]: each for each in effects["known"]}[name])[block],
        )
    else:
        kind, columns = _calendar_columns_1()[block]
    regressor = {
        "kind": kind,
        "name": name if kind in ("covariate", "holiday", "event") else "",
        "period": 0,
        "logged": False,
    }
    numbers = {"table": (columns[:, : len(beta)] @ beta).tolist(), "basis": []}
    return {"owner": name or "holidays", "sudden": False, "target": int(target or -1)} | regressor | numbers


def _covariate_columns_1(encoder: Json) -> dict[str, np.ndarray]:
    width = len(encoder["levels"]) or int(encoder["deviation"] > 0)
    edges = np.cumsum([width, len(encoder["knots"]), len(encoder["levels"]) or 2 * (not encoder["logged"])])
    return dict(zip(("slope", "bends", "shut"), np.hsplit(np.eye(edges[-1] + 1), edges), strict=False))


def _calendar_columns_1() -> dict[str, tuple[str, np.ndarray]]:
    """For each block of format 1: the regressor of format 2, and each of its columns over that regressor's cells."""
    before, after, weekdays, _, hours = np.hsplit(np.eye(146), [62, 124, 131, 138])
    near = np.column_stack([before[:, -2], before[:, -1], after[:, 0], after[:, 1]])
    ramps = [before[:, ::-1] @ np.maximum(1 - np.arange(62) / length, 0) for length in (4, 8, 14, 21)]
    ramps += [after @ np.maximum(1 - np.arange(62) / length, 0) for length in (4, 10)]
    day, around = weekdays.sum(1, keepdims=True), np.column_stack([near, *ramps])
    lengths, since = np.arange(28, 32).repeat(31), np.tile(np.arange(31), 4)
    angles = 2 * np.pi * (since / lengths)[:, None] * np.arange(1, 4)
    turn = np.column_stack([since == 0, since == 1, since == lengths - 1, since == lengths - 2])
    return {
        "month": ("place in month", np.hstack([np.cos(angles), np.sin(angles)])),
        "turn": ("place in month", turn),
        "weekdays": ("weekday", 7 * np.eye(7) - 1),
        "length": ("step length", np.eye(1)),
        "worked weekend": ("day type", np.eye(4, 1)),
        "event day": ("event", day),
        "event around": ("event", around),
        "holiday day": ("holiday", day),
        "holiday around": ("holiday", around),
        "shared day": ("every holiday", np.column_stack([weekdays[:, :5].sum(1), weekdays[:, 5:].sum(1)])),
        "shared around": ("every holiday", np.hstack([near, hours[:, :3], hours[:, 4:7]])),
    }


def _names_in_format_1(model: Json) -> dict[str, list[str]]:
    """Its inputs and outputs had no names, only this order."""
    settings = model["settings"]
    baseline, linear = settings["baseline"] is not None, settings["head"] == "linear"
    known, past, static = (
        [*map(str, range(sum(len(each["levels"]) or each["deviation"] > 0 for each in model[kind])))]
        for kind in ("known", "past", "static")
    )
    known += ["effects"] * bool(model["effect_unit"])
    if baseline and settings["scaling"] == "window":
        patch = _named("shape", "level change last peak trough spread season zeros") + _named("rows", "missing")
    else:
        patch = _named("rows", "missing") + _named("row", "value", range(settings["patch_size"]))
    patch += _named("known", "mean", known) + _named("past", "mean", past) + _named("static", "value", static) * linear
    context = _CONTEXT_1 * baseline + _named("static", "value", static)
    step = _CORRECTIONS_1 * baseline + _named("lead", "log inverse")
    step += _named("baseline", _BASELINE_STEP_1) if baseline else _named("plain", "position lag")
    step += _named("past", "mean last before_last seasonal", past)
    step += _named("known", "value against_recent against_season against_trailing", known)
    step += _named("own", "effect", known) + _named("calendar", "value", _CLOCK_1[: model["clock_width"]])
    outputs = [f"quantile {level}" for level in _LEVELS_1] if settings["loss"] == "quantile" else ["point"]
    return {"patch": patch, "context": [] if linear else context, "step": [] if linear else step, "outputs": outputs}


def _layers_in_format_1(settings: Json, names: Json) -> Iterator[tuple[str, tuple[int, int]]]:
    """The inputs and outputs of each layer, in the order of the flat weights."""
    hidden, mixer, directions = settings["hidden_size"], settings["mixer_size"], 1 + bool(settings["bidirectional"])
    gates = {"lstm": 4, "gru": 3, "rnn": 1}[settings["cell"]] * hidden
    for layer in range(settings["n_layers"]):
        for direction in range(directions):
            yield f"input_{layer}_{direction}", (directions * hidden if layer else len(names["patch"]), gates)
            yield f"state_{layer}_{direction}", (hidden, gates)
    if settings["head"] == "linear":
        yield "output", (directions * hidden, settings["horizon"] * len(names["outputs"]))
    else:
        yield "context", (directions * hidden + len(names["context"]), 2 * mixer)
        yield "shared", (2 * mixer, mixer)
        yield "step", (len(names["step"]), mixer)
        yield "output", (mixer, len(names["outputs"]) + len(names["step"]))


def _named(group: str, fields: str, labels: Iterable[object] | None = None) -> list[str]:
    groups = [group] if labels is None else [f"{group}[{label}]" for label in labels]
    return [f"{each}.{field}" for each in groups for field in fields.split()]


_ALPHAS_1 = ("0.01", "0.04", "0.12", "0.3", "0.6", "1")
_LEVELS_1 = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
_CLOCK_1 = ("monday", "friday", "saturday", "sunday", "cos_1", "cos_2", "sin_1", "sin_2")
_BASELINE_STEP_1 = "phase phase_noise years to_floor near_floor season"
_CONTEXT_1 = [
    *_named("smoother", "near_error far_error", _ALPHAS_1),
    *_named("noise", "floored relative growth"),
    *_named("seasons", "short_shrinkage long_shrinkage short_size long_size"),
    *_named("blend", "near_alpha far_alpha"),
    *_named("history", "seen shortness missing_lately zeros"),
    *_named("trend", "slope explained"),
    *_named("changes", "recent skew tails"),
    *_named("years", "broad detail gap"),
    *_named("frequency", "value", ("hour", "day", "week", "month", "quarter", "year", "seasonal")),
]
_CORRECTIONS_1 = [
    *_named("smoother", "level", _ALPHAS_1),
    *_named("trend", "mean line steady quick"),
    *_named("season", "unshrunk recent smoothed amplitude long long_recent"),
    *_named("lag", "one two median grown long echo"),
    *_named("year", "path slow_path level season weekday date nearby disagreement"),
]


def _classifier_to_2(model: Json, arrays: Arrays) -> None:
    model["encoders"] = model.pop("codings")
    model["networks"] = model.pop("committee")["networks"]
    arrays["model/ensemble_weights"] = arrays.pop("model/shares")
    for network in model["networks"]:
        _sequence_network_to_2(network)


def _imputer_to_2(model: Json, arrays: Arrays) -> None:
    model["encoders"] = model.pop("codings")
    if model["numeric"]:
        for old, new in (("partners", "related"), ("partner_slopes", "related_slopes"), ("spreads", "errors")):
            arrays[f"model/numbers/{new}"] = arrays.pop(f"model/numbers/{old}")
    for network in model["fillers"].values():
        _sequence_network_to_2(network)


def _drop_stand_in_columns(columns: Json) -> None:
    """Format 1 gave a classifier or an imputer a dummy target, and its undated rows a dummy time column."""
    columns["targets"] = {"tuple": []}
    if columns["time"] == "(step)":
        columns["time"] = None


def _sequence_network_to_2(network: Json) -> None:
    for name in _FORECASTING:
        del network[name]


# By the format that each reads. Each changes the manifest and the arrays in place.
MIGRATIONS = {1: _from_1_to_2}
