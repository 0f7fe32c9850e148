"""Remake the example reports in this folder: python reports/make.py"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tsrnn import RNNForecaster, datasets, report
from tsrnn._report import make_review, save_plot, save_report


def main(folder: Path) -> None:
    bikes = make_review(RNNForecaster(horizon=28, target_col="rentals", country="US"), datasets.load_bike_rentals())
    save_report(bikes, folder / "bike_rentals.html")
    save_report(bikes, folder / "bike_rentals.pdf")
    if browser := shutil.which("chromium") or shutil.which("google-chrome"):
        photograph(browser, folder / "bike_rentals.html")
    else:
        save_plot(bikes, folder / "bike_rentals.png")

    model = RNNForecaster(horizon=28, target_col=["revenue", "orders"], country="GB")
    report(model, datasets.load_online_retail(), folder / "online_retail.html")

    model = RNNForecaster(horizon=12, id_col=["state", "industry"], target_col="turnover")
    report(model, datasets.load_aus_retail(), folder / "aus_retail.html")

    sales, events = datasets.make_shop()  # its last four weeks hold the Double 11 sale
    model = RNNForecaster(horizon=28, country="CN", events=events)
    report(model, sales.iloc[:-28].rename(columns={"sales": "generated sales"}), folder / "generated_shop.html")


def photograph(browser: str, page: Path) -> None:
    """Save the page's first screen beside it, as a PNG."""
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--hide-scrollbars"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags += ["--window-size=1120,736", "--force-device-scale-factor=1.5", f"--screenshot={page.with_suffix('.png')}"]
    with TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [browser, *flags, f"--user-data-dir={profile}", page.resolve().as_uri()]
        subprocess.run(command, check=True, capture_output=True, timeout=120)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
