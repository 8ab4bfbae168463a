"""The report: what notebooks show it with (`study`, `page`, `findings`), and how it is built (`building`)."""

METADATA = "toolmaze"  # the key under which a notebook's output says that it leads the report
