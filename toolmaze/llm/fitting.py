from toolmaze.llm.quirks import cap_took_the_room

__all__ = ["cap_took_the_room"]
