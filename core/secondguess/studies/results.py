"""What the raters of a study found, with intervals that allow for both raters and texts."""

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.files.writing import strict_json
from secondguess.metrics.agreement import why_alpha_is_undefined
from secondguess.metrics.crossed import MIN_TEXTS, Estimate, crossed_mean, raters_mean
from secondguess.saliency.methods.control import RandomControl
from secondguess.studies.answers import reading_seconds
from secondguess.studies.study import Study

PREFERENCES = ("Clearly worse", "Slightly worse", "No preference", "Slightly better", "Clearly better")
ESTIMATE = list(Estimate._fields)
MIN_MAPS = 5


class StudyResults:
    """What the raters of a study found. `summary()` has every table.

    Only each rater's last answer to an item counts, and no practice. A score is a rating from 1 to 5, or side by side
    a preference for the condition from -2 to 2.

    Attributes
    ----------
    raters : DataFrame
        How far each rater has come.
    means : DataFrame
        Each condition's mean score, with its interval.

    Examples
    --------
    >>> secondguess.study.results("pilot").scores.empty
    True
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self.is_pair = study.design.layout == "pair"
        self.scale = range(-2, 3) if self.is_pair else range(1, 6)
        self.scale_labels = PREFERENCES if self.is_pair else study.design.scale
        self._names: dict[int, str] = study.conditions["name"].to_dict()
        self._controls = study.conditions.index[study.conditions["method"] == RandomControl.key]
        self.has_control = 0 < len(self._controls) < len(self._names)
        self._last = last = study.answers.drop_duplicates(["rater", "position"], keep="last")
        self.final = last[last["text_number"].isin(study.rated.index)]
        rated = self.final.dropna(subset="rating").rename(columns={"right_condition": "other"})
        self.scores = rated.assign(score=rated["rating"])
        if self.is_pair:
            right = rated.assign(condition=rated["other"], other=rated["condition"], score=rated["rating"] - 3)
            self.scores = pd.concat([rated.assign(score=3 - rated["rating"]), right], ignore_index=True)

    def __repr__(self) -> str:
        return f"StudyResults({self.study.name!r}, {len(self.final):,} answers)"

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        tables = ("raters", "means", "differences", "rater_differences", "comments")
        found = {name: getattr(self, name).astype(object).to_dict("records") for name in tables}
        figures = {"withdrawn": self.study.withdrawn, "agreement": self.agreement, "faithfulness": self.faithfulness}
        return strict_json(self.study.summary() | found | figures)

    @cached_property
    def raters(self) -> pd.DataFrame:
        """Each rater's progress and pace, and by how much they put a condition above the random control."""
        lines = []
        pace = reading_seconds(self.study.answers)[self.final.index].groupby(self.final["rater"]).median()
        for name, rater in self.study.raters.iterrows():
            own = self.final[self.final["rater"] == name]
            status = "not started" if pd.isna(rater["consented"]) else "rating"
            lead, tells = self._lead_over_random(name)
            status = "finished" if len(own) == self.study.items else status
            counts = int(own["rating"].count()), int(own["rating"].isna().sum())
            lines.append(
                (name, rater["expertise"], status, rater["revoked"], *counts, pace.get(name, np.nan), lead, tells)
            )
        columns = "rater expertise status revoked rated skipped median_seconds lead_over_random tells_random"
        return pd.DataFrame(lines, columns=columns.split())

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each condition's mean and `counts` over the scale: for `all`, by `outcome` and by `expertise`."""
        lines = []
        for split, group, raters, texts in self._groups():
            for number, name in self._names.items():
                scores = self.scores[self.scores["condition"] == number]
                inside = scores.loc[scores["rater"].isin(raters) & scores["text_number"].isin(texts), "score"]
                estimate = _within(crossed_mean(self._grids[number].loc[raters, texts]), self.scale[0], self.scale[-1])
                lines.append((split, group, name, *estimate, [int((inside == value).sum()) for value in self.scale]))
        return pd.DataFrame(lines, columns=["split", "group", "condition", *ESTIMATE, "counts"])

    @cached_property
    def differences(self) -> pd.DataFrame:
        """The `first` condition less the `second`, paired by rater and text, in the same groups."""
        most = 2 if self.is_pair else 4
        lines = [
            (split, group, *names, *_within(crossed_mean(grid.loc[raters, texts]), -most, most))
            for split, group, raters, texts in self._groups()
            for names, grid in self._differences.items()
        ]
        return pd.DataFrame(lines, columns=["split", "group", "first", "second", *ESTIMATE])

    @cached_property
    def rater_differences(self) -> pd.DataFrame:
        """The same for each rater alone, with an interval over texts."""
        most = 2 if self.is_pair else 4
        lines = [
            (rater, *names, *_within(raters_mean(values), -most, most))
            for names, grid in self._differences.items()
            for rater, values in grid.dropna(how="all").iterrows()
        ]
        return pd.DataFrame(lines, columns=["rater", "first", "second", *ESTIMATE])

    @cached_property
    def agreement(self) -> dict[str, Any]:
        """Krippendorff's ordinal `alpha` over the `items` that several have rated, or `why_undefined`."""
        scores = self.scores[self.scores["condition"] < self.scores["other"]] if self.is_pair else self.scores
        item = ["text_number", "condition", *(["other"] if self.is_pair else [])]
        ratings = scores.pivot(index="rater", columns=item, values="score").to_numpy(dtype=float)
        shared = int((np.isfinite(ratings).sum(axis=0) > 1).sum())
        return {
            "alpha": metrics.krippendorff_alpha(ratings),
            "items": shared,
            "why_undefined": why_alpha_is_undefined(ratings),
        }

    @cached_property
    def map_scores(self) -> pd.DataFrame:
        """Each rated map's mean `score`, with its `comprehensiveness`."""
        means = self.scores.astype({"condition": int}).groupby(["text_number", "condition"])["score"].mean()
        table = self.study.maps.join(means, on=["text_number", "condition"], how="inner")
        table = table.assign(condition=table["condition"].map(self._names))
        return table[["text_number", "condition", "score", "comprehensiveness"]].reset_index(drop=True)

    @cached_property
    def faithfulness(self) -> dict[str, Any]:
        """Spearman's correlation of score and comprehensiveness: `across_maps`, and `within_texts` for each rater."""
        measured = self.map_scores.dropna()
        across = metrics.rank_agreement(measured["score"], measured["comprehensiveness"])
        faithful = self.study.maps.pivot(index="text_number", columns="condition", values="comprehensiveness")
        faithful = faithful.loc[self.study.rated.index].to_numpy()
        scores = np.stack(list(self._grids.values()), axis=2)
        within = np.full(scores.shape[:2], np.nan)
        for rater, text in np.argwhere(np.isfinite(scores + faithful).all(axis=2)):
            # Equal scores for unequal maps are no relation, rather than no information.
            if np.ptp(faithful[text]) > 0:
                within[rater, text] = np.nan_to_num(metrics.rank_agreement(scores[rater, text], faithful[text]))
        return {
            "across_maps": across if len(measured) >= MIN_MAPS else np.nan,
            "within_texts": _within(crossed_mean(within), -1, 1)._asdict(),
            "comprehensiveness": measured.groupby("condition")["comprehensiveness"].mean().to_dict(),
        }

    @cached_property
    def comments(self) -> pd.DataFrame:
        """As the raters left them, on practice items too."""
        said = self._last[self._last["comment"] != ""]
        shown = said["condition"].map(self._names).astype(str)
        if self.is_pair:
            shown = "A: " + shown + "; B: " + said["right_condition"].map(self._names).astype(str)
        return said.assign(condition=shown)[["rater", "text_number", "condition", "rating", "comment"]]

    @cached_property
    def _grids(self) -> dict[int, pd.DataFrame]:
        return {number: self._grid(self.scores[self.scores["condition"] == number]) for number in self._names}

    @cached_property
    def _differences(self) -> dict[tuple[str, str], pd.DataFrame]:
        found = {}
        for first, second in combinations(self._names, 2):
            if self.is_pair:
                grid = self._grid(self.scores[(self.scores["condition"] == first) & (self.scores["other"] == second)])
            else:
                grid = self._grids[first] - self._grids[second]
            found[self._names[first], self._names[second]] = grid
        return found

    def _lead_over_random(self, rater: str) -> tuple[float, bool | None]:
        """The rater's largest, and whether any is clear. One poor method must not cancel a good one."""
        controls = {self._names[number] for number in self._controls}
        leads = [
            grid.loc[rater] * (1 if second in controls else -1)
            for (first, second), grid in self._differences.items()
            if (first in controls) != (second in controls)
        ]
        found = [lead for values in leads if (lead := raters_mean(values, comparisons=len(leads))).texts >= MIN_TEXTS]
        if not found:
            return np.nan, None
        tells = any((lead.mean if lead.why_no_interval else lead.low) > 0 for lead in found)
        return max(lead.mean for lead in found), tells if tells or len(found) == len(leads) else None

    def _grid(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Mean scores, raters by texts."""
        means = scores.groupby(["rater", "text_number"])["score"].mean().unstack()
        return means.reindex(index=self.study.raters.index, columns=self.study.rated.index).astype(float)

    def _groups(self) -> list[tuple[str, str, pd.Index, pd.Index]]:
        raters, texts = self.study.raters, self.study.rated
        groups = [("all", "all", raters.index, texts.index)]
        groups += [("outcome", str(name), raters.index, part.index) for name, part in texts.groupby("outcome")]
        if ((fields := raters.loc[raters.index.isin(self.scores["rater"]), "expertise"]) != "").any():
            fields = fields.replace("", "not given")
            for _, part in fields.groupby(fields.str.casefold()):
                groups.append(("expertise", part.iloc[0], part.index, texts.index))
        return groups


def _within(estimate: Estimate, lowest: float, highest: float) -> Estimate:
    """An interval ends where the scale does."""
    low, high = np.clip([estimate.low, estimate.high], lowest, highest).tolist()
    return estimate._replace(low=low, high=high)
