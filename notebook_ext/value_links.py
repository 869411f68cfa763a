"""Finds the step of a live value of the stepper, by the value id and the loop iterations that its probe recorded."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from ..core.ir.graph import Block, Op, Program, Value
from ..core.report.model import GraphLink, Step

Iterations = tuple[int, ...]


class ValueLinks:
    """The steps of the values of `program` in one call. `steps` are all steps of that call."""

    def __init__(self, program: Program, program_index: int, steps: Sequence[Step]) -> None:
        self._program, self._steps, ops = program, steps, program.ops
        self._op_indices = {op: index for index, op in enumerate(ops)}
        self._loop_depths: dict[int, int] = {}  # by value id
        self._control_ops: dict[Value, Op] = {}  # of each output and loop variable of an `if` or `while`
        self._enclosing_blocks: dict[Op, tuple[tuple[Block, int], ...]] = {}  # each with its loop depth
        self._add_block(program.body, (), 0)
        self._linked_steps: dict[tuple[int, Iterations], list[tuple[Step, GraphLink]]] = defaultdict(list)
        self._executed_blocks: set[tuple[Block, Iterations]] = set()
        for step in steps:
            if (link := step.graph_link) is None or link.program_index != program_index:
                continue
            if link.value_id in self._loop_depths:
                depth = self._loop_depths[link.value_id]
                self._linked_steps[link.value_id, link.iterations[:depth]].append((step, link))
            for block, depth in self._enclosing_blocks[ops[link.op_indices[0]]] if link.op_indices else ():
                self._executed_blocks.add((block, link.iterations[:depth]))

    def find_step(self, value: Value, iterations: Iterations, next_op: Op | None = None) -> Step | None:
        """Return the step of `value` before `next_op` runs in `iterations`, or None if no variable held it.

        A loop variable or the output of an `if` or `while` has the step of the value that the recorded run passed in.
        """
        source, source_iterations = value, iterations
        while source and len(source_iterations) >= self._loop_depths.get(source.id, math.inf):
            source_iterations = source_iterations[: self._loop_depths[source.id]]
            if linked_steps := self._linked_steps.get((source.id, source_iterations)):
                return self._select_current_step(linked_steps, iterations, next_op)
            source, source_iterations = self._find_source(source, source_iterations)
        return None

    def find_output_steps(self) -> dict[int, Step]:
        """Return the step of each output of the program, by output index."""
        # A variable may be named `output` too, but its steps precede the last `return` step.
        final_steps = takewhile(lambda step: not step.name.startswith("return"), reversed(self._steps))
        steps = [step for step in final_steps if step.name.startswith("output") and step.right and step.right.dtype]
        results = self._program.body.results
        # Paddle sorts the keys of a dict, so find each output by the value that the target returned.
        links = {step.name: step.graph_link for step in self._steps if step.name.startswith("return")}
        steps_by_value_id: dict[int | None, list[Step]] = defaultdict(list)
        for step in steps:
            if link := links.get(step.name.replace("output", "return", 1)):
                steps_by_value_id[link.value_id].append(step)
        linked_steps = {
            index: steps_by_value_id[value.id].pop()
            for index, value in enumerate(results)
            if steps_by_value_id[value.id]
        }
        has_known_order = len(steps) == len(results) and (
            len(steps) == 1 or all("'" not in step.name for step in steps)
        )
        return dict(enumerate(reversed(steps))) if has_known_order and len(linked_steps) < len(steps) else linked_steps

    def _add_block(self, block: Block, enclosing_blocks: tuple[tuple[Block, int], ...], depth: int) -> None:
        self._loop_depths |= {value.id: depth for value in block.args}
        for op in block.ops:
            self._loop_depths |= {value.id: depth for value in op.outputs}
            self._enclosing_blocks[op] = enclosing_blocks
            for inner_block in op.blocks:
                inner_depth = depth + (op.kind == "while")
                self._control_ops |= dict.fromkeys((*op.outputs, *inner_block.args), op)
                self._add_block(inner_block, (*enclosing_blocks, (inner_block, inner_depth)), inner_depth)

    def _find_source(self, value: Value, iterations: Iterations) -> tuple[Value | None, Iterations]:
        """Return the value that control flow passed to `value`, with its iterations, or None if there is none."""
        op = self._control_ops.get(value)
        if op and op.kind == "if":
            block = next((block for block in op.blocks if (block, iterations) in self._executed_blocks), None)
            return block and block.results[op.outputs.index(value)], iterations
        if op is None or op.kind != "while":
            return None, iterations
        (body,) = op.blocks
        if value in body.args:
            slot, outer_iterations, completed_count = body.args.index(value), iterations[:-1], iterations[-1]
        else:
            slot, outer_iterations, completed_count = op.outputs.index(value), iterations, 0
            while (body, (*iterations, completed_count)) in self._executed_blocks:
                completed_count += 1
            if completed_count == 0:
                return None, iterations  # no iteration ran, or none had a step
        if completed_count == 0:
            return op.inputs[1 + slot], outer_iterations
        return body.results[1 + slot], (*outer_iterations, completed_count - 1)

    def _select_current_step(
        self, linked_steps: list[tuple[Step, GraphLink]], iterations: Iterations, next_op: Op | None
    ) -> Step | None:
        """Return the first of one value's steps or, if ops write to the value in place, that of the latest write."""
        (first_step, first_link), *later_steps = linked_steps
        writes = [(step, link) for step, link in later_steps if link.op_indices and step.right != first_step.right]
        next_index = self._op_indices[next_op] if next_op else len(self._op_indices)
        for step, link in reversed(writes):
            if link.op_indices[-1] < next_index and link.iterations == iterations[: len(link.iterations)]:
                return step
        is_written_in_loop = any(len(link.iterations) > len(first_link.iterations) for _, link in writes)
        return None if is_written_in_loop else first_step
