"""Episodes recorded elsewhere: chat messages, spans, and the logs of other harnesses."""

from toolmaze.families.traces.reference import inspect, judge
from toolmaze.family import Family


class Imported(Family):
    name = "trace"
    imported = True
    judge = staticmethod(judge)
    inspect = staticmethod(inspect)


family = Imported()
