"""Where the time goes while many candidates are judged: NVML, /proc and the lines of WINNOW_TRACE=1."""

import bisect
import collections
import ctypes
import os
import re
import threading
import time
from pathlib import Path
from typing import NamedTuple

from winnow.worker import protocol

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


STARTS = {protocol.START_TRUSTED.name, protocol.START_SANDBOXED.name}
DRAWS = {
    request.name
    for request in (
        protocol.LIST_WEIGHTS,
        protocol.DRAW_INPUTS,
        protocol.EXPECT,
        protocol.CONTRAST,
        protocol.COUNT_OPERATIONS,
    )
}


class Event(NamedTuple):
    start: float
    end: float
    is_lock: bool  # Or else a request to a worker.
    what: str


def read_trace(text):
    found = re.findall(r"winnow: ([\d.]+) (lock|worker \d+) (\w+) ([\d.]+) ms", text)
    return [Event(float(at), float(at) + float(ms) / 1e3, who == "lock", what) for at, who, what, ms in found]


def _activity(event):
    if event.is_lock:
        return "measuring" if event.what == "measure" else None
    if event.what in STARTS:
        return "starting a worker and its CUDA context"
    if event.what in DRAWS:
        return "drawing new inputs"
    return "checking"


def shares_of_time(events, start, end):
    """What the device was held for. Of things that overlap, the first of `order` counts."""
    order = ["measuring", "starting a worker and its CUDA context", "drawing new inputs", "checking"]
    edges = [(e.start, 1, _activity(e)) for e in events] + [(e.end, -1, _activity(e)) for e in events]
    going, seconds, last = collections.Counter(), collections.Counter(), start
    for moment, step, activity in [*sorted(edges, key=lambda edge: edge[0]), (end, 0, None)]:
        moment = min(max(moment, start), end)
        now = next((name for name in order if going[name] > 0), "free")
        if now == "measuring" and going["checking"] + going["drawing new inputs"] == 0:
            now = "measuring, between requests"
        seconds[now] += moment - last
        going[activity] += step
        last = moment
    return {name: round(value / (end - start), 3) for name, value in seconds.most_common()}


def _gpu_meter(device):
    """The share of NVML's last sampling period in which a kernel was running."""
    if device == "cpu":
        return lambda: 0
    nvml, handle, rates = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), (ctypes.c_uint * 2)()
    index = int(device.partition(":")[2] or 0)
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(handle)):
        raise OSError(f"NVML cannot open {device}")

    def read():
        if nvml.nvmlDeviceGetUtilizationRates(handle, rates):
            raise OSError("NVML does not give this GPU's utilisation")
        return rates[0] / 100

    return read


def _core_seconds():
    ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    return sum(int(row[i]) for row in rows if row[0] in ours for i in (1, 2, 3, 6, 7)) / TICKS_PER_SECOND


class Sample(NamedTuple):
    moment: float
    gpu: float
    all_cores: float  # This and the rest are CPU seconds so far.
    judge: float
    compilers: float  # The judge's own children that have ended. Workers are not among them.


class Load:
    """Samples the machine and the judge's process, while it lives."""

    def __init__(self, device, pid):
        self._gpu, self._stat = _gpu_meter(device), Path(f"/proc/{pid}/stat")
        self._samples = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def _sample(self):
        while not self._done.wait(0.05):
            try:
                ticks = [int(word) / TICKS_PER_SECOND for word in self._stat.read_text().split()[13:17]]
            except OSError:
                return
            self._samples.append(
                Sample(time.monotonic(), self._gpu(), _core_seconds(), sum(ticks[:2]), sum(ticks[2:]))
            )

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *details):
        self._done.set()
        self._thread.join()

    def between(self, start, end):
        moments = [sample.moment for sample in self._samples]
        inside = self._samples[bisect.bisect(moments, start) : bisect.bisect(moments, end)]
        first, last = inside[0], inside[-1]
        cores = {
            name: (getattr(last, name) - getattr(first, name)) / (last.moment - first.moment)
            for name in ("all_cores", "judge", "compilers")
        }
        cores["workers and the rest"] = cores.pop("all_cores") - sum(cores.values())
        return {
            "gpu_busy": round(sum(sample.gpu for sample in inside) / len(inside), 3),
            "cores": len(os.sched_getaffinity(0)),
            "busy_cores": {name: round(value, 2) for name, value in cores.items()},
        }
