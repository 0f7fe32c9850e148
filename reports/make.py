"""Remake the example reports in this folder: python reports/make.py"""

import sys
from pathlib import Path

from tsrnn import RNNForecaster, datasets, report
from tsrnn._report import review


def main(folder: Path) -> None:
    bikes = review(RNNForecaster(horizon=28, target_col="rentals", country="US"), datasets.load_bike_rentals())
    bikes.save(folder / "bike_rentals.html")
    bikes.save(folder / "bike_rentals.pdf")
    bikes.save_plot(folder / "bike_rentals.png")

    model = RNNForecaster(horizon=28, target_col=["revenue", "orders"], country="GB")
    report(model, datasets.load_online_retail(), folder / "online_retail.html")

    model = RNNForecaster(horizon=12, id_col=["state", "industry"], target_col="turnover")
    report(model, datasets.load_aus_retail(), folder / "aus_retail.html")

    sales, events = datasets.make_shop()  # its last four weeks hold the Double 11 sale
    model = RNNForecaster(horizon=28, country="CN", events=events)
    report(model, sales.iloc[:-28].rename(columns={"sales": "generated sales"}), folder / "generated_shop.html")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
