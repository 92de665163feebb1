"""Choosing rules on some rows, and confirming them on others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from secondguess.analysis.terms import describing_terms
from secondguess.diagnosis.causes import SCARCE_CLASS
from secondguess.diagnosis.corpus import Corpus
from secondguess.diagnosis.excess import Verdict, class_rates, log_likelihood_ratio, verdict_on, with_the_rest
from secondguess.diagnosis.phrases import FEATURES, commonest_matches, whole_phrase
from secondguess.diagnosis.rules import Rule
from secondguess.diagnosis.shortcuts import driving_terms, suspect_terms
from secondguess.diagnosis.topics import MIN_ROWS, TopicSearch
from secondguess.words import count_words

MAX_CHOSEN = 10
MIN_ERRORS = 4
LEVEL = 0.04
"""The most that the chance may be of confirming any rule where there is no problem."""

# A rule's score is its log-likelihood ratio, less a cost for how many of its kind were tried.
SURFACE_COST, FUNCTION_WORD_COST, TOPIC_COST, CLASS_COST = 3.0, 2.0, 8.0, 1.5
LEAST_SCORE = -1.0
SAME_ERRORS = 0.9
LEAST_RATIO = 1.4
"""Of a rule's errors to those expected. On many rows, far less would be significant, and would help nobody."""
WEAK_CLASS_RATIO, SMALL_CLASS_SHARE, LARGE_CLASS_RATE = 2.0, 0.25, 0.5


class Search(NamedTuple):
    confirmed: list[tuple[Rule, Verdict]]
    """In the order in which they claim rows."""
    chosen: int


def search(corpus: Corpus, chooses: np.ndarray, training: Corpus | None = None) -> Search:
    """The rows that do not `choose` confirm, and must be independent of each other and of those that do."""
    corpus.points  # noqa: B018 - its parts then share them
    choosing, confirming = corpus.take(np.flatnonzero(chooses)), corpus.take(np.flatnonzero(~chooses))
    if choosing.rows["wrong"].sum() < MIN_ERRORS or min(len(choosing), len(confirming)) < 3 * MIN_ROWS:
        return Search([], 0)
    is_suspect = suspect_terms(choosing, training) if training else np.zeros(choosing.presence.shape[1], dtype=bool)
    rules = _Chooser(choosing, corpus.points, is_suspect, _scarce_classes(corpus, training)).rules()
    confirmed, left, wrong = [], np.ones(len(confirming), dtype=bool), confirming.rows["wrong"].to_numpy()
    unclaimed = np.ones(len(corpus), dtype=bool)
    # The level is shared out as by Bonferroni, with more for the rules that looked best.
    shares = 1 / np.arange(1, len(rules) + 1)
    for alternatives, share in zip(rules, shares, strict=True):
        for rule in alternatives:
            holds = rule.holds(corpus) & unclaimed
            members = holds[~chooses]
            verdict = verdict_on(members[left], wrong[left], confirming.labels[left], is_class=rule.kind == "class")
            if verdict.p_value <= LEVEL * share / shares.sum() / len(alternatives):
                confirmed.append((_described(rule, corpus, np.flatnonzero(holds)), verdict))
                left &= ~members
                unclaimed &= ~holds
                break
    return Search(confirmed, len(rules))


class _Chooser:
    def __init__(self, corpus: Corpus, everything: np.ndarray, is_suspect: np.ndarray, scarce: np.ndarray) -> None:
        """Terms that drive predictions or look like shortcuts cost less, as do classes that are `scarce`."""
        self._scarce = scarce
        self._corpus, self._labels, self._wrong = corpus, corpus.labels, corpus.rows["wrong"].to_numpy()
        self._topics = TopicSearch(corpus.points, self._labels, self._wrong, everything)
        vocabulary, surface = corpus.space.vocabulary, _surface_rules(corpus)
        terms = np.flatnonzero(corpus.presence.sum(axis=0) >= MIN_ROWS)
        self._rules = [*surface, *(Rule("phrase", value=term) for term in vocabulary.terms[terms])]
        marks = sparse.csr_array(np.array([rule.holds(corpus) for rule in surface], dtype=np.float32))
        self._marks = sparse.vstack([marks, corpus.presence[:, terms].T]).tocsr()
        term_costs = np.log(len(terms) + 20) + FUNCTION_WORD_COST * ~vocabulary.is_content(corpus.presence)[terms]
        if (is_driver := driving_terms(corpus)[terms]).any():
            term_costs[is_driver] = np.minimum(term_costs[is_driver], np.log(2 * is_driver.sum()))
        term_costs[is_suspect[terms]] = np.log(is_suspect.sum() + 1)
        # Where truncation and a length take the same rows, the first says why.
        self._costs = np.concatenate([[SURFACE_COST * (rule.kind != "truncated") for rule in surface], term_costs])

    def rules(self) -> list[list[Rule]]:
        """Take the best, remove its rows, and repeat. Each choice is a rule, and perhaps one to fall back on."""
        rules, left = list[list[Rule]](), np.ones(len(self._corpus), dtype=bool)
        while len(rules) < MAX_CHOSEN and (self._wrong & left).sum() >= MIN_ERRORS:
            expected = class_rates(self._labels, self._wrong, left)
            score, rule = self._best_part(left, expected)
            class_score, weak_class = self._best_class(left)
            errors = self._labels[rule.holds(self._corpus) & left & self._wrong]
            if max(score, class_score) < LEAST_SCORE:
                break
            if rule.kind == "phrase":
                rule = replace(rule, value=whole_phrase(rule.value, self._corpus.texts))
            # A class may be weak only for the sake of one part. The class stands in if that is not confirmed.
            is_its_part = score > 0 and 2 * (errors == weak_class.label).sum() > len(errors)
            rules.append([rule] if score >= class_score else [rule, weak_class] if is_its_part else [weak_class])
            left &= ~rules[-1][0].holds(self._corpus)
        return rules

    def _best_part(self, left: np.ndarray, expected: np.ndarray) -> tuple[float, Rule]:
        """A phrase is easier to check than a topic, so it wins where it has nearly all of the topic's errors."""
        (mark_score, mark), (topic_score, topic) = self._best_mark(left, expected), self._best_topic(left, expected)
        if topic_score <= mark_score:
            return mark_score, mark
        in_topic = topic.holds(self._corpus)
        errors, elsewhere = in_topic & left & self._wrong, mark.holds(self._corpus) & left & ~in_topic
        # A feature that fails outside the topic too is a problem of its own, and would be lost if the topic went first.
        if (
            mark.kind == "feature"
            and mark_score > 0
            and self._wrong[elsewhere].sum() > LEAST_RATIO * expected[elsewhere].sum()
        ):
            return mark_score, mark
        is_as_good = 2 * mark_score > topic_score > 0 and mark.holds(self._corpus)[errors].mean() >= SAME_ERRORS
        return topic_score, mark if is_as_good else topic

    def _best_mark(self, left: np.ndarray, expected: np.ndarray) -> tuple[float, Rule]:
        """A phrase or a surface feature, alone or within one class."""
        counted = [left.astype(float), (left & self._wrong).astype(float), left * expected]
        rows, errors, due = (self._marks @ weights for weights in counted)
        alone = self._scores(rows, errors, due, left.sum()) - self._costs
        best = float(alone.max()), self._rules[self._most_specific(alone)]
        places = np.arange(len(left)), self._labels
        rows, errors, due = (self._marks @ sparse.csr_array((weights, places)) for weights in counted)
        marks, labels = (errors >= MIN_ERRORS).nonzero()
        if len(marks):
            within = self._scores(
                rows[marks, labels], errors[marks, labels], due[marks, labels], np.bincount(self._labels, left)[labels]
            )
            within -= self._costs[marks] + CLASS_COST
            if within[top := within.argmax()] > best[0]:
                return float(within[top]), replace(self._rules[marks[top]], label=int(labels[top]))
        return best

    def _most_specific(self, scores: np.ndarray) -> int:
        """A length or a digit may only be the trace of a phrase, which then fits the errors as well."""
        best, ratios = int(scores.argmax()), scores + self._costs
        rule, phrases = self._rules[best], [place for place, one in enumerate(self._rules) if one.kind == "phrase"]
        if rule.kind in ("phrase", "truncated") or not phrases:
            return best
        phrase = phrases[int(scores[phrases].argmax())]
        is_its_word = (
            rule.kind == "feature"
            and (feature := FEATURES[rule.value]).lists_words
            and feature.pattern.search(self._rules[phrase].value)
        )
        return phrase if ratios[phrase] >= ratios[best] - 0.5 and not is_its_word else best

    def _scores(self, rows: np.ndarray, errors: np.ndarray, due: np.ndarray, among: np.ndarray) -> np.ndarray:
        is_fit = (rows >= MIN_ROWS) & (errors >= np.maximum(LEAST_RATIO * due, MIN_ERRORS))
        return np.where(is_fit, with_the_rest(log_likelihood_ratio(rows, errors, due), rows, among), -np.inf)

    def _best_topic(self, left: np.ndarray, expected: np.ndarray) -> tuple[float, Rule]:
        ball = self._topics.best(left, expected, CLASS_COST)
        rule = Rule("topic", ball.label, bound=ball.radius, centre=ball.centre.tolist())
        members = rule.holds(self._corpus) & left
        is_fit = (members & self._wrong).sum() >= max(LEAST_RATIO * expected[members].sum(), MIN_ERRORS)
        return ball.score - TOPIC_COST if is_fit else -np.inf, rule

    def _best_class(self, left: np.ndarray) -> tuple[float, Rule]:
        """Against the other classes. One of a few large classes is always the worst, so it must mostly fail."""
        rows, errors = np.bincount(self._labels, left), np.bincount(self._labels, left & self._wrong)
        others = (errors.sum() - errors + 0.5) / (rows.sum() - rows + 1)
        is_weak = (errors >= np.maximum(WEAK_CLASS_RATIO * others * rows, MIN_ERRORS)) & (rows < rows.sum())
        is_weak &= (rows <= SMALL_CLASS_SHARE * rows.sum()) | (errors >= LARGE_CLASS_RATE * rows)
        is_scarce = np.isin(np.arange(len(rows)), self._scarce) & (errors > others * rows) & (rows < rows.sum())
        costs = np.log(np.where(is_scarce, max(len(self._scarce), 1), len(rows)))
        scores = np.where(is_weak | is_scarce, log_likelihood_ratio(rows, errors, others * rows) - costs, -np.inf)
        return float(scores.max()), Rule("class", int(scores.argmax()))


def _scarce_classes(corpus: Corpus, training: Corpus | None) -> np.ndarray:
    if not training:
        return np.zeros(0, dtype=int)
    rows = np.bincount(training.labels, minlength=corpus.labels.max() + 1)
    return np.flatnonzero(rows <= SCARCE_CLASS * rows.mean())


def _surface_rules(corpus: Corpus) -> list[Rule]:
    lengths = list(map(count_words, corpus.texts))
    short, long = (
        np.unique(np.quantile(lengths, shares, method="nearest")).tolist()
        for shares in ([0.02, 0.05, 0.1, 0.25], [0.75, 0.9, 0.95, 0.98])
    )
    return [
        Rule("truncated"),
        *(Rule("feature", value=key) for key in FEATURES),
        *(Rule("short", bound=bound) for bound in short),
        *(Rule("long", bound=bound) for bound in long),
    ]


def _described(rule: Rule, corpus: Corpus, members: np.ndarray) -> Rule:
    if rule.kind == "topic":
        return replace(rule, words=describing_terms(corpus.space.vocabulary, corpus.presence, members))
    if rule.kind == "feature" and (feature := FEATURES[rule.value]).lists_words:
        return replace(rule, words=commonest_matches(feature.pattern, (corpus.texts[row] for row in members)))
    return rule
