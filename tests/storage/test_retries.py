"""Which failed requests to a store are made again, and after how long."""

import time

import pytest

from shardwright.util.remote_calls import with_retries


def busy(**headers):
    error = OSError("too many requests")
    error.status, error.headers = 429, headers
    return error


@pytest.mark.parametrize(
    ("failures", "pauses", "waits", "succeeds"),
    [
        ([busy(**{"Retry-After": "7"}), busy(RateLimit='"api";r=0;t=9999')], (), [7, 600], True),
        ([busy()] * 11, (), [2**n for n in range(10)], False),
        ([OSError()], (), [], False),
        ([busy(), busy(), OSError(), OSError()], (3, 5), [1, 2, 3, 5], True),
        ([OSError()] * 3, (3, 5), [3, 5], False),
        ([FileNotFoundError()], (3, 5), [], False),
        ([KeyboardInterrupt()], (3, 5), [], False),
    ],
)
def test_retries(monkeypatch, failures, pauses, waits, succeeds):
    waited, left = [], list(failures)
    monkeypatch.setattr(time, "sleep", waited.append)

    def request(answer):
        if left:
            raise left.pop(0)
        return answer

    if succeeds:
        assert with_retries(request, "done", pauses=pauses) == "done"
    else:
        with pytest.raises(type(failures[-1])):
            with_retries(request, "done", pauses=pauses)
    assert waited == waits
