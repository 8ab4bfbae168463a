"""Measure what an LLM agent does when its tools fail. The public names are listed in `__init__.pyi`."""

import sys
from typing import Any

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _html(subject: Any) -> str:
    from toolmaze.viewer import show

    return show(subject).html


# In a notebook, episodes and scenarios draw themselves. Elsewhere IPython is not loaded.
if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    for _name in ("Episode", "Scenario"):
        _shell.display_formatter.formatters["text/html"].for_type_by_name("toolmaze.records", _name, _html)
