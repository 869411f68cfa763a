"""Links the events of a probed run to the ops, values and loop iterations of the programs that a report shows."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from ..ir.graph import Block, Op, Program
from ..recording.events import Event, ValueInfo
from ..recording.probe_layout import BlockPath, ProbeLayout, ProbeSite, list_defined_values
from ..recording.run import Run
from ..report.model import GraphLink
from ..source.statements import Statement


class GraphLinker:
    """Builds the `GraphLink` of each value that `probed` recorded. `programs` are those of the run without probes."""

    def __init__(self, probed: Run | None, programs: Sequence[Program]) -> None:
        layouts = probed.metadata.get("probe_layouts", ()) if probed else ()
        self._programs_by_probe: dict[int, _ProgramMapping] = {}
        if len(layouts) == len(programs):
            for index, (layout, program) in enumerate(zip(layouts, programs)):
                self._programs_by_probe |= dict.fromkeys(layout.sites, _ProgramMapping(index, layout, program))
        self._iterations: dict[int, tuple[int, ...]] = {}  # by `ProbeExecution.number`
        self._add_events(probed.events if probed and self._programs_by_probe else ())

    def build_link(self, event: Event | None, value_info: ValueInfo | None) -> GraphLink | None:
        """Return the link of `value_info`, which the static `event` wrote, or None if no probe reported `event`."""
        execution = event and event.probe_execution
        if not (event and execution and (mapping := self._programs_by_probe.get(execution.probe_id))):
            return None
        return GraphLink(
            mapping.program_index,
            mapping.statement_ops[execution.probe_id, event.statement],
            mapping.find_value_id(value_info.probe_id) if value_info else None,
            self._iterations[execution.number],
        )

    def _add_events(self, events: Sequence[Event]) -> None:
        """Link each statement to its ops, and count iterations by the order of the probes; one starts each body."""
        counts: dict[int, int] = {}  # by the op index of each loop around the previous probe
        previous_mapping, previous_rank, previous_call = None, 0, -1
        for event in events:
            execution = event.probe_execution
            if not execution or (mapping := self._programs_by_probe.get(execution.probe_id)) is None:
                continue
            mapping.add_statement(execution.probe_id, event.statement)
            if execution.number in self._iterations:
                continue
            loops, rank = mapping.list_loops(execution.probe_id), mapping.probe_ranks[execution.probe_id]
            is_same_run = mapping is previous_mapping and event.call == previous_call
            shared_loops = [loop for loop in loops if loop in counts] if is_same_run else []
            counts = {loop: counts[loop] if loop in shared_loops else 0 for loop in loops}
            if shared_loops and rank <= previous_rank:  # only the end of an iteration leads to an earlier probe
                counts[shared_loops[-1]] += 1
            self._iterations[execution.number] = tuple(counts.values())
            previous_mapping, previous_rank, previous_call = mapping, rank, event.call


class _ProgramMapping:
    """Maps the op indices of a probed program to those of `program`, which may lack ops: an export is pruned."""

    def __init__(self, program_index: int, layout: ProbeLayout, program: Program) -> None:
        self.program_index, self._layout, self._program, self._ops = program_index, layout, program, program.ops
        self.probe_ranks = {probe_id: rank for rank, probe_id in enumerate(layout.sites)}
        self._op_indices = _match_ops(layout.op_kinds, [op.kind for op in self._ops])
        self._probed_indices = {self._ops[index]: probed_index for probed_index, index in self._op_indices.items()}
        self._ops_by_line: dict[tuple[Block, str, int], list[Op]] = defaultdict(list)
        for block in (program.body, *(block for op in self._ops for block in op.blocks)):
            for op in block.ops:
                if op.span and op in self._probed_indices:
                    self._ops_by_line[block, op.span.file, op.span.line].append(op)
        self.statement_ops: dict[tuple[int, Statement], tuple[int, ...]] = {}
        self._previous_op_counts: dict[tuple[BlockPath, Statement], int] = {}

    def list_loops(self, probe_id: int) -> list[int]:
        """Return the probed op index of each loop around the probe, outermost first."""
        return [
            index for index, _ in self._layout.sites[probe_id].block_path if self._layout.op_kinds[index] == "while"
        ]

    def find_value_id(self, probe_id: int | None) -> int | None:
        """Return the id of the value that the probe reads, or None if the program does not have it."""
        site = None if probe_id is None else self._layout.sites.get(probe_id)
        if site is None or site.operand is None:
            return None
        op_index, slot = site.operand
        if op_index is None:
            inputs = self._program.body.args
            return inputs[slot].id if len(inputs) == self._layout.input_count else None
        values = list_defined_values(self._ops[self._op_indices[op_index]]) if op_index in self._op_indices else ()
        return values[slot].id if len(values) == self._layout.value_counts[op_index] else None

    def add_statement(self, probe_id: int, statement: Statement) -> None:
        """Store the indices of the ops that `statement` created since its previous probe in the same block."""
        if (probe_id, statement) not in self.statement_ops:
            site = self._layout.sites[probe_id]
            start = self._previous_op_counts.get((site.block_path, statement), 0)
            self._previous_op_counts[site.block_path, statement] = site.op_count
            self.statement_ops[probe_id, statement] = self._select_ops(site, statement, start)

    def _select_ops(self, site: ProbeSite, statement: Statement, start: int) -> tuple[int, ...]:
        block, get_probed_index = self._program.body, self._probed_indices.__getitem__
        for op_index, block_index in site.block_path[-1:]:
            if op_index not in self._op_indices:
                return ()
            block = self._ops[self._op_indices[op_index]].blocks[block_index]
        selected_ops: list[Op] = []
        for line in range(statement.line, statement.last_line + 1):
            ops = self._ops_by_line.get((block, statement.file, line), [])
            first, stop = (bisect_left(ops, count, key=get_probed_index) for count in (start, site.op_count))
            selected_ops += Block(ops=ops[first:stop]).walk_ops()
        return tuple(
            sorted(
                self._op_indices[get_probed_index(op)]
                for op in selected_ops
                if op in self._probed_indices and op.span and statement.contains_span(op.span)
            )
        )


def _match_ops(probed_kinds: Sequence[str], kinds: Sequence[str]) -> dict[int, int]:
    """Return an index into `kinds` for each index into `probed_kinds` that every possible pruning agrees on."""
    earliest = _embed_sequence(probed_kinds, kinds)
    if len(earliest) < len(kinds):
        return {}  # it is another program, such as that of stale files
    latest = [len(probed_kinds) - 1 - index for index in reversed(_embed_sequence(probed_kinds[::-1], kinds[::-1]))]
    return {first: index for index, (first, last) in enumerate(zip(earliest, latest)) if first == last}


def _embed_sequence(sequence: Sequence[str], subsequence: Sequence[str]) -> list[int]:
    """Return the earliest increasing indices into `sequence` of the longest prefix of `subsequence` that it has."""
    indices: list[int] = []
    for index, item in enumerate(sequence):
        if len(indices) < len(subsequence) and item == subsequence[len(indices)]:
            indices.append(index)
    return indices
