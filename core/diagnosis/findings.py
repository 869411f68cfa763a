"""Applies the rules to each root cause, builds the findings, and verifies the candidate repairs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..analysis.alignment import ExecutionContext, TimelineNode, ValuePair
from ..analysis.dependence import Origin
from ..analysis.failures import find_forward_node
from ..analysis.fault_localization import RootCause, find_root_causes, find_state_root_cause
from ..analysis.run_comparison import RunComparison
from ..base.span import Span
from ..recording.events import Event
from ..recording.run import Failure
from ..report.model import Finding, Link, Step
from ..report.sources import Sources
from ..source.statements import Statement
from .causes import gradient, latent, state
from .causes.rules import rank_candidates
from .context import DiagnosisContext, Experimenter, Explanation
from .located_fault import Hypothesis, LocatedFault
from .patches.splice import Repair
from .steps import StepList

_MAX_FINDING_COUNT = 8
_MAX_CHAIN_LENGTH = 12


def _describe_failure(failure: Failure) -> str:
    if failure.kind == "error":
        return f"fails with {failure.error_type}"
    return f"{'crashes' if failure.kind == 'crash' else 'does not finish'}: {failure.reason}"


class Diagnosis:
    """Builds the findings of a run comparison that has a mismatch or a failure."""

    def __init__(
        self,
        run_comparison: RunComparison,
        steps: StepList,
        gradients: list[tuple[TimelineNode, ValuePair]],
        sources: Sources,
        experimenter: Experimenter,
    ) -> None:
        self._run_comparison, self._steps, self._gradients = run_comparison, steps, gradients
        self._sources, self._experimenter = sources, experimenter

    def locate_faults(self) -> list[LocatedFault]:
        """Return one fault for each faulty line. No repair is verified."""
        faults_by_span: dict[Span, LocatedFault] = {}
        for context, candidates in self._explain_root_causes():
            finding = self._build_finding(context, candidates[0])
            if (span := Span(finding.file, finding.line)) not in faults_by_span:
                hypotheses = list(self._generate_hypotheses(context, candidates))
                faults_by_span[span] = LocatedFault(finding, hypotheses, context.node)
        return list(faults_by_span.values())

    def _generate_hypotheses(self, context: DiagnosisContext, candidates: list[Explanation]) -> Iterator[Hypothesis]:
        """Yield the repairs of each candidate, with the finding to report if one of them passes.

        A repair does not distinguish its candidate from one that proposes the same edit, or from a best candidate
        whose evidence is direct: a fault can have several repairs. The better candidate is then reported.
        """
        best, proposed_repairs = candidates[0], set[Repair]()
        for candidate in candidates:
            repairs = [
                repair for repair in dict.fromkeys(candidate.repairs) if repair and repair not in proposed_repairs
            ]
            proposed_repairs.update(repairs)
            is_distinguishing = candidate is best or best.is_circumstantial or not best.is_established
            if repairs:
                finding = self._build_finding(context, candidate if is_distinguishing else best)
                yield Hypothesis(replace(finding, evidence="experiment") if is_distinguishing else finding, repairs)

    def _create_context(self, root: RootCause) -> DiagnosisContext:
        return DiagnosisContext(root, self._run_comparison, self._sources, self._experimenter)

    def _explain_root_causes(self) -> list[tuple[DiagnosisContext, list[Explanation]]]:
        run_comparison, failure = self._run_comparison, self._run_comparison.failure
        if chain := run_comparison.latent_chain:
            context = self._create_context(RootCause(chain[0].node, chain))
            return [(context, [latent.explain_latent_fault(context, run_comparison.mismatches[0].pair)])]
        fails_in_backward = bool(failure and failure.phase == "backward" and failure.kind == "error")
        output_mismatches = [output for output in run_comparison.mismatches if output.is_returned]
        roots = find_root_causes(run_comparison)
        if failure and not fails_in_backward and not any(root.causes_failure for root in roots):
            roots.insert(0, self._build_fallback_root(None, failure.call, causes_failure=True))
        if output_mismatches and not roots:
            call = output_mismatches[0].call
            roots.append(self._build_fallback_root(run_comparison.exit_nodes.get(call), call, causes_failure=False))
        contexts = [self._create_context(root) for root in roots[:_MAX_FINDING_COUNT]]
        explanations = [(context, rank_candidates(context)) for context in contexts]
        state_mismatch = next((mismatch for mismatch in run_comparison.mismatches if mismatch.is_state), None)
        if state_mismatch and not explanations and not fails_in_backward:
            root = find_state_root_cause(run_comparison, state_mismatch)
            root = root or self._build_fallback_root(None, state_mismatch.call, causes_failure=False)
            context = self._create_context(root)
            explanations.append((context, state.explain_state_mismatch(context, state_mismatch.pair)))
        if fails_in_backward or not explanations:
            call = run_comparison.first_faulty_call
            forward_node = failure and find_forward_node(run_comparison, failure)
            root = forward_node and RootCause(forward_node, (Origin(forward_node),), causes_failure=True)
            root = root or gradient.find_root(run_comparison, self._gradients, call)
            context = self._create_context(root or self._build_fallback_root(None, call, fails_in_backward))
            explanations.insert(0, (context, [gradient.explain_gradient_fault(context)]))
        return explanations

    def _build_fallback_root(self, node: TimelineNode | None, call: int, causes_failure: bool) -> RootCause:
        """Return a root cause at `node`, or at the `def`, for a symptom that fault localization did not explain."""
        definition = Statement(*self._experimenter.target_context.definition, "def")
        node = node or TimelineNode(ExecutionContext(), Event("enter", definition, call, 0, ""))
        return RootCause(node, (Origin(node),), causes_failure=causes_failure)

    def _build_finding(self, context: DiagnosisContext, explanation: Explanation) -> Finding:
        failure, location = context.failure, self._get_location(context, explanation)
        message = " ".join(explanation.message.split())
        if self._run_comparison.is_error_inherited.get(context.root.node) is False:
            message += " The error is new at this line: it remains when its ops are rerun on the eager inputs."
        if failure and failure.kind == "error":
            message += f"\n{failure.error_type}: {failure.reason}"
        if shapes_text := self._run_comparison.calls[context.call].shapes_text:
            message = (
                f"Your inputs match, but a generated input that the spec allows does not ({shapes_text}). {message}"
            )
        elif self._run_comparison.calls[context.call].reconverts:
            message = f"This occurs in a second conversion, such as for a new input shape or after `eval()`. {message}"
        steps = self._steps.steps_by_node.get(context.root.node, [])
        primary_step = next((step for step in steps if step.status == "differs"), None)
        primary_step = primary_step or self._find_first_mismatching_step(context)
        detail = failure.detail if failure else ""
        chain = self._build_chain(context, location)
        return Finding(
            *location,
            explanation.cause,
            message,
            explanation.fix,
            None,
            chain,
            primary_step and primary_step.index,
            detail,
            evidence=explanation.evidence,
        )

    def _get_location(self, context: DiagnosisContext, explanation: Explanation) -> Span:
        location = explanation.location or context.statement.span
        if context.fails_at_root and (bisected := self._experimenter.locate_by_bisection(location)):
            return bisected
        frames = context.failure.frames if context.failure and context.fails_at_root else ()
        if frames and location == context.statement.span:
            statements = (context.statement, *(node.statement for node in self._run_comparison.timeline.nodes))
            if not any(statement.contains_span(frames[-1]) for statement in statements):
                return frames[-1]  # in a generator or a lambda, for which no events are recorded
        return location

    def _find_first_mismatching_step(self, context: DiagnosisContext) -> Step | None:
        chain_steps = (step for origin in context.root.chain for step in self._steps.steps_by_node.get(origin.node, ()))
        output_steps = (
            self._steps.steps_by_output.get((mismatch.call, mismatch.pair.name))
            for mismatch in self._run_comparison.mismatches
        )
        return next((step for step in (*chain_steps, *output_steps) if step and step.is_mismatch), None)

    def _build_chain(self, context: DiagnosisContext, location: Span) -> tuple[Link, ...]:
        links: dict[Span, Link] = {}
        if (
            all(origin.node.statement.span != location for origin in context.root.chain)
            and location != context.statement.span
        ):
            links[location] = Link(*location, "the line to change")
        for node, variable in context.root.chain:
            steps = [step for step in self._steps.steps_by_node.get(node, ()) if step.name.startswith(variable or "")]
            step = next((step for step in steps if step.is_mismatch), None)
            span = node.statement.span
            if context.failure and node is context.root.chain[-1].node:
                links[span] = Link(*span, _describe_failure(context.failure))
            elif step and span not in links:
                status_texts = {"dygraph-only": "computed only eagerly", "static-only": "computed only once converted"}
                links[span] = Link(*span, f"`{step.name}` is {status_texts.get(step.status, step.note)}", step.index)
            elif node.event.role == "header":
                note = (
                    "the condition depends on it"
                    if self._run_comparison.latent_chain
                    else "the eager and static runs take different paths"
                )
                links.setdefault(span, Link(*span, note))
            elif self._run_comparison.latent_chain:
                links.setdefault(span, Link(*span, "the value depends on it"))
        chain = list(links.values())
        return tuple(chain if len(chain) <= _MAX_CHAIN_LENGTH else chain[: _MAX_CHAIN_LENGTH - 3] + chain[-3:])
