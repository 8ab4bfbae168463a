import os

from toolmaze.environment.schema_import import import_jsonschema

import_jsonschema()  # before a test module brings it in the slow way
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"  # or `datasets` reports a load of "json" to its makers
