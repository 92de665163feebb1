"""Setting aside the rows whose label is no one class: a mark for none, several at once, or a rejected proposal."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from secondguess.data.annotations import REJECTED
from secondguess.data.dataset import Dataset
from secondguess.data.label_cells import MARKERS, listed
from secondguess.data.labels import label_key
from secondguess.errors import UserError
from secondguess.messages import FLATTERING, Message
from secondguess.phrasing import count, listing

MARKERS_UNLESS_CLASSES = {"na", "nan", "skip", "skipped", "ignore"}
"""With no model to say what the classes are, these may be a region, a language or a command."""
RARE = 0.1


def with_usable_labels(dataset: Dataset, classes: Sequence[str] | None, label_map: Mapping[str, str]) -> Dataset:
    """A label that is one of the `classes`, or is in the map, always stays. Without classes, the labels are them."""
    if dataset.columns.label is None or dataset.has_label_sets:
        return dataset
    dataset = _with_rejections_read(dataset, classes)
    sizes, known = (
        dataset.rows["file_label"].value_counts(),
        {label_key(name) for name in (*(classes or ()), *label_map)},
    )
    unknown = [label for label in sizes.index if label_key(label) not in known]
    if markers := [label for label in unknown if _is_marker(label, sizes, classes)]:
        dataset = _without(dataset, markers, f"the mark {listing(markers, 4)} in place of a label")
    if several := several_at_once(dataset, classes, label_map):
        dataset = _without(dataset, several, f"several labels at once, as in {listing(several[:1])}")
    return dataset


def several_at_once(dataset: Dataset, classes: Sequence[str] | None, label_map: Mapping[str, str]) -> list[str]:
    labels = dataset.rows["file_label"].unique().tolist()
    known = {label_key(name) for name in (*(classes or ()), *label_map)}
    single = known | set(map(label_key, labels))

    def is_several(label: str) -> bool:
        if (items := listed(label)) is not None:
            return len(items) > 1
        # With no classes to go by, "Arts, Crafts" may be a class next to "Arts" and "Crafts".
        parts = re.split("[#|;,+]" if classes else "[#|;]", label)
        return len(parts) > 1 and all(label_key(part) in single for part in parts)

    return [label for label in labels if label_key(label) not in known and is_several(label)]


def _is_marker(label: str, sizes: pd.Series, classes: Sequence[str] | None) -> bool:
    key = label_key(label)
    if key not in {*MARKERS, *(MARKERS_UNLESS_CLASSES if classes else ()), "-1"}:
        return False
    others = {label_key(other) for other in sizes.index} - {key}
    if key == "-1":
        # With 0 and 1 alone, it is as likely to mean negative.
        top = len(classes) - 1 if classes else len(others) - 1
        are_positions = top >= 2 and {"0", str(top)} <= others <= set(map(str, range(top + 1)))
        return are_positions and (classes is not None or sizes[label] < RARE * sizes.median())
    # With "+", or as the only other label, "-" is a class. So is any label that an unnamed class may stand for.
    has_room = classes is not None and len(others) < len(classes) and not others & set(map(label_key, classes))
    return len(others) >= 2 and all(re.search(r"\w", other) or other in MARKERS for other in others) and not has_room


def _with_rejections_read(dataset: Dataset, classes: Sequence[str] | None) -> Dataset:
    """Of two classes, a row that is not the one is the other."""
    if not dataset.rejections:
        return dataset
    labels, prefix = dataset.rows["file_label"], REJECTED.format("")
    proposed = labels.mask(labels.isin(dataset.rejections), labels.str.removeprefix(prefix))
    names = proposed.groupby(proposed.map(label_key)).first()
    if classes and classes[0] == REJECTED.format(classes[1]) and label_key(classes[1]) in names:
        others = labels[proposed.map(label_key) != label_key(classes[1])].unique().tolist()
        return _without(dataset, others, "an answer about another label") if others else dataset
    if len(classes or names) > 2 or len(names) > 2:
        reason = "a rejected label, which leaves the true one unknown. If a model proposed the labels, that flatters "
        return _without(dataset, sorted(dataset.rejections), reason + "every figure", FLATTERING)
    if len(names) == 2:
        other = dict(zip(names.index, names.iloc[::-1], strict=True))
        labels = labels.mask(labels.isin(dataset.rejections), proposed.map(label_key).map(other))
    return replace(dataset, rows=dataset.rows.assign(file_label=labels))


def _without(dataset: Dataset, labels: list[str], reason: str, code: str = "unusable_labels") -> Dataset:
    kept = ~dataset.rows["file_label"].isin(labels)
    if not kept.any():
        raise UserError(f"Every row of {dataset.name} has {reason}.", "Choose another column, or none, with {label}.")
    warning = Message(f"{count(int((~kept).sum()), 'row')} of {dataset.files} set aside for {reason}.", code=code)
    return replace(dataset, rows=dataset.rows[kept], other=dataset.other[kept], warnings=[*dataset.warnings, warning])
