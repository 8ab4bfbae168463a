"""Episodes as HTML, for a notebook and for the report. It needs no network, and all text stays text."""

from toolmaze.analysis.viewer.browser import browse
from toolmaze.analysis.viewer.episode import View, show, twins, viewable, words

__all__ = ["View", "browse", "show", "twins", "viewable", "words"]
