import threading

import pytest

from mint_ros.background import Background


def test_collect_blocks_for_result_after_latency_in_simulated_time():
    background, release_event = Background(real_time=False), threading.Event()
    background.start(lambda: release_event.wait(5) and "done", now=1.0, latency_s=0.4)
    assert background.collect(1.2) is None
    threading.Timer(0.05, release_event.set).start()
    assert background.collect(1.4) == "done"
    assert not background.busy
    assert background.collect(1.6) is None
    background.close()


def test_collect_never_blocks_and_ignores_latency_in_real_time():
    background, release_event = Background(real_time=True), threading.Event()
    background.start(lambda: release_event.wait(5) and "done", now=0.0, latency_s=10.0)
    assert background.collect(20.0) is None
    with pytest.raises(RuntimeError, match="collect"):
        background.start(str, now=0.0, latency_s=0.0)
    release_event.set()
    results = (threading.Event().wait(0.01) or background.collect(0.0) for _ in range(500))
    assert next(filter(None, results)) == "done"
    background.close()


def test_collect_reraises_job_exception():
    background = Background(real_time=False)
    background.start(lambda: 1 / 0, now=0.0, latency_s=0.0)
    with pytest.raises(ZeroDivisionError):
        background.collect(0.0)
    assert not background.busy
    background.close()
