"""Proposes rewrites of whole constructs, from the syntax around a fault. Verification decides whether one applies."""

from __future__ import annotations

import ast
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.span import Span
from ...recording.events import Event, ValueInfo
from ...source.statements import SourceIndex, SourceIndexes, Statement
from .. import advice
from ..located_fault import Hypothesis, LocatedFault
from . import attributes, control, lists, loop_exits, shapes
from .splice import Code, Repair, Rewrite


class _Proposal(NamedTuple):
    line: int
    causes: tuple[Cause, ...]  # those that the rewrite removes; it establishes the first
    message: str
    fix: str
    repairs: list[Repair]


@dataclass
class _FaultSite:
    """A statement at which a fault was located or raised, with the eager events of its function."""

    index: SourceIndex
    statement: Statement
    comparison: RunComparison
    is_exported: bool  # the last stage runs saved files

    @cached_property
    def events_by_line(self) -> dict[int, list[Event]]:
        definition, events_by_line = self.statement.definition, defaultdict(list)
        for event in self.comparison.eager.events:
            if definition and (other := event.statement.definition) and other.span == definition.span:
                events_by_line[event.statement.line].append(event)
        return events_by_line

    @cached_property
    def function_statements(self) -> list[Statement]:
        code = self.get_code(self.statement.line)
        return code.list_nested_statements(code.function_node) if code.function_node else []

    def get_code(self, line: int) -> Code:
        reads = (read for event in self.events_by_line.get(line, ())[:1] for read in event.reads)
        return Code(self.index, line, {read.name: read.value_info for read in reads})

    def build_repairs(self, line: int, *rewrites: Rewrite) -> list[Repair]:
        code = self.get_code(line)
        return [Repair(self.index.file, splices) for rewrite in rewrites if (splices := tuple(rewrite(code)))]


def propose_hypotheses(
    fault: LocatedFault, comparison: RunComparison, sources: SourceIndexes, *, is_exported: bool
) -> list[Hypothesis]:
    """Return the rewrites for the line of `fault` and for the line that raised."""
    finding, hypotheses = fault.finding, {}
    spans = [Span(finding.file, finding.line), *([fault.node.statement.span] if fault.node else ())]
    spans += comparison.failure.frames[-1:] if comparison.failure else ()
    _, newline, engine_text = finding.message.partition("\n")
    for span in dict.fromkeys(spans):
        index = sources[span.file]
        statement = index.statements_by_line.get(span.line) or index.functions.get(span.line)
        if statement is None:
            continue
        site = _FaultSite(index, statement, comparison, is_exported)
        for line, causes, message, fix, repairs in (proposal for propose in _PROPOSERS for proposal in propose(site)):
            established = finding
            if finding.cause not in (*causes, Cause.CRASH, Cause.HANG) or span.file != finding.file:
                message += newline + engine_text
                established = replace(
                    finding, file=span.file, line=line, cause=causes[0], message=message, fix=fix, evidence="experiment"
                )
            if repairs:
                hypotheses.setdefault(tuple(repairs), Hypothesis(established, repairs))
    return list(hypotheses.values())


def _propose_loop_exit(site: _FaultSite) -> Iterator[_Proposal]:
    failure, statement = site.comparison.failure, site.statement
    if not (failure and failure.phase == "conversion"):
        return
    for loop in reversed((*statement.loops, statement) if statement.is_loop else statement.loops):
        body = getattr(site.get_code(loop.line).statements[0], "body", [])
        conditions = [node for node in body if any(control.find_loop_breaks([node]))]
        is_at_condition = any(node.lineno <= statement.line <= (node.end_lineno or 0) for node in conditions)
        if conditions and (statement is loop or is_at_condition) and loop.span not in site.comparison.graph_headers:
            unrolled = site.build_repairs(
                loop.line, loop_exits.skip_iterations_after_break, loop_exits.discard_iterations_after_break
            )
            tensor_loop = [
                repair._replace(must_match=True)  # any fault in the body may be due to the tensor loop
                for repair in site.build_repairs(loop.line, loop_exits.convert_to_tensor_loop)
            ]
            yield _Proposal(
                conditions[0].lineno,
                (Cause.UNSUPPORTED_SYNTAX,),
                "This `break` makes the condition of a Python loop a tensor after the loop has started.",
                advice.SKIP_WITH_FLAG.format(keyword="break"),
                # A tensor loop has no backward pass, so it comes first only for an export.
                tensor_loop + unrolled if site.is_exported else unrolled + tensor_loop,
            )


def _propose_shape_comparison(site: _FaultSite) -> Iterator[_Proposal]:
    if site.comparison.failure:
        yield _Proposal(
            site.statement.line,
            (Cause.DYNAMIC_DIM,),
            "Python compares two shapes size by size, which needs `bool` of a dynamic dimension.",
            advice.COMPARE_SIZES,
            site.build_repairs(site.statement.line, shapes.validate_shape_eagerly, shapes.compare_shapes_as_tensors),
        )


def _propose_empty_slice(site: _FaultSite) -> Iterator[_Proposal]:
    if (failure := site.comparison.failure) and failure.phase == "run":
        yield _Proposal(
            site.statement.line,
            (Cause.UNSUPPORTED_API, Cause.DYNAMIC_DIM),
            "The assigned slice is empty for this input. That does nothing eagerly, but raises once converted.",
            "Assign only if the slice has an element.",
            site.build_repairs(site.statement.line, shapes.skip_empty_assignment),
        )


def _propose_list_rewrite(site: _FaultSite) -> Iterator[_Proposal]:
    read_names = {chain[0] for chain in site.statement.reads}
    for loop in (statement for statement in site.function_statements if statement.is_loop and not statement.loops):
        appends = list(lists.find_appends(site.get_code(loop.line).statements[0]))
        is_graph_loop = loop.span in site.comparison.graph_headers
        if is_graph_loop and loop.line <= site.statement.line and any(append.name in read_names for append in appends):
            items: dict[str, list[ValueInfo]] = defaultdict(list)
            for name, node, _ in appends:
                writes = (write for event in site.events_by_line.get(node.lineno, ()) for write in event.writes)
                items[name] += [write.leaves[-1][1] for write in writes if write.name == name]
            yield _Proposal(
                site.statement.line,
                (Cause.CONTAINER,),
                "A list that a data-dependent loop fills becomes a tensor array. Few functions accept one, and "
                "`paddle.concat` does only if all items have one size.",
                "Grow one tensor with `paddle.concat` in the loop, or pass the list directly to `paddle.stack`.",
                site.build_repairs(
                    loop.line, lists.accumulate_in_loop(items), lists.concatenate_pairwise, lists.stack_before_sum
                ),
            )


def _propose_renaming(site: _FaultSite) -> Iterator[_Proposal]:
    early_returns = [each.line for each in site.function_statements if each.kind == "return" and each.branches]
    if not (site.comparison.failure and early_returns):
        return
    types: dict[str, tuple[str, int]] = {}
    lines_by_name: dict[str, int] = {}  # of the first assignment after the return that changes the type or the rank
    for line, (event, *_) in sorted(site.events_by_line.items()):
        for write in (write for write in event.writes if write.location.scope == "local" and not write.in_place):
            new_type = write.value_info.type, len(write.value_info.shape or ())
            if types.get(write.name, new_type) != new_type and line > early_returns[0] and not event.branches:
                lines_by_name.setdefault(write.name, line)
            types[write.name] = new_type
    is_at_branch = site.statement.guards_jump or site.statement.kind == "return"
    if lines_by_name and (is_at_branch or site.statement.line in lines_by_name.values()):
        name, line = next(iter(lines_by_name.items()))
        rewrite = control.rename_rebound_variables({line: name for name, line in lines_by_name.items()})
        yield _Proposal(
            line,
            (Cause.BRANCH_MISMATCH, Cause.CONTAINER),
            f"`{name}` has another type or rank here than on the path of an early `return`.",
            advice.USE_NEW_VARIABLE.format(name=name),
            site.build_repairs(line, rewrite),
        )


def _propose_cache_bypass(site: _FaultSite) -> Iterator[_Proposal]:
    statement = site.statement
    for branch in (other for other in site.function_statements if other.kind == "if" and other.line <= statement.line):
        if not attributes.is_cache_test(code := site.get_code(branch.line)):
            continue
        targets = attributes.list_cache_targets(code)
        # A cache that is already filled has no recorded write.
        stores = [each for each in targets if _may_write_tensor(site.events_by_line.get(each.lineno, ()))]
        if not stores:
            continue
        store, target = stores[0], ast.unparse(stores[0])
        reads_cache = any(target.partition("[")[0] in ".".join(chain) for chain in statement.reads)
        if statement is branch or statement.is_nested_in(branch) or reads_cache:
            rewrites = (attributes.bypass_cache(keeps_eager_cache=keeps) for keeps in (True, False))
            repairs = site.build_repairs(branch.line, *rewrites)
            names = tuple(each.attr for each in targets if isinstance(each, ast.Attribute))
            readers = (each for each in site.index.statements_by_line.values() if each.function is not branch.function)
            is_shared = any(set(chain[1:]) & set(names) for reader in readers for chain in reader.reads)
            yield _Proposal(
                store.lineno,
                (Cause.LAYER_STATE, Cause.FROZEN_VALUE),
                f"`{target}` caches a tensor between calls. A program cannot fill the cache, or see it change.",
                advice.COMPUTE_IN_EACH_CALL,
                [
                    repair._replace(static_splices=repairs[1].splices, cache_names=names)
                    for repair in repairs[: 1 if is_shared else 2]
                ],
            )


def _may_write_tensor(events: Sequence[Event]) -> bool:
    return not events or any(leaf.is_tensor for event in events for write in event.writes for _, leaf in write.leaves)


def _propose_decorator_bypass(site: _FaultSite) -> Iterator[_Proposal]:
    function = site.statement.definition
    names = {chain[0] for chain in site.statement.reads} | ({function.name} if function else set())
    for name in (each.name for each in site.index.functions.values() if each.name in names):
        rewrites = (attributes.bypass_cache_decorator(name, keeps_eager_cache=keeps) for keeps in (True, False))
        repairs = site.build_repairs(site.statement.line, *rewrites)
        yield _Proposal(
            site.statement.line,
            (Cause.FROZEN_VALUE, Cause.LAYER_STATE),
            f"`{name}` caches its result, which is a graph value of one program during conversion.",
            advice.COMPUTE_IN_EACH_CALL,
            [repair._replace(static_splices=repairs[1].splices) for repair in repairs[:1]],
        )


def _propose_condition_variable(site: _FaultSite) -> Iterator[_Proposal]:
    failure = site.comparison.failure
    calls = {event.call for event in site.events_by_line.get(site.statement.line, ())}
    if failure and failure.phase == "conversion" and failure.call not in calls:
        yield _Proposal(
            site.statement.line,
            (Cause.UNSUPPORTED_SYNTAX,),
            "The converter evaluates the condition of an `if` that returns before the enclosing `if`, which guards it.",
            "Assign the condition to a variable, and initialize that before the enclosing `if`.",
            site.build_repairs(site.statement.line, control.store_return_condition),
        )


def _propose_input_dependence(site: _FaultSite) -> Iterator[_Proposal]:
    unused_paths = site.comparison.unprobed.metadata.get("unused_inputs")
    if not (unused_paths and site.statement.kind == "def"):
        return
    entries = [event for event in site.events_by_line.get(site.statement.line, ()) if event.role == "enter"]
    leaves = (leaf for event in entries[:1] for write in event.writes for leaf in write.leaves)
    sizes = {
        path: math.prod(size or 1 for size in value.shape or ())
        for path, value in leaves
        if value.is_tensor and path not in unused_paths
    }
    rewrites = [attributes.depend_on_inputs(unused_paths, path) for path in sorted(sizes, key=sizes.__getitem__)[:2]]
    yield _Proposal(
        site.statement.line,
        (Cause.EXPORT,),
        "No saved output depends on an input, and `jit.save` rejects an unused input.",
        "Remove the input from `input_spec`, or give `skip_prune_program=True` to `jit.save`.",
        site.build_repairs(site.statement.line, *rewrites),
    )


_PROPOSERS: tuple[Callable[[_FaultSite], Iterator[_Proposal]], ...] = (
    _propose_input_dependence,
    _propose_condition_variable,
    _propose_shape_comparison,
    _propose_cache_bypass,
    _propose_decorator_bypass,
    _propose_loop_exit,
    _propose_list_rewrite,
    _propose_renaming,
    _propose_empty_slice,
)
