"""The effects' part of the model file. The keys here are its schema."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._engine.ensemble import State, checked_array
from tsrnn._forecast.effects.fitted import Effects, Scales, Term
from tsrnn._forecast.effects.regressors import Influences, Regressor
from tsrnn._forecast.encoders import encoders_from_json, encoders_to_json
from tsrnn._limits import MAX_LOOKBACK, check_count


def effects_to_state(effects: Effects) -> State:
    country, events, known, past = effects.influences
    meta = {
        "relative": effects.relative,
        "country": country,
        "events": None if events is None else list(events.astype({"date": str}).to_dict("list").items()),
        "known": encoders_to_json(known),
        "past": encoders_to_json(past),
        "terms": [_term_to_json(term) for term in effects.terms],
        "series": list(effects.series),
        "uncertainty": effects.uncertainty,
        "season": effects.season,
    }
    own = np.hstack([np.zeros((len(effects.series), 0), np.float32), *(t.own for t in effects.terms if t.own.size)])
    return meta, {"own": own, "scales": np.array(effects.scales)}


def _term_to_json(term: Term) -> dict[str, Any]:
    kind, name, period, logged = term.regressor
    regressor = {"kind": kind, "name": name, "period": float(period), "logged": logged}
    numbers = {"table": term.table.tolist(), "basis": term.basis.T.tolist()}
    return {"owner": term.owner, "sudden": term.is_sudden, "target": term.target} | regressor | numbers


def effects_from_state(meta: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Effects:
    events = meta["events"]
    if events is not None:
        events = pd.DataFrame(dict(events)).astype({"event": str, "date": "datetime64[s]"})
    influences = Influences(
        meta["country"], events, encoders_from_json(meta["known"]), encoders_from_json(meta["past"])
    )
    series, widths = tuple(map(str, meta["series"])), [len(term["basis"]) for term in meta["terms"]]
    own = np.hsplit(checked_array(arrays["own"], np.float32, len(series), sum(widths)), np.cumsum(widths, dtype=int))
    terms = tuple(_term_from_json(saved, influences, part) for saved, part in zip(meta["terms"], own, strict=False))
    scales = Scales(*checked_array(arrays["scales"], np.float64, len(Scales._fields), len(series)))
    season = check_count("season", meta["season"], 1, MAX_LOOKBACK)
    return Effects(influences, bool(meta["relative"]), terms, series, scales, float(meta["uncertainty"]), season)


def _term_from_json(saved: dict[str, Any], influences: Influences, own: np.ndarray) -> Term:
    regressor = Regressor(str(saved["kind"]), str(saved["name"]), float(saved["period"]), bool(saved["logged"]))
    size = influences.size(regressor)
    table = checked_array(np.array(saved["table"], float), np.float64, size)
    basis = checked_array(np.array(saved["basis"], float).reshape(-1, size), np.float64, own.shape[1], size).T
    return Term(str(saved["owner"]), regressor, table, basis, own, bool(saved["sudden"]), int(saved["target"]))
