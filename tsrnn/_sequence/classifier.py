"""RNNClassifier, the public estimator of the next label."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from tsrnn._data.encoding import encode
from tsrnn._data.frames import check_size
from tsrnn._data.roles import Roles
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._fitted import refuse_scorer_without_y
from tsrnn._limits import MAX_HORIZON, check_count
from tsrnn._sequence.estimator import SequenceEstimator
from tsrnn._sequence.labels import as_pair, labels_given, read_asked, read_labelled
from tsrnn._sequence.next_label import NextLabelModel


class RNNClassifier(ClassifierMixin, SequenceEstimator):
    """Predict the next label of a sequence, as softmax(V h[t]), trained by cross-entropy.

    `fit` takes a string of characters, a list or Series of labels, a list of such lists, or a table with the labels
    inside, of which only the columns named are used. In `fit(X, y)` each column of `X` other than the time and the ids
    is a covariate known ahead.

    Parameters
    ----------
    time_col : label or False, optional
        The column or index level with the times. By default it is found as in `RNNForecaster`. Without one, or with
        False, the rows are steps in the order given.
    id_col : label or list, optional
        The columns that tell sequences apart.
    target_col : label, optional
        The column of labels. By default `y`, or the only column of text, or the only column left.
    future_covariates, past_covariates, static_covariates : label or list, optional
        Columns known for the row being predicted, known only for the rows before it, and constant in each sequence.
    freq : str or DateOffset, optional
        The frequency of the times. By default it is inferred.
    lookback : int, optional
        The earlier rows that a prediction reads. By default, networks that read 3, 9, 27 and 81 are combined as
        held-out rows advise.
    cell : {"lstm", "gru", "rnn"}, default "lstm"
        The recurrent cell. "rnn" is Elman's, with tanh.
    hidden_size, n_layers, n_models, dropout, learning_rate, weight_decay, batch_size, max_steps, clip_norm
        As in `RNNForecaster`. Those left at None follow from the number of rows and classes.
    early_stopping : bool, default True
        Whether an eighth of the rows decides when to stop. The final model still learns from them.
    bptt_steps : int, optional
        How many steps the gradient goes back. By default the whole lookback.
    random_state, n_jobs, verbose
        As in `RNNForecaster`.

    Attributes
    ----------
    classes_ : ndarray
        The labels seen in `fit`, sorted: the columns of `predict_proba`.
    lookback_, hidden_size_, n_models_, batch_size_, max_steps_, learning_rate_, dropout_, weight_decay_, freq_
        The values in use, whether set or chosen, for the networks with the longest lookback.
    history_ : DataFrame
        By training step: the training and validation loss, the gradient's norm, and how often it was clipped.

    Examples
    --------
    >>> from tsrnn import RNNClassifier
    >>> model = RNNClassifier().fit(["red", "amber", "green", "amber"] * 50)
    >>> model.sample(4, temperature=0).tolist()
    ['red', 'amber', 'green', 'amber']
    """

    _kind = "RNNClassifier"
    _model_class = NextLabelModel
    classes_: np.ndarray

    def __init__(
        self,
        *,
        time_col: Any = None,
        id_col: Any = None,
        target_col: Any = None,
        future_covariates: Any = None,
        past_covariates: Any = None,
        static_covariates: Any = None,
        freq: Any = None,
        lookback: int | None = None,
        cell: str = "lstm",
        hidden_size: int | None = None,
        n_layers: int = 1,
        n_models: int | None = None,
        dropout: float | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        batch_size: int | None = None,
        max_steps: int | None = None,
        early_stopping: bool = True,
        clip_norm: float | None = 1.0,
        bptt_steps: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.time_col = time_col
        self.id_col = id_col
        self.target_col = target_col
        self.future_covariates = future_covariates
        self.past_covariates = past_covariates
        self.static_covariates = static_covariates
        self.freq = freq
        self.lookback = lookback
        self.cell = cell
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.n_models = n_models
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.early_stopping = early_stopping
        self.clip_norm = clip_norm
        self.bptt_steps = bptt_steps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the sequences, and keep them as the history to continue. Blank labels are unknown."""
        refuse_scorer_without_y()
        settings = self._hyperparameters()
        covariates = self.future_covariates, self.past_covariates, self.static_covariates
        history = read_labelled(X, y, Roles(self.time_col, self.id_col, self.target_col, *covariates, freq=self.freq))
        return self._keep(NextLabelModel.train(history.panel, settings), history)

    def predict_proba(self, X: Any, y: Any = None) -> np.ndarray:
        """The probability of each class in each row of `X`. A row's own label and later ones are never read.

        Where the labels are given, inside `X` or as `y`, each row is predicted from those before it. Where they are
        not, the rows continue the history, and the probabilities are means over 64 drawn paths.

        Returns
        -------
        ndarray of shape (rows, classes)
            Several sequences are answered end to end.
        """
        model = self._fitted()
        panel, rows = read_asked(X, y, self._history, model.memory)
        return model.probabilities(panel, rows, self._threads())

    def predict(self, X: Any, y: Any = None) -> np.ndarray:
        """The likeliest class in each row of `X`, as in `predict_proba`."""
        likeliest = self.predict_proba(X, y).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy of `predict(X)` over the rows that have a label. Without `y`, the labels are inside `X`."""
        predicted = self.predict_proba(X).argmax(axis=1)
        labels = labels_given(X, y, self._history.layout)
        hits = encode(labels, self._history.panel.schema.past[0]) == predicted
        seen = labels.notna().to_numpy()
        return float(np.average(hits[seen], weights=None if sample_weight is None else np.asarray(sample_weight)[seen]))

    def sample(self, n: int = 1, temperature: float = 1.0, *, history: Any = None, random_state: Any = None) -> Any:
        """Continue each sequence by drawing one label after another.

        Parameters
        ----------
        n : int, default 1
            The labels to draw. For covariates known ahead, blank rows at the end of a sequence are drawn first; any
            further covariates are taken as unknown.
        temperature : float, default 1.0
            Probabilities are raised to 1 / temperature. With 0, the likeliest label is always taken.
        history : optional
            Sequences to continue in place of the fitted ones, in a form that `fit` takes, or a pair (X, y).
        random_state : int, optional
            By default the estimator's.

        Returns
        -------
        ndarray of shape (n,), or (sequences, n) in the order of their ids where there are several
        """
        model = self._fitted()
        n = check_count("n", n, 1, MAX_HORIZON)
        if isinstance(temperature, bool) or not isinstance(temperature, Real) or not 0 <= temperature < np.inf:
            raise ValueError(f"temperature must be a number of at least 0, not {temperature!r}.")
        panel = self._history.panel
        if history is not None:
            panel, _ = read_asked(*as_pair(history), self._history, model.memory)
        check_size(len(panel.starts), n)
        seed = Hyperparameters(random_state=self.random_state if random_state is None else random_state).random_state
        codes = model.sample(panel, n, float(temperature), np.random.default_rng(seed), self._threads())
        return self.classes_[codes[0] if len(codes) == 1 else codes]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags
