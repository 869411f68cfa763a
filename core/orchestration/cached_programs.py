"""Compares the programs that the user's wrapped functions have already built with a new conversion."""

from __future__ import annotations

from ..analysis.run_comparison import RunComparison, compare_outputs
from .scheduler import RunScheduler


def add_fresh_programs(scheduler: RunScheduler, comparison: RunComparison) -> RunComparison:
    """Return `comparison`, with `fresh_programs` if its mismatch disappears when the cached programs are discarded."""
    probed, store = comparison.probed, scheduler.store
    if comparison.is_match or comparison.latent_chain or probed is None or probed.failure:
        return comparison
    # The probed run has converted again, so it shows at no cost whether the mismatch remains.
    if not any(output.pair.is_mismatch for output in compare_outputs(comparison.eager, probed, store)):
        calls = (comparison.calls[0]._replace(reconverts=True), *comparison.calls[1:])
        fresh = scheduler.wait_for_static_run(scheduler.start_run(calls, comparison.run_kind, records_programs=True))
        if RunComparison(comparison.calls, comparison.eager, fresh, None, store, comparison.run_kind).is_match:
            comparison.fresh_programs = fresh.programs
    return comparison
