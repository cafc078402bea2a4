import numpy as np
import pandas as pd
import pytest

from kinrepro.infant.expressiveness import compute_expressiveness


def test_expressiveness_counts_shared_aus_and_skips_unknown_frames():
    frames = pd.DataFrame({"subject": "a", "task": "play"}, range(4))
    manual_codes = pd.DataFrame({6: [1, 0, 1, np.nan], 12: [1, 0, 1, 1], 99: 1})
    automatic_codes = pd.DataFrame({6: [0, 0, 1], 12: [1, 0, 1]}, [0, 1, 3])
    table = compute_expressiveness({"manual": manual_codes, "automatic": automatic_codes}, frames).set_index(
        "method"
    )
    assert table["expressiveness"].to_dict() == pytest.approx({"manual": 4 / 3, "automatic": 1})
    assert table["on_shared_frames"].to_dict() == {"manual": 1, "automatic": 0.5}
