import gc
import os

# The test processes already fill the cores, and each would start a thread of its own on every one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"  # or `datasets` reports a load of "json" to its makers
gc.set_threshold(50_000)  # each full collection walks the million objects of litellm and pandas


def pytest_configure():
    from toolmaze.environment.schema_import import import_jsonschema

    import_jsonschema()  # before a test module brings it in the slow way
