import _thread
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tsrnn import RNNForecaster

Y = 50 + 10 * np.sin(np.arange(300) * np.pi / 6) + np.random.default_rng(0).standard_normal(300)


def forecast(n_jobs=None, **hyperparameters):
    model = RNNForecaster(horizon=6, max_steps=40, dropout=0.1, n_jobs=n_jobs, **hyperparameters)
    return model.fit(Y).forecast().to_numpy()


@pytest.mark.parametrize(
    "hyperparameters", [{}, {"n_models": 1, "batch_size": 100}, {"n_models": 3}, {"stateful": True}]
)
def test_one_seed_gives_one_forecast_at_any_n_jobs(hyperparameters):
    first, *others = (forecast(n_jobs, **hyperparameters) for n_jobs in (1, 2, 7, -1))
    assert all(np.array_equal(first, other) for other in others)
    assert not np.array_equal(first, forecast(random_state=1, **hyperparameters))


def test_validation_in_several_parts_gives_one_loss_at_any_n_jobs():
    y, settings = np.tile(Y, 8), {"horizon": 36, "n_models": 40, "max_steps": 2}
    first, other = (RNNForecaster(**settings, n_jobs=n_jobs).fit(y).history_["validation_loss"] for n_jobs in (1, 4))
    assert first.notna().any() and first.equals(other)


@pytest.mark.parametrize("steps", [1, 2, 3, 5, 9, 17])
def test_no_fit_takes_more_than_max_steps(steps):
    for rate in None, 0.3:  # the second stops early
        assert RNNForecaster(max_steps=steps, learning_rate=rate).fit(Y).history_["step"].iloc[-1] <= steps


def test_four_fits_at_once_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(forecast, [2] * 4))
    assert all(np.array_equal(result, forecast()) for result in results)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit():
    expected = forecast()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(forecast, (2,)).get(120), expected)


def test_ctrl_c_stops_a_fit_and_leaves_the_earlier_model():
    model = RNNForecaster(horizon=6, max_steps=2).fit(Y)
    before = model.forecast()
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(max_steps=1_000_000, early_stopping=False).fit(Y)
    assert model.forecast().equals(before)


@pytest.mark.parametrize("cell", ["rnn", "lstm"])
def test_divergence_is_an_error_that_says_what_to_change(cell):
    wild = {"optimizer": "sgd", "learning_rate": 1e3, "clip_norm": None, "loss": "squared", "activation": "relu"}
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        RNNForecaster(cell=cell, max_steps=200, **wild).fit(Y)


@pytest.mark.parametrize(
    "hyperparameters, message",
    [
        ({"stateful": True, "bidirectional": True}, "no state to carry"),
        ({"stateful": True, "scaling": "window"}, "one scale"),
        ({"max_steps": 5, "epochs": 5}, "not both"),
        ({"cell": "LSTM"}, "'lstm', 'gru', 'rnn'"),
        ({"dropout": 1}, "below 1"),
        ({"lookback": 4, "patch_size": 5}, "longer than lookback"),
        ({"lookback": 10**7}, "lookback=10,000,000 is past the limit"),
        ({"hidden_size": 2048, "n_layers": 16}, "weights, past the limit"),
        ({"hidden_size": 512, "lookback": 100_000, "patch_size": 1}, "recurrent steps"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_reason(hyperparameters, message):
    with pytest.raises(ValueError, match=message):
        RNNForecaster(**hyperparameters).fit(Y)


def test_what_the_user_sets_is_obeyed():
    model = RNNForecaster(lookback=17, patch_size=3, hidden_size=7, n_models=3, max_steps=33, early_stopping=False).fit(
        Y
    )
    assert (model.lookback_, model.patch_size_, model.hidden_size_, len(model.model_.ensemble.weights)) == (17, 3, 7, 3)
    assert model.history_["step"].iloc[-1] == 33
    passes = RNNForecaster(epochs=4, batch_size=23, early_stopping=False).fit(Y)
    assert passes.history_["step"].iloc[-1] == 4 * 299 // 23


def test_without_a_baseline_nothing_before_the_lookback_counts():
    model = RNNForecaster(horizon=3, lookback=10, baseline=None, max_steps=30).fit(Y)
    earlier, later = Y.copy(), Y.copy()
    earlier[-11], later[-10] = 99, 99
    assert model.forecast(history=earlier).equals(model.forecast())
    assert not model.forecast(history=later).equals(model.forecast())


def test_a_warm_start_cannot_change_the_network():
    model = RNNForecaster(max_steps=2, warm_start=True).fit(Y)
    with pytest.raises(ValueError, match="cannot change baseline"):
        model.set_params(baseline=None).fit(Y)


def test_a_warm_start_goes_on_from_the_fitted_weights():
    model = RNNForecaster(hidden_size=8, max_steps=100, warm_start=True).fit(Y)
    trained = model.model_.ensemble.weights.copy()
    np.testing.assert_array_equal(model.set_params(max_steps=0).fit(Y).model_.ensemble.weights, trained)
