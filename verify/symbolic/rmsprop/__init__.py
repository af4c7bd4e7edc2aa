"""The formulas of *The Dynamics of RMSProp Beyond the Stability Threshold*, derived from the rule.

All hold in every dimension: a vector is written as its i-th coordinate. No proof rests on this
package; the notebooks show it, and tests/theorems/ compares it with enclosures. The numbers of
equations and theorems are that paper's. K is T·DG on an antipodal orbit, and Φ is the potential
whose critical points are those orbits.
"""
