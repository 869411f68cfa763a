"""`input_spec`, or an argument that became a constant of the program, conflicts with the call."""

from __future__ import annotations

import inspect

from ...base.causes import Cause
from ...base.span import Span
from ...isolation.signature import get_target_function
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import PaddleError


def explain_spec_mismatch(context: DiagnosisContext) -> Explanation | None:
    """Explain a conflict between the arguments of a call and the inputs of the program."""
    target_context = context.target_context
    conflicts = target_context.find_spec_conflicts(context.run_comparison.calls[context.call])
    if conflicts and context.is_fixed_by_rerun(use_spec=False):
        message = " ".join(conflict.description for conflict in conflicts[:3])
        return Explanation(
            Cause.SPEC_MISMATCH, message, conflicts[0].fix, target_context.definition, evidence="experiment"
        )
    if not context.node.event.enters_target:
        return None
    if context.mismatches:
        reason = "The program built for an earlier call is reused, with that call's value as a constant. "
        fix = advice.PASS_VALUE_AS_TENSOR
        pair = context.mismatches[0]
        if pair.eager and pair.static and {pair.eager.text, pair.static.text} == {"-1", "-2"}:
            reason = "Paddle caches programs by the hash of their arguments, and -1 and -2 have the same hash. "
            fix = advice.USE_NON_NEGATIVE_AXIS
        elif not context.reuses_program:
            reason, fix = "The argument is changed before the program receives it. ", advice.PASS_PLAIN_ARGUMENTS
        return Explanation(Cause.SPEC_MISMATCH, reason + context.symptom, fix, target_context.definition)
    if (
        context.failure
        and not context.run_comparison.sites
        and "not_rewritten" not in context.run_comparison.unprobed.metadata
    ):
        if wrapper := _find_variadic_wrapper(context):
            message = "Paddle reads the parameters of this wrapper, which has only `*args`, and rejects the arguments."
            return Explanation(Cause.UNSUPPORTED_SYNTAX, message, advice.NAME_PARAMETERS, wrapper)
        is_caused_by_spec = target_context.has_spec and context.is_fixed_by_rerun(use_spec=False)
        spec_text = " and `input_spec`" if is_caused_by_spec else ""
        message = f"The call's arguments{spec_text} are rejected before the function runs."
        fix = "" if is_caused_by_spec else advice.PASS_PLAIN_ARGUMENTS
        evidence = "experiment" if is_caused_by_spec else "recording"
        return Explanation(Cause.SPEC_MISMATCH, message, fix, target_context.definition, evidence=evidence)
    return None


def _find_variadic_wrapper(context: DiagnosisContext) -> Span | None:
    """Return the `def` of the target's outermost function, if it has `*args` and Paddle rejected the argument count."""
    code = get_target_function(context.target_context.debug_target.target).__code__
    if not (code.co_flags & inspect.CO_VARARGS and PaddleError.ARGUMENT_COUNT.matches_failure(context.failure)):
        return None
    return Span(code.co_filename, context.sources[code.co_filename].find_definition_line(code.co_firstlineno))
