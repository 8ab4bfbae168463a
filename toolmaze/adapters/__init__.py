"""Ways for other programs to drive an environment."""

from toolmaze.environment.schema_import import import_jsonschema

import_jsonschema()  # both libraries need it
