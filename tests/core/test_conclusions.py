from dataclasses import FrozenInstanceError, dataclass

import pytest

from verify.core.conclusions import KRAWCZYK, Detail, Invariant, Refuted, Remark, describe


@dataclass(frozen=True)
class Example(Invariant):
    hidden: Detail[int] = 1
    optional: int | None = None
    theorems, statement = (), "It is so."


def test_the_values_are_the_fields_but_for_details_and_absent_options():
    assert Example("problem", None).values == {"unstable": None}
    assert Example("problem", 2, optional=0).values == {"unstable": 2, "optional": 0}
    with pytest.raises(FrozenInstanceError):
        Example("problem", 2).unstable = 0


def test_only_a_count_of_zero_attracts():
    counts = [0, 1, 2, None]
    assert [Example("problem", count).attracts for count in counts] == [True, False, False, False]
    assert ["attracts" in describe(count) for count in counts] == [True, False, False, False]
    assert "undecided" in describe(None)
    assert "1 multiplier lies" in describe(1) and "2 multipliers lie " in describe(2)


def test_a_remark_concludes_nothing():
    proof = Refuted("why not", KRAWCZYK)
    remark = Remark("problem", str(proof), proof.theorems)
    assert (remark.values, remark.attracts, remark.points, remark.plain) == ({}, False, (), "")
    assert remark.statement == "why not" and remark.theorems == (KRAWCZYK,)


def test_a_summary_keeps_an_orbit_with_its_fate_and_drops_a_remark():
    fates = [Example("problem", count).fate for count in (0, 1, None)]
    assert ["attracts" in fates[0], "unstable" in fates[1], "undecided" in fates[2]] == [True] * 3
    assert not Example("problem", 0).minor and Remark("problem", "why not", ()).minor
