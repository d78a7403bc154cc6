"""Any of scikit-learn's regressors as a Thalweg model."""

import difflib
import pickle
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators
from sklearn.utils.validation import has_fit_parameter
from thalweg import Array, Model, SettingError, setting

REGRESSORS = dict(all_estimators(type_filter="regressor"))


class Regressor(Model):
    """A scikit-learn regressor, fitted once for each output."""

    estimator: str = setting('The regressor\'s class, such as "RandomForestRegressor".')
    options: dict[str, Any] = setting("Its parameters. A whole number is passed as an int.", {})
    scale: bool = setting("Standardise the inputs and outputs for it.", True)

    def check(self) -> None:
        self._unfitted()

    def _unfitted(self) -> Any:
        if self.estimator not in REGRESSORS:
            near = "".join(
                f' Did you mean "{name}"?' for name in difflib.get_close_matches(self.estimator, REGRESSORS, 1)
            )
            raise SettingError("estimator", f'scikit-learn has no regressor "{self.estimator}".{near}')
        try:
            regressor = REGRESSORS[self.estimator](**self.options)
            regressor._validate_params()  # what fit would refuse, found at plan
        except (TypeError, ValueError) as error:
            raise SettingError("options", str(error)) from error
        if "random_state" in regressor.get_params() and "random_state" not in self.options:
            regressor.set_params(random_state=self.seed)
        return regressor

    def fit(self, x: Array, y: Array, weights: Array) -> None:
        unfitted, weighted = self._unfitted(), {} if (weights == 1).all() else {"sample_weight": weights}
        if weighted and not has_fit_parameter(unfitted, "sample_weight"):
            raise SettingError("weights", f"{self.estimator} cannot weight its points")
        x_scaler, y_scaler = (StandardScaler(with_mean=self.scale, with_std=self.scale).fit(side) for side in (x, y))
        x, y = x_scaler.transform(x), y_scaler.transform(y)
        self._fitted = x_scaler, y_scaler, [clone(unfitted).fit(x, column, **weighted) for column in y.T]
        self.state["pickle"] = pickle.dumps(self._fitted)

    @cached_property
    def _fitted(self) -> Any:
        return pickle.loads(self.state["pickle"])

    def predict(self, x: Array) -> Array:
        x_scaler, y_scaler, regressors = self._fitted
        x = x_scaler.transform(x)
        return np.asarray(y_scaler.inverse_transform(np.column_stack([each.predict(x) for each in regressors])))
