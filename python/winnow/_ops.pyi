Place = tuple[int, int, int]
Workspace = tuple[int, int]
Indices = tuple[int, int, bool]
Graph = tuple[Indices, Indices, int]

def plan_bytes(place: Place, graph: Graph, /) -> int: ...
def make_plan(place: Place, graph: Graph, memory: Workspace, /) -> tuple[int, int, int]: ...
def csr_max(
    place: Place,
    graph: Graph,
    features: tuple[int, int, int, int],
    out: tuple[int, int, float],
    plan: tuple[int, int, int, int] | None,
    workspace: Workspace = ...,
    /,
) -> int: ...
def screened_csr_max(
    place: Place, graph: Graph, features: tuple[int, int, int, int], out: tuple[int, int, float], /
) -> bool: ...
def csr_max_backward(
    place: Place,
    col_idx: Indices,
    gradients: tuple[int, int, int, int, int, int, int],
    workspace: Workspace = ...,
    /,
) -> int: ...
def masked_row_broadcast(place: Place, job: tuple[int, int, int, int, int, int, int], /) -> None: ...
