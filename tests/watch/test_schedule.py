"""A guard that keeps changing is sampled. Any other change is checked at once."""

from itertools import pairwise
from types import SimpleNamespace

from dy2lab.core.engines.live_calls import Specialization
from dy2lab.core.isolation.debug_target import Arguments
from dy2lab.core.isolation.guards import Guard, GuardSet
from dy2lab.core.orchestration.watch.schedule import CheckSchedule


def select_calls(get_values, thresholds=(), call_count=5000):
    """Return the checked indices and the schedule, if the guards of call `index` are `get_values(index)`."""
    values, schedule, indices = get_values(0), CheckSchedule(), []
    guards = GuardSet([Guard(name, values, name, "item") for name in values], list(values.values()))
    specialization = Specialization(guards, thresholds=thresholds)
    for index in range(call_count):
        values.update(get_values(index))
        call = SimpleNamespace(index=index, specialization=specialization, is_sot=False, arguments=Arguments((), {}))
        if schedule.select_call(call, guards.update_state()):
            indices.append(index)
    return indices, schedule


def test_counter_is_sampled_at_bounded_intervals():
    indices, schedule = select_calls(lambda index: {"step": index})
    assert indices[:13] == list(range(13)) and len(indices) < 70
    assert max(second - first for first, second in pairwise([*indices, 5000])) <= 128
    assert schedule.unchecked_changes == {"step": 5000 - len(indices)}


def test_counter_is_checked_at_and_after_each_threshold():
    assert {3000, 3001} <= set(select_calls(lambda index: {"step": index}, thresholds=[3000])[0])


def test_rare_changes_are_all_checked_beside_a_counter():
    indices, _ = select_calls(lambda index: {"step": index, "epoch": index // 200, "is_frozen": index < 4321})
    assert {*range(0, 5000, 200), 4321} <= set(indices)
