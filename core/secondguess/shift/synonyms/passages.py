"""The parts of a long text that changed. In the whole, one wrong word would go unnoticed."""

from secondguess.shift.diff import changes

SHORT = 300
"""A text of up to this many characters is compared whole."""


def changed_passages(original: str, changed: str, margin: int) -> list[tuple[str, str]]:
    """Each change with about `margin` characters on either side, before and after. Near changes share a passage."""
    if original == changed:
        return []
    if max(len(original), len(changed)) <= SHORT:
        return [(original, changed)]
    found = changes(original, changed)
    groups = [[0, 0]]
    for place in range(1, len(found)):
        if found[place][0] - found[place - 1][1] < margin and found[place][1] - found[groups[-1][0]][0] <= SHORT:
            groups[-1][1] = place
        else:
            groups.append([place, place])

    passages = []
    for first, last in groups:
        (start, _, new_start, _), (_, end, _, new_end) = found[first], found[last]
        before, after = original[max(start - margin, 0) : start], original[end : end + margin]
        if start > margin and " " in before:
            before = before.partition(" ")[2]
        if end + margin < len(original) and " " in after:
            after = after.rpartition(" ")[0]
        passages.append((before + original[start:end] + after, before + changed[new_start:new_end] + after))
    return passages
