import re

import numpy as np
import pytest

import verify
from verify.provers.reached import spikes


def test_a_spike_is_counted_once_however_it_flickers():
    quiet = [1e-9, 1e-16] * 40
    assert spikes(np.array([*quiet, 5, 0.1, 7, *quiet, 3, *quiet])) == [7, 3]
    assert spikes(np.ones(50)) == []


def test_certify_puts_what_a_run_reached_beside_each_bound():
    summary = verify.certify(verify.problem([[2]], minimum=3)).summary
    [sentence] = [line for line in summary if "proved long-run bound" in line]
    numbers = re.findall(r"([\d.e-]+) \(proved long-run bound ([\d.e-]+)\)", sentence)
    (gradient, mean), (loss, greatest) = np.array(numbers, dtype=float)
    # The run alternates between 3 ± h/2.
    assert (gradient, loss) == pytest.approx((0.01, 2.5e-5), rel=1e-2)
    assert gradient < mean < 1.1 * gradient and loss < greatest
