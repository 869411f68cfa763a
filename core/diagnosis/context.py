"""The evidence that a rule uses: one root cause, the recorded runs, and reruns with other options."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from ..analysis.alignment import TimelineNode, ValuePair
from ..analysis.comparison import describe_value
from ..analysis.dependence import Origin
from ..analysis.failures import get_located_failure
from ..analysis.fault_localization import ReadPair, RootCause, find_root_causes, pair_reads
from ..analysis.run_comparison import RunComparison
from ..base.causes import Cause
from ..base.span import Span
from ..base.text_format import truncate_text
from ..engines.isolated_operations import IsolationRequest
from ..engines.run_kind import RunKind
from ..engines.target import TargetContext
from ..recording.events import ValueInfo, ValueKind
from ..recording.run import Failure
from ..report.model import Evidence
from ..report.sources import Sources
from ..source.statements import Statement, get_attribute_chain
from .paddle_conventions import is_paddle_function
from .patches.splice import Code, Repair, Rewrite


class Experimenter(Protocol):
    """Reruns the calls of one run comparison with other options."""

    target_context: TargetContext
    run_kind: RunKind  # of the last stage, under which a patch is verified

    def rerun_calls(self, *, convert_per_call: bool = False, use_spec: bool = True) -> RunComparison:
        """Convert the model again, run the same calls, and compare them with the eager run."""
        ...

    def run_isolated(self, request: IsolationRequest) -> RunComparison:
        """Run each operation of `request` alone, eagerly and converted."""
        ...

    def locate_by_bisection(self, location: Span) -> Span | None:
        """Return the statement that makes the loop or the function at `location` fail to convert, or None."""
        ...


@dataclass
class Explanation:
    """A candidate cause that a rule yields, with its evidence, the texts of the finding, and its repairs."""

    cause: Cause
    message: str
    fix: str
    location: Span | None = None  # of the statement to change, if that is not the root
    repairs: Sequence[Repair | None] = field(default_factory=list)  # verified in this order
    evidence: Evidence = "recording"
    # Runs an experiment. True raises `evidence` to "experiment", and False discards the candidate.
    confirm: Callable[[], bool] | None = None
    # The recording shows the fault's precondition, and not that it causes this symptom. An experiment overrides it.
    is_circumstantial: bool = False
    expression: ast.AST | None = None  # at fault, in the root. An experiment that shows this confirms the candidate

    @property
    def is_established(self) -> bool:
        """Whether the evidence is sufficient to report the cause. Syntax alone is not."""
        return self.evidence in ("experiment", "recording")


class DiagnosisContext:
    """One root cause, with the queries that rules use to examine it and to build messages and repairs."""

    def __init__(
        self, root: RootCause, run_comparison: RunComparison, sources: Sources, experimenter: Experimenter
    ) -> None:
        self.root, self.run_comparison, self.sources = root, run_comparison, sources
        self.target_context = experimenter.target_context
        self._experimenter = experimenter
        self.dependence, self.call = run_comparison.dependence, root.node.event.call
        self.node = self.get_computing_node(root.node)
        self.statement: Statement = self.node.statement
        self.mismatches: list[ValuePair] = [pair for pair in root.node.pairs if pair.is_mismatch]
        self.failure: Failure | None = get_located_failure(run_comparison) if root.causes_failure else None
        # False if the root computes a mismatching value, and a later statement fails because of it.
        self.fails_at_root = root.causes_failure and len(root.chain) == 1

    # Recorded values

    def get_computing_node(self, node: TimelineNode) -> TimelineNode:
        """Return the statement that computed the values of `node`.

        That is `node` itself, except for the separate events that record a return value or a loop's targets.
        """
        inputs = self.dependence.get_inputs(node) if node.event.role in ("exit", "iteration") else []
        return next((origin.node for origin in inputs if origin.node.eager), node)

    @cached_property
    def reads(self) -> list[ReadPair]:
        """The eager and static values of the variables that the root statement reads."""
        return self.get_reads(self.node)

    def get_reads(self, node: TimelineNode) -> list[ReadPair]:
        """Return the eager and static values of the variables that `node` reads."""
        return pair_reads(node, self.run_comparison)

    def get_data_requests(self, node: TimelineNode) -> set[str]:
        """Return the data requests of `node` on graph values. Those of a condition are recorded during conversion."""
        return {
            request
            for event in (node.static, self.run_comparison.get_site(node))
            if event
            for request in event.data_requests
        }

    def get_callable_names(self, node: TimelineNode) -> list[str]:
        """Return the qualified names of the callables that `node` reads."""
        return [read.value_info.text for read in node.event.reads if read.value_info.kind == "callable"]

    def get_callee_name(self, call: ast.Call, node: TimelineNode | None = None) -> str:
        """Return the recorded qualified name of the function that `call` calls, or "" for a method or an object."""
        value_info = self.get_code(node).get_value_info(call.func)
        return value_info.text if value_info and value_info.kind == "callable" else ""

    @property
    def has_matching_inputs(self) -> bool:
        """Whether every variable that the root reads is equal on both sides, as far as it was compared."""
        return not any(read.is_mismatch for read in self.reads)

    def get_code(self, node: TimelineNode | None = None, overrides: dict[str, ValueInfo] | None = None) -> Code:
        """Return the source and the variable values of `node` (default: the root). `overrides` replaces values."""
        node = node or self.node
        variable_values = {read.name: read.value_info for read in node.event.reads} | (overrides or {})
        return Code(self.sources[node.statement.file], node.statement.line, variable_values)

    def is_graph_header(self, node: TimelineNode) -> bool:
        """Return whether `node` is the header of a data-dependent branch or loop."""
        return node.statement.span in self.run_comparison.graph_headers

    def find_enclosing_graph_header(self, statement: Statement) -> Span | None:
        """Return the location of the innermost data-dependent branch or loop that contains `statement`, or None."""
        spans = (Span(statement.file, line) for line, _ in reversed(statement.branches))
        return next((span for span in spans if span in self.run_comparison.graph_headers), None)

    @cached_property
    def reuses_program(self) -> bool:
        """Whether this call ran a program that was built for an earlier call."""
        sites = (site for site in self.run_comparison.sites if site.call == self.call)
        if not self.run_comparison.converts_target:  # the eager code around a wrapped function has sites in each call
            sites = (site for site in sites if site.statement.span == self.statement.span)
        return bool(self.run_comparison.sites) and not any(sites)

    @property
    def preserves_buffer_writes(self) -> bool:
        """Whether the program keeps its writes to buffers. `jit.save` prunes them."""
        return not self._experimenter.run_kind.is_exported

    @cached_property
    def preceding_nodes(self) -> list[TimelineNode]:
        """The nodes that ran before the root, in reverse order."""
        return self.run_comparison.timeline.nodes[: self.root.node.index][::-1]

    def iter_graph_value_sources(self, node: TimelineNode, kinds: Sequence[ValueKind]) -> Iterator[TimelineNode]:
        """Yield the statements upstream of `node` where an eager value of one of `kinds` first is a graph value."""

        def becomes_graph_value(origin: Origin) -> bool:
            return any(
                pair.eager and pair.static and pair.eager.kind in kinds and pair.static.is_in_graph
                for pair in origin.pairs
            )

        pending, visited = deque([node]), {node}
        while pending:
            current = pending.popleft()
            inputs = self.dependence.get_inputs(current)
            sources = [origin.node for origin in inputs if becomes_graph_value(origin)]
            if not sources and becomes_graph_value(Origin(current)):
                yield self.get_computing_node(current)
            inputs_without_values = [
                input_node for input_node, _ in inputs if input_node.event.role == "statement" and not input_node.pairs
            ]
            unvisited = [input_node for input_node in (*sources, *inputs_without_values) if input_node not in visited]
            visited.update(unvisited)
            pending += unvisited

    # Reruns

    def is_fixed_by_rerun(self, **rerun_options: bool) -> bool:
        """Return whether this root cause is absent from a rerun with `rerun_options`."""
        rerun = (
            self.run_comparison
            if self.run_comparison.probed is None
            else self._experimenter.rerun_calls(**rerun_options)
        )
        if rerun.is_match:
            return True
        if rerun.failure and (not self.failure or rerun.failure.reason == self.failure.reason):
            return False
        if rerun.failure and all(site.statement.span != self.statement.span for site in rerun.sites):
            return False  # another fault ended the rerun before this statement
        remaining_spans = [root.node.statement.span for root in find_root_causes(rerun)]
        return bool(remaining_spans) and self.root.node.statement.span not in remaining_spans

    def run_isolated(self, request: IsolationRequest) -> RunComparison:
        """Run each operation of `request` alone, eagerly and converted."""
        return self._experimenter.run_isolated(request)

    # Message formatting

    def format_location(self, location: TimelineNode | Span) -> str:
        """Return `location` as text, relative to the file of the root statement."""
        span = location.statement.span if isinstance(location, TimelineNode) else location
        return self.sources.format_location(span, self.statement.file)

    @cached_property
    def symptom(self) -> str:
        """A sentence that describes the mismatch at the root, or an empty string."""
        if self.mismatches:
            return f"{self.format_value_name(self.mismatches[0])} is {self.mismatches[0].note}."
        if self.root.is_condition and not self.failure:
            return "The eager and static runs take different paths from here."
        return ""

    @staticmethod
    def format_value_name(pair: ValuePair) -> str:
        """Return the name of `pair`, formatted for the start of a sentence."""
        subscript = pair.name.removeprefix("return")
        if pair.variable != "return":
            return f"`{pair.name}`"
        return f"`{subscript}` of the returned value" if subscript else "The returned value"

    @staticmethod
    def describe_mismatch(read: ReadPair) -> str:
        """Return a clause that gives the eager and the static value of `read`."""
        eager, static = (
            describe_value(value_info) if value_info else "not read" for value_info in (read.eager, read.static)
        )
        return f"`{read.name}` is {eager} eagerly, but {static} once converted"

    # Repairs

    def build_repair(
        self, *steps: tuple[Rewrite, Iterable[TimelineNode]] | Rewrite, changes_draws: bool = False
    ) -> Repair | None:
        """Combine the rewrites in `steps` into one repair, or return None if they change nothing.

        A step is a rewrite and the nodes to apply it to. A rewrite without nodes applies to the root.
        """
        splices, files = [], []
        for step in steps:
            rewrite, nodes = step if isinstance(step, tuple) else (step, [self.node])
            for node in {node.statement.span: node for node in nodes}.values():
                files.append(node.statement.file)
                splices += rewrite(self.get_code(node)) if files[-1] == files[0] else ()
        return Repair(files[0], tuple(splices), changes_draws) if splices else None

    def get_statements_in_function(self, node: TimelineNode) -> list[TimelineNode]:
        """Return one node for each executed statement in the function of `node`."""
        return [
            other_node
            for other_node in self.get_statements_in_file()
            if other_node.statement.function is node.statement.function
        ]

    def get_statements_in_file(self) -> list[TimelineNode]:
        """Return one node for each executed statement in the root's file. One pattern often occurs on several lines."""
        nodes = (node for node in self.run_comparison.timeline.nodes if node.event.role in ("statement", "header"))
        return list(
            {node.statement.span: node for node in nodes if node.statement.file == self.statement.file}.values()
        )

    def find_graph_values(self, expression: ast.AST, node: TimelineNode | None = None) -> list[ReadPair]:
        """Return the reads in `expression` whose static value is a graph value."""
        names = {".".join(chain) for part in ast.walk(expression) if (chain := get_attribute_chain(part))}
        return [
            read
            for read in self.get_reads(node or self.node)
            if read.name in names and read.static and read.static.is_in_graph
        ]

    def may_hold_graph_value(self, expression: ast.AST, node: TimelineNode | None = None) -> bool:
        """Return False if `expression` has only concrete Python scalars, and functions other than Paddle's."""
        static_values = {read.name: read.static for read in self.get_reads(node or self.node)}
        pending = [expression]
        while pending:
            part = pending.pop()
            if value := static_values.get(".".join(get_attribute_chain(part) or ())):
                is_scalar = value.kind in ("number", "text") or value.type == "module"
                if not (is_scalar or value.kind == "callable") or is_paddle_function(value.text):
                    return True
            elif isinstance(part, ast.Name):
                return True  # a comprehension's variable, which is not recorded
            else:
                pending += ast.iter_child_nodes(part)
        return False

    def quote_source(self, expression: ast.AST, node: TimelineNode | None = None) -> str:
        """Return the source of `expression` between backticks, truncated for a message."""
        text = self.sources[(node or self.node).statement.file].get_source_text(expression)
        return f"`{truncate_text(text, 70)}`"
