"""ANFIS (Jang, 1993): a first-order Sugeno fuzzy model, learnt by the hybrid rule."""

from itertools import product
from typing import NamedTuple

import numpy as np
from pydantic import Field

from batchfc.util.arrays import Floats, Ints

from .base import Prediction, State
from .history import History
from .support.damping import RidgePath
from .support.lags import LagModel, LagTable, Standardised, standardise

# The first axis of the premises. The others are input and membership.
CENTRES, LOG_WIDTHS = range(2)

# In standard deviations of the input.
MIN_WIDTH = 0.1
# What the gradient step is multiplied by after it lowered the error, and after it did not.
STEP_AFTER_SUCCESS = 1.1
STEP_AFTER_FAILURE = 0.5


class Anfis(LagModel):
    """A fuzzy model with Gaussian memberships and one linear regression for each rule."""

    inputs: int = Field(default=2, ge=1, le=3)
    """How many regressors the rules test: those with the largest ridge coefficients."""
    memberships: int = Field(default=2, ge=2, le=4)
    """Membership functions for each input. There are memberships ** inputs rules."""
    epochs: int = Field(default=30, ge=0, le=1000)
    """Passes of the hybrid rule."""
    step: float = Field(default=0.1, gt=0, le=1)
    """The length of the first gradient step on the memberships."""
    rule_damping: float = Field(default=0.02, gt=0)
    """How firmly each rule's regression is drawn toward the common one."""

    def fit(self, data: History, previous: State | None) -> State:
        layout = self.layout(data, previous)
        table = Standardised(LagTable(self, layout, data))
        path = RidgePath(table.z, table.target)
        slopes = path.coefficients(path.choose("hkb"))
        tested = np.argsort(-np.abs(slopes), kind="stable")[: self.inputs]
        # The last column is the intercept, which the common regression of a centred target does not need.
        x = np.column_stack([table.z, np.ones(len(table.z))])
        common = np.append(slopes, 0.0)

        def learn(premises: Floats) -> RuleFit:
            return Rules(premises, tested, x).learn(table.target, common, self.rule_damping)

        first = learn(self._first_premises(x[:, tested]))
        best = first
        step = self.step
        for _ in range(self.epochs):
            trial = learn(_descend(best, step))
            if trial.mse < best.mse:
                best = trial
                step *= STEP_AFTER_SUCCESS
            else:
                step *= STEP_AFTER_FAILURE
        return {
            **layout,
            **table.state(),
            "tested": tested.tolist(),
            "premises": best.rules.premises.tolist(),
            "consequents": best.consequents.tolist(),
            "rmse_before": first.mse**0.5,
            "rmse": best.mse**0.5,
        }

    def predict(self, state: State, data: History) -> Prediction:
        tested = np.array(state["tested"], dtype=int)
        consequents = np.array(state["consequents"])
        premises = np.array(state["premises"]).reshape(2, len(tested), self.memberships)

        def infer(row: Floats) -> float:
            x = np.append(standardise(state, row), 1.0)
            strengths = Rules(premises, tested, x[None]).strengths[0]
            return state["centre"] + strengths @ consequents @ x

        return Prediction(LagTable(self, state, data).recurse(state["regressors"], infer))

    def explain(self, state: State, data: History) -> State:
        memberships = []
        for column, centres, log_widths in zip(state["tested"], *state["premises"], strict=True):
            name = state["regressors"][column]
            mean = state["means"][column]
            spread = state["spreads"][column]
            for centre, log_width in zip(centres, log_widths, strict=True):
                memberships.append([name, mean + spread * centre, spread * np.exp(log_width)])
        facts = {
            "Rules": len(state["consequents"]),
            "RMSE at first": state["rmse_before"],
            "RMSE learnt": state["rmse"],
        }
        return {"facts": facts, "memberships": memberships}

    def _first_premises(self, inputs: Floats) -> Floats:
        """Memberships of equal width, at evenly spaced quantiles of each input."""
        probabilities = (np.arange(self.memberships) + 0.5) / self.memberships
        centres = np.quantile(inputs, probabilities, axis=0).T
        log_widths = np.full_like(centres, np.log(2 / self.memberships))
        return np.stack([centres, log_widths])


class Rules:
    """How strongly each rule fires for each row of x. Each combination of the tested columns' memberships is a rule."""

    def __init__(self, premises: Floats, tested: Ints, x: Floats) -> None:
        self.premises = premises
        self.x = x
        _, inputs, memberships = premises.shape
        # 1 where a rule uses this membership of this input.
        self.uses = np.zeros((memberships**inputs, inputs, memberships))
        for rule, choice in enumerate(product(range(memberships), repeat=inputs)):
            self.uses[rule, np.arange(inputs), list(choice)] = 1
        self.distances = (x[:, tested, None] - premises[CENTRES]) / np.exp(premises[LOG_WIDTHS])
        # n is the row, i the input, m the membership and r the rule.
        logs = -0.5 * np.einsum("nim,rim->nr", self.distances**2, self.uses)
        strengths = np.exp(logs - logs.max(axis=1, keepdims=True))
        self.strengths = strengths / strengths.sum(axis=1, keepdims=True)

    def learn(self, y: Floats, common: Floats, damping: float) -> "RuleFit":
        """The forward pass: with the memberships fixed, the consequents are linear least squares."""
        design = (self.strengths[:, :, None] * self.x[:, None, :]).reshape(len(y), -1)
        columns = design.shape[1]
        penalty = damping * len(y) ** 0.5 * columns * np.eye(columns)
        departures = np.linalg.solve(design.T @ design + penalty, design.T @ (y - self.x @ common))
        consequents = common + departures.reshape(-1, len(common))
        outputs = self.x @ consequents.T
        fitted = (self.strengths * outputs).sum(axis=1)
        errors = fitted - y
        return RuleFit(self, consequents, outputs, fitted, errors, mse=float(np.mean(errors**2)))


class RuleFit(NamedTuple):
    """Rules with their regressions."""

    rules: Rules
    consequents: Floats
    """By rule and regressor."""
    outputs: Floats
    """By row and rule."""
    fitted: Floats
    errors: Floats
    mse: float

    def gradient(self) -> Floats:
        """The backward pass: the mean squared error's gradient in the premises."""
        rules = self.rules
        disagreement = self.outputs - self.fitted[:, None]
        by_rule = 2 * self.errors[:, None] * rules.strengths * disagreement / len(self.errors)
        by_membership = np.einsum("nr,rim->nim", by_rule, rules.uses) * rules.distances
        by_centre = by_membership.sum(axis=0) / np.exp(rules.premises[LOG_WIDTHS])
        by_log_width = (by_membership * rules.distances).sum(axis=0)
        return np.stack([by_centre, by_log_width])


def _descend(fit: RuleFit, step: float) -> Floats:
    """The premises after a step of this length down the gradient."""
    gradient = fit.gradient()
    length = max(float(np.linalg.norm(gradient)), 1e-300)
    premises = fit.rules.premises - step * gradient / length
    premises[LOG_WIDTHS] = np.maximum(premises[LOG_WIDTHS], np.log(MIN_WIDTH))
    return premises
