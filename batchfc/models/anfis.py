"""ANFIS (Jang, 1993): a first-order Sugeno fuzzy model, learnt by the hybrid rule."""

from itertools import product

import numpy as np
from pydantic import Field

from batchfc.util.arrays import Floats, Ints

from .base import Prediction, State
from .history import History
from .support.damping import RidgePath
from .support.lags import LagModel, LagTable, Standardised, standardise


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
        common = np.r_[path.coefficients(path.choose("hkb")), 0.0]
        tested = np.argsort(-np.abs(common[:-1]), kind="stable")[: self.inputs]
        x = np.column_stack([table.z, np.ones(len(table.z))])
        centres = np.quantile(x[:, tested], (np.arange(self.memberships) + 0.5) / self.memberships, axis=0).T
        premises = np.stack([centres, np.full_like(centres, np.log(2 / self.memberships))])
        rules = Rules(premises, tested, x).learn(table.target, common, self.rule_damping)
        first_error, step = rules.error, self.step
        for _ in range(self.epochs):
            gradient = rules.gradient()
            moved = rules.premises - step * gradient / max(float(np.linalg.norm(gradient)), 1e-300)
            moved[1] = np.maximum(moved[1], np.log(0.1))
            trial = Rules(moved, tested, x).learn(table.target, common, self.rule_damping)
            rules, step = (trial, step * 1.1) if trial.error < rules.error else (rules, step / 2)
        learnt = {"tested": tested, "premises": rules.premises, "consequents": rules.consequents}
        errors = {"rmse_before": first_error**0.5, "rmse": rules.error**0.5}
        return layout | table.state() | {key: value.tolist() for key, value in learnt.items()} | errors

    def predict(self, state: State, data: History) -> Prediction:
        tested, consequents = np.array(state["tested"], dtype=int), np.array(state["consequents"])
        premises = np.array(state["premises"]).reshape(2, len(tested), self.memberships)

        def infer(row: Floats) -> float:
            x = np.r_[standardise(state, row), 1.0]
            return state["centre"] + Rules(premises, tested, x[None]).strengths[0] @ consequents @ x

        return Prediction(LagTable(self, state, data).recurse(state["regressors"], infer))

    def explain(self, state: State, data: History) -> State:
        memberships = [
            [
                state["regressors"][j],
                state["means"][j] + state["spreads"][j] * centre,
                state["spreads"][j] * np.exp(width),
            ]
            for j, centres, widths in zip(state["tested"], *state["premises"], strict=True)
            for centre, width in zip(centres, widths, strict=True)
        ]
        facts = {
            "Rules": len(state["consequents"]),
            "RMSE at first": state["rmse_before"],
            "RMSE learnt": state["rmse"],
        }
        return {"facts": facts, "memberships": memberships}


class Rules:
    """`premises` is (centre, log width) by input and membership. Each combination of memberships is a rule."""

    def __init__(self, premises: Floats, tested: Ints, x: Floats) -> None:
        self.premises, self.x = premises, x
        inputs, memberships = premises.shape[1:]
        self.uses = np.zeros((memberships**inputs, inputs, memberships))
        for rule, choice in enumerate(product(range(memberships), repeat=inputs)):
            self.uses[rule, np.arange(inputs), list(choice)] = 1
        self.distances = (x[:, tested, None] - premises[0]) / np.exp(premises[1])
        logs = -0.5 * np.einsum("nim,rim->nr", self.distances**2, self.uses)
        strengths = np.exp(logs - logs.max(axis=1, keepdims=True))
        self.strengths = strengths / strengths.sum(axis=1, keepdims=True)

    def learn(self, y: Floats, common: Floats, damping: float) -> "Rules":
        """The forward pass: with the memberships fixed, the consequents are linear least squares."""
        design = (self.strengths[:, :, None] * self.x[:, None, :]).reshape(len(y), -1)
        penalty = damping * len(y) ** 0.5 * design.shape[1] * np.eye(design.shape[1])
        departures = np.linalg.solve(design.T @ design + penalty, design.T @ (y - self.x @ common))
        self.consequents = common + departures.reshape(-1, len(common))
        self.outputs = self.x @ self.consequents.T
        self.fitted = (self.strengths * self.outputs).sum(axis=1)
        self.misses = self.fitted - y
        self.error = float(np.mean(self.misses**2))
        return self

    def gradient(self) -> Floats:
        """The backward pass: the mean squared error's gradient in the premises."""
        by_rule = 2 * self.misses[:, None] * self.strengths * (self.outputs - self.fitted[:, None]) / len(self.x)
        pull = np.einsum("nr,rim->nim", by_rule, self.uses) * self.distances
        return np.stack([pull.sum(axis=0) / np.exp(self.premises[1]), (pull * self.distances).sum(axis=0)])
