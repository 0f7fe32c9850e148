"""Records what hierarchicalforecast makes of a small grouped problem. Run it where that package is installed."""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
from hierarchicalforecast.methods import BottomUp, MinTrace

rng = np.random.default_rng(0)
region, product = np.divmod(np.arange(6), 3)
sums = np.array([np.ones(6), *(region == r for r in range(2)), *(product == p for p in range(3))])
S = np.vstack([sums, np.eye(6)])
errors = (S @ (rng.normal(size=(6, 16)) + rng.normal(size=16)) + rng.normal(0.2, 0.5, (12, 16))).round(2)
base = np.abs((S @ [20, 0.2, 9, 0.1, 14, 0.5])[:, None] + rng.normal(size=(12, 4)) * S.sum(axis=1)[:, None]).round(2)

fitted = {"y_insample": errors, "y_hat_insample": np.zeros_like(errors)}
record = {
    "version": version("hierarchicalforecast"),
    "sums": sums,
    "errors": errors,
    "base": base,
    "bottom_up": BottomUp().fit_predict(S=S, y_hat=base)["mean"],
    "mint": MinTrace("mint_shrink").fit_predict(S=S, y_hat=base, **fitted)["mean"],
    "mint_non_negative": MinTrace("mint_shrink", nonnegative=True).fit_predict(S=S, y_hat=base, **fitted)["mean"],
}
Path(__file__).with_name("hierarchicalforecast.json").write_text(json.dumps(record, default=np.ndarray.tolist) + "\n")
