"""The active-set lasso for GPUs: every unfinished row takes one step at a time."""

from secondguess.arrays import Array, namespace

ROWS_PER_BATCH = 2048


def solve_batched(gram: Array, targets: Array, tolerances: Array, dependence: float, max_steps: int) -> Array:
    """Minimise 1/2 aGa - a.target over a >= 0 for each row. A row that does not converge is NaN."""
    codes = namespace(targets).zeros_like(targets)
    for start in range(0, len(targets), ROWS_PER_BATCH):
        rows = slice(start, start + ROWS_PER_BATCH)
        codes[rows] = _solve_batch(gram, targets[rows], tolerances[rows], dependence, max_steps)
    return codes


def _solve_batch(gram: Array, targets: Array, tolerances: Array, dependence: float, max_steps: int) -> Array:
    xp = namespace(targets)
    codes = xp.zeros_like(targets)
    active = xp.zeros_like(targets, dtype=xp.bool)
    unfinished = xp.arange(len(targets), device=targets.device)
    entering = xp.full_like(unfinished, -1)
    for _ in range(max_steps):
        gradient = xp.where(active[unfinished], -xp.inf, targets[unfinished] - codes[unfinished] @ gram)
        choosing = entering < 0
        entering = xp.where(choosing, xp.argmax(gradient, axis=1), entering)
        slope = xp.take_along_axis(gradient, entering[:, None], axis=1)[:, 0]
        going_on = ~choosing | (slope > tolerances[unfinished])
        unfinished, entering, slope = unfinished[going_on], entering[going_on], slope[going_on]
        if len(unfinished) == 0:
            return codes

        slots, direction, curvature = _directions(gram, active[unfinished], entering)
        weights = codes[unfinished[:, None], slots]
        room = xp.where(direction > 0, weights / direction, xp.inf)
        independent = curvature > dependence * gram[entering, entering]
        full_step = xp.where(independent, xp.clip(slope, min=0.0) / curvature, xp.inf)
        step = xp.minimum(full_step, xp.min(room, axis=1))
        # Only rounding can give a slope to a direction that nothing bounds; such a row is finished.
        bounded = xp.isfinite(step)
        step = xp.where(bounded, step, 0.0)
        codes[unfinished[:, None], slots] = xp.clip(weights - step[:, None] * direction, min=0.0)
        codes[unfinished, entering] += step

        enters = bounded & (full_step < xp.min(room, axis=1))
        leaves = bounded & ~enters
        leaving = xp.take_along_axis(slots, xp.argmin(room, axis=1)[:, None], axis=1)[leaves, 0]
        codes[unfinished[leaves], leaving] = 0.0
        active[unfinished[leaves], leaving] = False
        active[unfinished[enters], entering[enters]] = True
        unfinished, entering = unfinished[bounded], xp.where(enters, -1, entering)[bounded]
    codes[unfinished] = xp.nan
    return codes


def _directions(gram: Array, active: Array, entering: Array) -> tuple[Array, Array, Array]:
    """Each row's active atoms, how fast each one's weight falls as `entering` rises, and the curvature.

    Rows with fewer active atoms than the widest are padded with inactive ones, whose direction is zero.
    """
    xp = namespace(gram)
    width = max(int(xp.max(xp.sum(active, axis=1))), 1)
    slots = xp.argsort(xp.astype(~active, xp.int8), axis=1, stable=True)[:, :width]
    used = xp.take_along_axis(active, slots, axis=1)
    identity = xp.eye(width, dtype=gram.dtype, device=gram.device)
    systems = xp.where(used[:, :, None] & used[:, None, :], gram[slots[:, :, None], slots[:, None, :]], identity)
    products = xp.where(used, gram[entering[:, None], slots], 0.0)
    direction = xp.linalg.solve(systems, products[:, :, None])[:, :, 0]
    return slots, direction, gram[entering, entering] - xp.sum(products * direction, axis=1)
