"""The adaptations to Paddle's GPU builds. They run on the CPU build, with only the build's properties replaced."""

import dy2lab
import pytest

paddle = pytest.importorskip("paddle")
models = pytest.importorskip("mode_models")
pytestmark = pytest.mark.paddle


def read_tf32_switch(x):
    return x * 2 + float(paddle.base.core.get_cudnn_switch())


def test_workers_run_one_at_a_time_with_time_for_cinn(monkeypatch):
    from dy2lab.core.engines.paddle import framework
    from dy2lab.core.engines.workers import backend, worker

    running_counts, timeouts, wait_for_worker = [], [], backend.wait_for_worker
    start_job = backend.WorkerBackend.start

    def count_workers(self, job, **options):
        future = start_job(self, job, **options)
        running_counts.append(len(self._running))
        return future

    def record_timeout(handle, timeout, **options):
        if not worker.read_request(handle.directory).job.run_kind.is_eager:
            timeouts.append(timeout.seconds)
        return wait_for_worker(handle, timeout, **options)

    monkeypatch.setattr(backend.WorkerBackend, "start", count_workers)
    monkeypatch.setattr(backend, "wait_for_worker", record_timeout)
    monkeypatch.setattr(framework, "uses_accelerator", lambda: True)
    monkeypatch.setattr(paddle, "is_compiled_with_cinn", lambda: True)
    report = dy2lab.debug(models.Counting(), paddle.ones([2, 4]))
    assert (report.verdict, report.findings[0].cause) == ("diverged", "frozen-value")
    assert len(running_counts) >= 3 and set(running_counts) == {1}
    assert min(timeouts) >= 600


def test_tf32_is_off_during_runs_and_restored(monkeypatch):
    switch_values = [True]
    monkeypatch.setattr(paddle, "is_compiled_with_cuda", lambda: True)
    monkeypatch.setattr(paddle.base.core, "get_cudnn_switch", lambda: switch_values[-1], raising=False)
    monkeypatch.setattr(paddle.base.core, "set_cudnn_switch", switch_values.append, raising=False)
    report = dy2lab.debug(read_tf32_switch, paddle.ones([1]), isolate=False)
    output = next(step for step in report.steps if step.name == "output")
    assert (output.dygraph.item(), output.static.item(), switch_values[-1]) == (2, 2, True)


def test_predictor_uses_the_current_gpu_unless_it_is_configured(monkeypatch, tmp_path):
    from dy2lab.core.engines.export_options import ExportOptions
    from dy2lab.core.engines.paddle import predictor

    class ConfigCreated(Exception):
        pass

    def stop_at_creation(config):
        raise ConfigCreated

    device_indices = []
    monkeypatch.setattr(paddle.device, "get_device", lambda: "gpu:1")
    monkeypatch.setattr(paddle.inference, "create_predictor", stop_at_creation)
    monkeypatch.setattr(paddle.inference, "Config", type("Config", (paddle.inference.Config,), {}))
    paddle.inference.Config.enable_use_gpu = lambda config, megabytes, index: device_indices.append(index)
    (tmp_path / "model.json").write_text("{}")
    for configure in (None, lambda config: None):
        pytest.raises(ConfigCreated, predictor.open_predictor, str(tmp_path / "model"), ExportOptions(), configure)
    assert device_indices == [1]
