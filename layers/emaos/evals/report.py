"""What an evaluation found, and whether that is a regression."""

from decimal import Decimal
from math import comb, sqrt
from statistics import NormalDist, fmean
from typing import Literal

from pydantic import BaseModel, computed_field

_Z = NormalDist().inv_cdf(0.975)


class CaseResult(BaseModel):
    """One case, under one variant."""

    case: str
    fingerprint: str
    """Changes with the case, so that an old result is never paired with a new question."""
    run_id: str
    verdict: Literal["passed", "failed", "unscored"]
    """Unscored: something other than the subject's own work went wrong, such as an outage."""
    problems: list[str] = []
    calls: int
    tokens: int
    usd: float
    seconds: float
    scoring_usd: float = 0


class Score(BaseModel):
    """One variant, over the cases."""

    variant: str
    tenant: str
    models: list[str]
    outcomes: list[CaseResult] = []

    def count(self, verdict: str) -> int:
        return sum(outcome.verdict == verdict for outcome in self.outcomes)

    @property
    def scored(self) -> int:
        return len(self.outcomes) - self.count("unscored")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def accuracy(self) -> float | None:
        return self.count("passed") / self.scored if self.scored else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.count("passed"), self.scored)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def per_case(self) -> dict[str, float]:
        return {
            name: fmean([getattr(outcome, name) for outcome in self.outcomes] or [0])
            for name in ("calls", "tokens", "usd", "seconds")
        }


class Comparison(BaseModel):
    """A variant against the baseline, on the cases that were scored for both."""

    variant: str
    baseline: str
    cases: int
    gained: list[str]
    lost: list[str]
    p_value: float
    """How often luck alone would give so uneven a split of gains and losses."""
    regression: bool


class Report(BaseModel):
    format: Literal[1] = 1
    suite: str
    id: str
    scores: list[Score]
    comparisons: list[Comparison]
    failures: list[str]
    """Each regression, and each accuracy below the suite's least."""

    @property
    def is_whole(self) -> bool:
        return not any(score.count("unscored") for score in self.scores)


def wilson(passed: int, total: int) -> tuple[float, float]:
    """The 95% interval, by a method that stays sound for few cases and near 0 or 1."""
    if not total:
        return 0, 1
    centre = (passed + _Z**2 / 2) / (total + _Z**2)
    half = _Z * sqrt(passed * (total - passed) / total + _Z**2 / 4) / (total + _Z**2)
    return max(0, round(centre - half, 4)), min(1, round(centre + half, 4))


def mcnemar(gained: int, lost: int) -> float:
    """The exact two-sided test: only the cases on which two variants differ tell them apart."""
    tail = sum(comb(gained + lost, k) for k in range(min(gained, lost) + 1))
    return min(1.0, 2 * tail / (1 << gained + lost))


def compare(score: Score, baseline: Score, tolerance: float) -> Comparison:
    before = {o.fingerprint: o.verdict for o in baseline.outcomes if o.verdict != "unscored"}
    paired = [o for o in score.outcomes if o.verdict != "unscored" and o.fingerprint in before]
    changed = [outcome for outcome in paired if outcome.verdict != before[outcome.fingerprint]]
    gained = [outcome.case for outcome in changed if outcome.verdict == "passed"]
    lost = [outcome.case for outcome in changed if outcome.verdict == "failed"]
    return Comparison(
        variant=score.variant,
        baseline=baseline.variant,
        cases=len(paired),
        gained=gained,
        lost=lost,
        p_value=mcnemar(len(gained), len(lost)),
        regression=len(lost) - len(gained) > Decimal(str(tolerance)) * len(paired),
    )
