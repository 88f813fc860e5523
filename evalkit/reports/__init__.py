"""Reports: a parameterized notebook, run by papermill, as one HTML file."""

from evalkit.reports.build import report

__all__ = ["report"]
