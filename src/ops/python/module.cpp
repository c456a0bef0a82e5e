// winnow._ops: winnow/ops.hpp for Python. A struct is a tuple of its members, and a pointer is an integer.
#include <stdexcept>

#include "base/python.hpp"
#include "winnow/ops.hpp"

namespace winnow::ops {
namespace {

// Converters for PyArg_ParseTuple's "O&".
int to_pointer(PyObject* object, void* pointer) {
  *static_cast<void**>(pointer) = PyLong_AsVoidPtr(object);
  return static_cast<int>(PyErr_Occurred() == nullptr);
}

int to_place(PyObject* object, Place* place) {
  return PyArg_ParseTuple(object, "iO&i", &place->gpu, to_pointer, &place->stream, &place->threads);
}

int to_workspace(PyObject* object, Workspace* workspace) {
  return PyArg_ParseTuple(object, "O&n", to_pointer, &workspace->data, &workspace->bytes);
}

int to_indices(PyObject* object, Indices* indices) {
  int is_64_bit = 0;
  const int parsed =
      PyArg_ParseTuple(object, "O&Lp", to_pointer, &indices->data, &indices->count, &is_64_bit);
  indices->is_64_bit = is_64_bit != 0;
  return parsed;
}

int to_graph(PyObject* object, Graph* graph) {
  return PyArg_ParseTuple(object, "O&O&L", to_indices, &graph->row_ptr, to_indices, &graph->col_idx,
                          &graph->sources);
}

int to_features(PyObject* object, Features* features) {
  return PyArg_ParseTuple(object, "O&iLL", to_pointer, &features->data, &features->dtype, &features->width,
                          &features->row_stride);
}

int to_maxima(PyObject* object, Maxima* out) {
  return PyArg_ParseTuple(object, "O&O&d", to_pointer, &out->values, to_pointer, &out->argmax,
                          &out->empty_value);
}

// None leaves it without memory.
int to_plan(PyObject* object, Plan* plan) {
  if (object == Py_None) return 1;
  return PyArg_ParseTuple(object, "O&LLL", to_pointer, &plan->memory, &plan->pieces, &plan->parts,
                          &plan->merges);
}

int to_gradients(PyObject* object, Gradients* gradients) {
  return PyArg_ParseTuple(object, "O&O&O&iLLL", to_pointer, &gradients->of_values, to_pointer,
                          &gradients->argmax, to_pointer, &gradients->of_features, &gradients->dtype,
                          &gradients->rows, &gradients->sources, &gradients->width);
}

// Runs `work` without the GIL. False if it set a Python error.
template <typename Work>
bool succeeds(const Work& work) {
  try {
    const ReleasedGil released;
    work();
    return true;
  } catch (const std::invalid_argument& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const std::runtime_error& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  }
  return false;
}

template <typename Work>
PyObject* size_from(const Work& work) {
  std::size_t bytes = 0;
  return succeeds([&] { bytes = work(); }) ? PyLong_FromSize_t(bytes) : nullptr;
}

PyObject* py_plan_bytes(PyObject* /*module*/, PyObject* arguments) {
  Place place;
  Graph graph;
  if (PyArg_ParseTuple(arguments, "O&O&", to_place, &place, to_graph, &graph) == 0) return nullptr;
  return size_from([&] { return plan_bytes(place, graph); });
}

PyObject* py_make_plan(PyObject* /*module*/, PyObject* arguments) {
  Place place;
  Graph graph;
  Workspace memory;
  Plan plan;
  if (PyArg_ParseTuple(arguments, "O&O&O&", to_place, &place, to_graph, &graph, to_workspace, &memory) == 0 ||
      !succeeds([&] { plan = make_plan(place, graph, memory); })) {
    return nullptr;
  }
  return Py_BuildValue("LLL", plan.pieces, plan.parts, plan.merges);
}

// Most calls need no workspace. So this returns 0 when it has run, or else the bytes to call it again with.
PyObject* py_csr_max(PyObject* /*module*/, PyObject* arguments) {
  Place place;
  Graph graph;
  Features features;
  Maxima out;
  Plan given;
  Workspace workspace;
  if (PyArg_ParseTuple(arguments, "O&O&O&O&O&|O&", to_place, &place, to_graph, &graph, to_features, &features,
                       to_maxima, &out, to_plan, &given, to_workspace, &workspace) == 0) {
    return nullptr;
  }
  return size_from([&]() -> std::size_t {
    const Plan* plan = given.memory != nullptr ? &given : nullptr;
    const std::size_t needed = csr_max_workspace_bytes(place, graph, features, out.argmax != nullptr, plan);
    if (needed > workspace.bytes) return needed;
    csr_max(place, graph, features, out, workspace, plan);
    return 0;
  });
}

// Returns what py_csr_max does.
PyObject* py_csr_max_backward(PyObject* /*module*/, PyObject* arguments) {
  Place place;
  Indices col_idx;
  Gradients gradients;
  Workspace workspace;
  if (PyArg_ParseTuple(arguments, "O&O&O&|O&", to_place, &place, to_indices, &col_idx, to_gradients,
                       &gradients, to_workspace, &workspace) == 0) {
    return nullptr;
  }
  return size_from([&]() -> std::size_t {
    const std::size_t needed = csr_max_backward_workspace_bytes(place, gradients);
    if (needed > workspace.bytes) return needed;
    csr_max_backward(place, col_idx, gradients, workspace);
    return 0;
  });
}

PyObject* py_masked_row_broadcast(PyObject* /*module*/, PyObject* arguments) {
  Place place;
  Broadcast job;
  if (PyArg_ParseTuple(arguments, "O&(O&O&O&LLiL)", to_place, &place, to_pointer, &job.x, to_pointer,
                       &job.out, to_pointer, &job.mask, &job.rows, &job.width, &job.element_bytes,
                       &job.row) == 0 ||
      !succeeds([&] { masked_row_broadcast(place, job); })) {
    return nullptr;
  }
  Py_RETURN_NONE;
}

PyMethodDef ops_functions[] = {{"plan_bytes", py_plan_bytes, METH_VARARGS, nullptr},
                               {"make_plan", py_make_plan, METH_VARARGS, nullptr},
                               {"csr_max", py_csr_max, METH_VARARGS, nullptr},
                               {"csr_max_backward", py_csr_max_backward, METH_VARARGS, nullptr},
                               {"masked_row_broadcast", py_masked_row_broadcast, METH_VARARGS, nullptr},
                               {}};
PyModuleDef ops_module = {PyModuleDef_HEAD_INIT, "winnow._ops", nullptr, -1, ops_functions};

}  // namespace
}  // namespace winnow::ops

PyMODINIT_FUNC PyInit__ops() { return PyModule_Create(&winnow::ops::ops_module); }
