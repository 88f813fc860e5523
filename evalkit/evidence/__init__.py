"""The hops from a question to its key, and how far along them an agent got."""

from evalkit.evidence.chain import StepChain
from evalkit.evidence.custom import parse_hops
from evalkit.evidence.diagnosis import diagnose
from evalkit.evidence.known import contextbench_chain, for_stored

__all__ = ["StepChain", "contextbench_chain", "diagnose", "for_stored", "parse_hops"]
