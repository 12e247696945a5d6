"""Series that are worked out from others.

feature        what clients can ask
expressions    checking and compiling what the owner wrote
formula        one formula, and the latest value of each of its inputs
live           a result for each reading as it comes, in its commit
past, preview  the results over a span of history, and over the last day for an editor
recomputing    which spans are out of date, and putting them right in steps
"""

from gateway.hub.formulas.feature import Formulas

__all__ = ["Formulas"]
