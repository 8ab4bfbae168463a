from .examination import Diagnosis, examine
from .rules import LABELS, Finding, diagnose

__all__ = ["LABELS", "Diagnosis", "Finding", "diagnose", "examine"]
