"""The report: what notebooks show it with (`study`, `page`, `findings`), and how it is built (`building`)."""

from toolmaze.environment.schema_import import import_jsonschema
from toolmaze.report.project import work_in_project

__all__ = ["work_in_project"]

METADATA = "toolmaze"  # the key under which a notebook's output says what it is to the report

import_jsonschema()  # nbformat needs it
