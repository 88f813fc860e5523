"""Job folders, written and read; other tools' results; failure causes; labels."""

from evalkit.jobs.atif import to_atif
from evalkit.jobs.failures import RULES, FailureCategory, Rule
from evalkit.jobs.job import COLUMNS, Job
from evalkit.jobs.layout import TaskRecord
from evalkit.jobs.loading import list_jobs, load_job
from evalkit.jobs.masking import Masker
from evalkit.jobs.writer import JobWriter

__all__ = [
    "COLUMNS",
    "RULES",
    "FailureCategory",
    "Job",
    "JobWriter",
    "Masker",
    "Rule",
    "TaskRecord",
    "list_jobs",
    "load_job",
    "to_atif",
]
