from toolmaze.cli.flags import add_selection, selection_from

__all__ = ["add_selection", "selection_from"]
