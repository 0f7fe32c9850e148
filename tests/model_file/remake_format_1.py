"""Writes the format-1 model file and the forecast that every later version must get from it.

Run from the tests folder as `python -m archive.remake_format_1`, and only if format 1 has never been released.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from shops import by_store, shops

if __name__ == "__main__":
    frame = shops(140).assign(region="north", visits=lambda frame: frame.sales * 3)
    frame["sky"] = np.resize(["sun", "fog", "rain"], len(frame))
    frame.loc[frame.date > "2024-05-12", "sales"] = np.nan
    model = by_store(
        future_covariates=["price", "sky"],
        past_covariates="visits",
        static_covariates="region",
        events=pd.DataFrame({"event": "fair", "date": ["2024-02-10", "2024-04-06", "2024-05-18"]}),
        n_models=2,
        early_stopping=False,
    ).fit(frame)
    model.save(Path(__file__).with_name("format_1.tsrnn"))
    model.forecast().to_csv(Path(__file__).with_name("format_1.csv"), index=False)
