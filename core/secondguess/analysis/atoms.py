"""What each of SUE's atoms stands for, and how it goes with errors."""

import numpy as np
import pandas as pd
from scipy import sparse

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.sampling import one_per_group
from secondguess.analysis.strata import strata_of, stratified_rows
from secondguess.analysis.terms import Vocabulary, whole_texts
from secondguess.caching import cached
from secondguess.data.splits import in_use
from secondguess.metrics.slices import compare_slices, excess_errors
from secondguess.phrasing import count, percent

WORDS_SHOWN = 8
WORD_ROWS, WORD_CHARACTERS = 20_000, 2_000
"""The most rows, and the most of each text, that words are counted in."""
MIN_WORD_ROWS = 3
WORD_SHRINKAGE = 25
"""Rows added to each word's count, so that a rare word cannot lead by luck."""
SAME_ROWS = 0.5
"""An atom is merged once earlier ones have more than this share of its rows."""
MIN_WORD_EVIDENCE = 3.0
"""In standard errors."""


def weights(run: BaseRun) -> sparse.csr_array:
    """Shaped (rows, atoms). A row uses an atom where its weight is not 0."""
    terms, atoms = run.sue_terms, len(run.stage("scores.sue").array("pmi"))
    places = run.rows.index.get_indexer(terms.index), terms["atom"].to_numpy()
    return sparse.csr_array((terms["weight"].to_numpy(), places), shape=(len(run.rows), atoms))


@cached()
def atom_table(run: BaseRun) -> pd.DataFrame:
    codes, rows = weights(run), stratified_rows(run)
    members, wrong = (codes > 0).astype(float), rows["wrong"].to_numpy()
    fitted, is_unseen = in_use(rows, "calibration"), (rows["split"] != "calibration").to_numpy()
    unseen = np.flatnonzero(is_unseen)
    counted = np.searchsorted(unseen, one_per_group(run, is_unseen))
    held_out = compare_slices(members[unseen], wrong[unseen], rows["group"].to_numpy()[unseen], counted)
    by_class = members.T @ sparse.csr_array((np.ones(len(rows)), (np.arange(len(rows)), rows["label"])))
    support, pmi = members.sum(axis=0), run.stage("scores.sue").array("pmi")
    table = pd.DataFrame(
        {
            "words": _distinctive_words(run, codes) if run.has("texts") else [[]] * codes.shape[1],
            "support": support.astype(int),
            "main_class": np.array(strata_of(run).names, dtype=object)[by_class.argmax(axis=1)],
            "main_class_share": by_class.max(axis=1).toarray() / np.maximum(support, 1),
            "excess_errors": excess_errors(members[fitted], wrong[fitted]),
            "pmi_wrong": pmi[:, 0],
            "pmi_correct": pmi[:, 1],
        }
    )
    names = {"rows": "held_out_rows", "errors": "held_out_errors", "weak": "confirmed"}
    table = table.join(held_out.drop(columns=["excess_errors", "tried"]).rename(columns=names))
    table["confirmed"] &= table["excess_errors"] > 0
    table = table.rename_axis("atom").sort_values("excess_errors", ascending=False, kind="stable")
    return table.assign(merged_into=_merged(table, members))


def _merged(table: pd.DataFrame, members: sparse.csr_array) -> pd.Series:
    """For each atom, the one that stands for it, which may be itself. Confirmed atoms have the first claim."""
    shared, columns, leaders, found = (members.T @ members).toarray(), members.tocsc(), list[int](), {}
    is_covered = np.zeros(members.shape[0], dtype=bool)
    for atom, is_confirmed in table["confirmed"].sort_values(ascending=False, kind="stable").items():
        rows = columns.indices[columns.indptr[atom] : columns.indptr[atom + 1]]
        # A confirmed atom adds nothing if the earlier confirmed ones have most of its rows between them.
        overlap = is_covered[rows].sum() if is_confirmed else shared[atom, leaders].max(initial=0)
        if overlap > SAME_ROWS * len(rows):
            found[atom] = leaders[shared[atom, leaders].argmax()]
        else:
            found[atom], is_covered[rows] = atom, True
            leaders.append(atom)
    return pd.Series(found)


def leading_atoms(run: BaseRun) -> pd.DataFrame:
    """The lines of the atoms that are used, and not merged into another."""
    table = atom_table(run)
    return table[(table["support"] > 0) & (table["merged_into"] == table.index)]


@cached(4)
def rows_using(run: BaseRun, atom: int) -> pd.Series:
    """Each row's weight on the atom, by id, heaviest first."""
    terms = run.sue_terms
    return terms.loc[terms["atom"] == atom, "weight"].sort_values(ascending=False, kind="stable")


@cached(4)
def class_mix(run: BaseRun, atom: int) -> pd.DataFrame:
    """The `correct` and `wrong` rows that use the atom, by true `class`, commonest first."""
    rows = stratified_rows(run).loc[rows_using(run, atom).index]
    mix = rows.groupby("label")["wrong"].agg(["size", "sum"]).sort_values("size", ascending=False, kind="stable")
    names = [strata_of(run).names[label] for label in mix.index]
    return pd.DataFrame({"class": names, "correct": mix["size"] - mix["sum"], "wrong": mix["sum"]})


def title(run: BaseRun, atom: int, words: int = 3) -> str:
    found = ", ".join(atom_table(run).at[atom, "words"][:words])
    return f"Atom {atom} ({found})" if found else f"Atom {atom}"


@cached()
def held_out_error_rate(run: BaseRun) -> float:
    return float(run.rows["wrong"][run.rows["split"] != "calibration"].mean())


def finding(run: BaseRun) -> str:
    leading = leading_atoms(run)
    confirmed, used = leading[leading["confirmed"]], count(len(leading), "distinct atom")
    if confirmed.empty:
        return f"None of the {used} goes with errors on rows that it was not fitted on, beyond what chance would give."
    first = confirmed.iloc[0]
    verb, subject, opening = ("goes", "it was", "It is") if len(confirmed) == 1 else ("go", "they were", "First is")
    return (
        f"{len(confirmed):,} of {used} {verb} with errors on rows that {subject} not fitted on. "
        f"{opening} {title(run, confirmed.index[0])}, whose rows are wrong "
        f"{percent(first['error_rate'], 0)} of the time, against {percent(held_out_error_rate(run), 0)} overall."
    )


def _distinctive_words(run: BaseRun, codes: sparse.csr_array) -> list[list[str]]:
    """The content words whose presence in a text correlates best with the atom's weight."""
    distinct = np.flatnonzero(~run.rows["text_id"].duplicated())
    sample = np.random.default_rng(0).permutation(distinct)[:WORD_ROWS]
    vocabulary, present = Vocabulary.learn([text[:WORD_CHARACTERS] for text in whole_texts(run.rows.iloc[sample])])
    is_kept = vocabulary.is_content(present) & ~vocabulary.is_phrase & (present.sum(axis=0) >= MIN_WORD_ROWS)
    present, names, codes = present[:, is_kept].astype(float), vocabulary.terms[is_kept], codes[sample]
    counts, mean = present.sum(axis=0), codes.mean(axis=0)
    spread = np.sqrt(np.maximum(codes.power(2).mean(axis=0) - mean**2, 1e-24))
    scale = np.sqrt(counts * (1 - counts / len(sample)) + WORD_SHRINKAGE)
    totals, rows_with_both = ((values.T @ present).tocsr() for values in (codes, (codes > 0).astype(float)))
    found = []
    for atom in range(codes.shape[1]):
        evidence = (totals[atom].toarray() - counts * mean[atom]) / spread[atom] / scale
        kept = np.flatnonzero((evidence >= MIN_WORD_EVIDENCE) & (rows_with_both[atom].toarray() >= MIN_WORD_ROWS))
        found.append(names[kept[np.argsort(-evidence[kept], kind="stable")[:WORDS_SHOWN]]].tolist())
    return found
