"""The maze family: graph-shaped tasks over a corpus of simulated tools."""
