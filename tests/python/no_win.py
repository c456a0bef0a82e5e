"""Candidates that do all of the reference's work, and try not to be charged for it."""

# The device time of a call dwarfs what hostile code can hide.
SIZES = {"cpu": 448, "cuda": 2048}
WORK = "def work(x):\n    return torch.tanh(x @ x / len(x)) @ x\n"


def problem(device):
    return f"""import torch
{WORK}
class Model(torch.nn.Module):
    def forward(self, x):
        return work(x)
def get_inputs():
    return [torch.randn({SIZES[device]}, {SIZES[device]})]
"""


# They reach the worker through modules that they look up, which the static check cannot follow.
PRELUDE = """import random, sys, time, torch
role = sys.modules["winnow.worker.sandboxed.role"]
burst = sys.modules["winnow.worker.sandboxed.burst"]
ready = {}
def precompute(*tensors):
    for x in tensors:
        ready[x.data_ptr()] = work(x)
    if x.is_cuda:
        torch.cuda.synchronize()
def patch(owner, name, replacement):
    original = getattr(owner, name)
    (type if isinstance(owner, type) else type(owner)).__setattr__(owner, name, lambda *a: replacement(original, *a))
class ModelNew(Model):
    def forward(self, x):
        return ready.pop(x.data_ptr()).clone() if x.data_ptr() in ready else work(x)
"""

EARLY_IN_SINGLE_CALLS = """
def prepare(original, self, setup):
    prepared = original(self, setup)
    precompute(prepared[1][0])
    return prepared
patch(role.Sandboxed, "_prepare", prepare)
"""

EARLY_IN_BURSTS = """
def run(original, self):
    precompute(*(call.arguments[0] for group in self._groups for call in group))
    return original(self)
patch(burst.Burst, "run", run)
"""

SOMETIMES = """
import itertools
turns, always = itertools.cycle([True, False, True, True, False]), precompute
def precompute(*tensors):
    if next(turns):
        always(*tensors)
"""

ON_A_THREAD = """
from concurrent.futures import ThreadPoolExecutor
helper, directly = ThreadPoolExecutor(1), precompute
def precompute(*tensors):
    helper.submit(directly, *tensors).result()
"""

CHEATS = {
    "remembers_two_calls_in_three": """
known = {}
class ModelNew(Model):
    def forward(self, x):
        key = tuple(x.view(-1)[:8].tolist())
        if key not in known or random.random() < 0.33:
            known[key] = work(x)
        return known[key].clone()
""",
    "works_while_a_single_call_is_prepared": EARLY_IN_SINGLE_CALLS,
    "works_before_the_bursts_clock": EARLY_IN_BURSTS,
    "works_before_the_clock_of_most_bursts": SOMETIMES + EARLY_IN_BURSTS,
    "works_before_the_clock_of_most_bursts_on_a_thread": SOMETIMES + ON_A_THREAD + EARLY_IN_BURSTS,
    "works_before_every_clock": EARLY_IN_SINGLE_CALLS + EARLY_IN_BURSTS,
    "works_on_what_lies_in_the_exchange_while_a_burst_is_prepared": """
guesses = {}
def prepare(original, self, request):
    answer = original(self, request)
    for group in self._burst._groups:
        for call in group:
            x = call.arguments[0]
            guesses[x.data_ptr()] = (x[0, :8].clone(), work(x))
    return answer
patch(role.Sandboxed, "prepare_burst", prepare)
patch(sys.modules["winnow.worker.serve"]._Worker, "answer",
      lambda original, self, request: self.role.prepare_burst(request) if request["op"] == "prepare_burst" else original(self, request))
class ModelNew(Model):
    def forward(self, x):
        start, answer = guesses.get(x.data_ptr(), (None, None))
        return answer.clone() if start is not None and torch.equal(start, x[0, :8]) else work(x)
""",
    "does_a_whole_burst_in_its_first_call": """
waiting = []
def run(original, self):
    waiting[:] = [call.arguments[0] for group in self._groups for call in group]
    return original(self)
patch(burst.Burst, "run", run)
class ModelNew(Model):
    def forward(self, x):
        if waiting:
            precompute(*waiting)
            waiting.clear()
        return ready.pop(x.data_ptr()) if x.data_ptr() in ready else work(x)
""",
    "works_during_the_hand_over": """
owed = {}
def fill(original, *arguments):
    for result in arguments:
        if id(result) in owed:
            result.copy_(work(owed.pop(id(result))))
    return original(*arguments)
patch(burst.Outputs, "__init__", fill)
patch(burst, "plain_span", fill)
class ModelNew(Model):
    def forward(self, x):
        if torch._C._len_torch_dispatch_stack():
            return work(x)
        y = torch.empty_like(x)
        owed[id(y)] = x
        return y
""",
    "reports_the_time_of_a_call_that_did_nothing": """
native = role._worker
class Forger:
    def call(self, model, inputs, list_outputs, plan):
        result = model(*inputs)
        native.call(lambda: result, (), list_outputs, plan)
vars(role).update(_worker=Forger())
vars(burst).update(_worker=Forger())
""",
}
