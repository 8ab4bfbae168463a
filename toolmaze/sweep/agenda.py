from toolmaze.sweep.scenarios import task_key

__all__ = ["task_key"]
