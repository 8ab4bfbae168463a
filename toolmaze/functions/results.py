from toolmaze.functions import VALUE, as_error, as_function, as_result

__all__ = ["VALUE", "as_error", "as_function", "as_result"]
