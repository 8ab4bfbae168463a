"""Measurements of speed, memory and resilience. Each module has a `main()` that prints its figures."""
