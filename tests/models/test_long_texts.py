import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from secondguess.models.long_texts import choose_windows
from secondguess.options import Truncation


@given(
    st.integers(1, 300),
    st.integers(0, 300),
    st.integers(5, 60),
    st.sampled_from(["ends", "windows"]),
    st.integers(1, 400),
)
def test_windows_fit_keep_the_frame_and_leave_no_gap(first, second, max_length, long, max_windows):
    parts = np.array([-1, *[0] * first, -1, *[1] * second, -1])
    windows = choose_windows(parts, Truncation(max_length, long, max_windows))
    assert 1 <= len(windows) <= (max_windows if long == "windows" else 1)
    for window in windows:
        assert len(window) == min(max_length, len(parts))
        assert (np.diff(window) > 0).all()
        assert set(parts[window]) == set(parts)
        assert (parts[window] < 0).sum() == 3
    longer = np.flatnonzero(parts == int(second > first))
    is_read = np.isin(longer, np.concatenate(windows))
    if long == "windows":
        assert (np.diff(is_read.astype(int)) <= 0).all()
        assert is_read.all() or len(windows) == max_windows
    else:
        assert is_read[0]
        assert is_read[-1] or is_read.sum() == 1
