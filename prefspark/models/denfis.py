"""DENFIS and PSO-DENFIS as scikit-learn estimators. docs/methods.md compares the two forms."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold, check_cv
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from prefspark.models import rules, swarm
from prefspark.models.metrics import relative_errors

Form = Literal["default", "paper"]
_THRESHOLDS, _FORGETTING, _LOG_PENALTY = (0.01, 1.0), (0.1, 1.0), (-3.0, 3.0)
_LEAVE_ONE_OUT_ROWS, _FOLDS = 12, 3


class _Rows(NamedTuple):
    terms: np.ndarray
    targets: np.ndarray
    evidence: np.ndarray
    ages: np.ndarray


class _RuleBase(RegressorMixin, BaseEstimator):
    form: Form
    overlap: float
    max_rules: int
    anchored: bool

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        terms = self._terms(validate_data(self, X, reset=False, dtype=float))
        widths = self.overlap * self.thresholds_
        return rules.infer(terms, self.centres_, self.coefficients_, widths, self._is_paper)

    def rules(self, names: Sequence[str] | None = None) -> list[str]:
        """Return a sentence for each rule, in the inputs' own units."""
        check_is_fitted(self)
        numbered = [f"x{number + 1}" for number in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", numbered) if names is None else names)

        def formula(coefficients: np.ndarray) -> str:
            slopes = coefficients[1:] / self.span_
            terms = (
                f" {'-' if slope < 0 else '+'} {abs(slope):.4g}·{name}"
                for slope, name in zip(slopes, names, strict=True)
            )
            return f"y = {coefficients[0] - slopes @ self.low_:.4g}{''.join(terms)}"

        widths, sentences = self.overlap * self.thresholds_ * self.span_, []
        for centre, own in zip(self.centres_, self.coefficients_, strict=False):
            places = zip(names, self.low_ + centre * self.span_, widths, strict=True)
            tests = " and ".join(f"{name} is {at:.4g} ± {width:.4g}" for name, at, width in places)
            sentences.append(f"if {tests}, then {formula(own + self.coefficients_[-1])}")
        otherwise = [] if self._is_paper else [f"otherwise {formula(self.coefficients_[-1])}"]
        return sentences + otherwise

    @property
    def _is_paper(self) -> bool:
        return self.form == "paper"

    def _terms(self, X: np.ndarray) -> np.ndarray:
        terms = np.ones((len(X), X.shape[1] + 1))
        terms[:, 1:] = (X - self.low_) / self.span_
        return terms

    def _rows(self, X: ArrayLike, y: ArrayLike, evidence: Any, times: Any) -> _Rows:
        if self.form not in ("default", "paper"):
            raise ValueError(f"form must be 'default' or 'paper', not {self.form!r}")
        if self.overlap <= 0 or self.max_rules < 1:
            raise ValueError("overlap and max_rules must be positive")
        inputs, targets = validate_data(self, X, y, dtype=float, y_numeric=True)
        weights = _check_sample_weight(evidence, inputs, dtype=float, ensure_non_negative=True)
        moments = _check_sample_weight(times, inputs, dtype=float)
        self.low_, span = inputs.min(axis=0), np.ptp(inputs, axis=0)
        self.span_ = np.where(span > 0, span, 1)
        ages = moments.max() - moments
        return _Rows(self._terms(inputs), np.array(targets, float), weights / weights.mean(), ages)

    def _fit_at(self, rows: _Rows, position: np.ndarray) -> Self:
        self.thresholds_, self.forgetting_ = position[:-2], float(position[-2])
        self.penalty_ = float(10 ** position[-1])
        self.centres_, self.coefficients_ = rules.fit_rules(*rows, position, *self._shape)
        self.n_rules_ = len(self.centres_)
        return self

    @property
    def _shape(self) -> tuple[float, int, bool, bool]:
        return float(self.overlap), int(self.max_rules), self._is_paper, bool(self.anchored)


class Denfis(_RuleBase):
    """A dynamic evolving neural-fuzzy inference system with fixed settings.

    `threshold` is the clusters' size D on inputs scaled to [0, 1]: one for all, or one for each.
    `forgetting` is λ, `overlap` is d, and `penalty` is the default form's ridge penalty.
    `anchored` penalises the constant too, for targets that are departures from a baseline.
    """

    def __init__(
        self,
        threshold: float | ArrayLike = 0.2,
        forgetting: float = 1.0,
        *,
        penalty: float = 0.01,
        form: Form = "default",
        overlap: float = 1.5,
        max_rules: int = 80,
        anchored: bool = False,
    ) -> None:
        self.threshold, self.forgetting, self.penalty = threshold, forgetting, penalty
        self.form, self.overlap, self.max_rules = form, overlap, max_rules
        self.anchored = anchored

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        evidence: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Fit on rows in time order. `evidence` weights a row, and `times` numbers its period."""
        rows = self._rows(X, y, evidence, times)
        thresholds = np.broadcast_to(np.asarray(self.threshold, float), self.n_features_in_)
        if thresholds.min() <= 0 or self.penalty <= 0 or not 0 < self.forgetting <= 1:
            raise ValueError("threshold and penalty must be positive, and forgetting in (0, 1]")
        return self._fit_at(rows, np.append(thresholds, [self.forgetting, np.log10(self.penalty)]))


class PsoDenfis(_RuleBase):
    """DENFIS whose thresholds, forgetting and penalty a particle swarm chooses.

    The swarm sees only the rows given to `fit`, through the inner folds `cv`: by default
    leave-one-out up to 12 rows, and else three blocks. `loss` is the absolute error, or the paper's
    MRE + VoE ("relative"), which needs targets away from zero; "auto" goes by the form. With
    `caution`, the simplest settings stay unless the swarm beats them by that many standard errors.
    """

    def __init__(
        self,
        *,
        form: Form = "default",
        overlap: float = 1.5,
        max_rules: int = 80,
        anchored: bool = False,
        particles: int = 100,
        iterations: int = 1000,
        patience: int | None = 10,
        loss: Literal["auto", "absolute", "relative"] = "auto",
        cv: Any = None,
        caution: float = 0.0,
        random_state: int | None = 0,
    ) -> None:
        self.form, self.overlap, self.max_rules = form, overlap, max_rules
        self.anchored = anchored
        self.particles, self.iterations, self.patience = particles, iterations, patience
        self.loss, self.cv, self.caution, self.random_state = loss, cv, caution, random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        evidence: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Tune and fit on rows in time order. The arguments are those of `Denfis.fit`."""
        rows = self._rows(X, y, evidence, times)
        if self.loss not in ("auto", "absolute", "relative"):
            raise ValueError(f"loss must be 'auto', 'absolute' or 'relative', not {self.loss!r}")
        count = len(rows.targets)
        usual = KFold(max(count, 2) if count <= _LEAVE_ONE_OUT_ROWS else _FOLDS)
        splits = list(check_cv(usual if self.cv is None else self.cv).split(rows.terms))
        folds = [(_Rows(*(c[train] for c in rows)), rows.terms[test]) for train, test in splits]
        tested = np.concatenate([test for _, test in splits])
        actual, weights = rows.targets[tested], rows.evidence[tested]
        is_relative = self.loss == "relative" or (
            self.loss == "auto" and self._is_paper and actual.min() > 0
        )

        def infer(positions: np.ndarray) -> np.ndarray:
            return np.hstack(
                [rules.infer_for_swarm(*fit, test, positions, *self._shape) for fit, test in folds]
            )

        def cost(positions: np.ndarray) -> np.ndarray:
            if is_relative:
                return np.add(*relative_errors(actual, infer(positions)))
            return (np.abs(infer(positions) - actual) * weights).mean(axis=1)

        low, high = np.array([*[_THRESHOLDS] * self.n_features_in_, _FORGETTING, _LOG_PENALTY]).T
        low[-1] = 0 if self.anchored else low[-1]  # at least one row says that the baseline holds
        flight = swarm.minimise(
            cost,
            low,
            high,
            particles=self.particles,
            iterations=self.iterations,
            patience=self.patience,
            rng=np.random.default_rng(self.random_state),
            starts=high[None],  # the simplest model, which any other has to beat
        )
        simplest, best = np.abs(infer(np.array([high, flight.positions[0]])) - actual) * weights
        gains, self.n_iter_ = simplest - best, flight.iterations
        is_chance = gains.mean() < self.caution * gains.std() / np.sqrt(len(gains))
        return self._fit_at(rows, high if self.caution and is_chance else flight.positions[0])

    def tuned(self) -> Denfis:
        """Return an unfitted `Denfis` with the settings that the swarm chose."""
        check_is_fitted(self)
        return Denfis(
            self.thresholds_,
            self.forgetting_,
            penalty=self.penalty_,
            form=self.form,
            overlap=self.overlap,
            max_rules=self.max_rules,
            anchored=self.anchored,
        )
