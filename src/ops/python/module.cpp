// winnow._ops: winnow/ops.hpp for Python. A struct is a tuple of its members, and a pointer is an integer.
#include <optional>
#include <stdexcept>

#include "base/python.hpp"
#include "winnow/ops.hpp"

namespace winnow::ops {
namespace {

// Python's error is already set.
struct BadArgument {};

// Reads a tuple from left to right, as the braces of an initialiser evaluate. PyArg_ParseTuple would take a
// fifth of a small graph's whole call.
class Members {
 public:
  explicit Members(PyObject* tuple) : tuple_(tuple) {}

  std::int64_t integer() { return checked(PyLong_AsLongLong(next()), -1LL); }
  int small_integer() { return static_cast<int>(integer()); }
  double real() { return checked(PyFloat_AsDouble(next()), -1.0); }
  template <typename T = void>
  T* pointer() {
    return static_cast<T*>(checked<void*>(PyLong_AsVoidPtr(next()), nullptr));
  }
  Members tuple() { return Members(next()); }
  // Nothing for None, or at the end.
  std::optional<Members> optional_tuple() {
    PyObject* item = position_ < PyTuple_Size(tuple_) ? next() : Py_None;
    return item == Py_None ? std::nullopt : std::optional(Members(item));
  }

 private:
  template <typename T>
  static T checked(T value, T on_failure) {
    if (value == on_failure && PyErr_Occurred() != nullptr) throw BadArgument{};
    return value;
  }

  PyObject* next() { return checked<PyObject*>(PyTuple_GetItem(tuple_, position_++), nullptr); }

  PyObject* tuple_;
  Py_ssize_t position_ = 0;
};

Place to_place(Members of) { return {of.small_integer(), of.pointer(), of.small_integer()}; }
Indices to_indices(Members of) { return {of.pointer(), of.integer(), of.integer() != 0}; }
Graph to_graph(Members of) { return {to_indices(of.tuple()), to_indices(of.tuple()), of.integer()}; }
Features to_features(Members of) {
  return {of.pointer(), Dtype{of.small_integer()}, of.integer(), of.integer()};
}
Maxima to_maxima(Members of) { return {of.pointer(), of.pointer<std::int64_t>(), of.real()}; }

Plan to_plan(std::optional<Members> of) {
  return of ? Plan{of->pointer(), of->integer(), of->integer(), of->integer()} : Plan{};
}

Workspace to_workspace(std::optional<Members> of) {
  return of ? Workspace{of->pointer(), static_cast<std::size_t>(of->integer())} : Workspace{};
}

Gradients to_gradients(Members of) {
  return {of.pointer(), of.pointer<std::int64_t>(),
          of.pointer(), Dtype{of.small_integer()},
          of.integer(), of.integer(),
          of.integer()};
}

Broadcast to_broadcast(Members of) {
  return {of.pointer(), of.pointer(),       of.pointer<bool>(), of.integer(),
          of.integer(), of.small_integer(), of.integer()};
}

template <typename Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return work();
}

PyObject* py_plan_bytes(Members arguments) {
  const Place place = to_place(arguments.tuple());
  return PyLong_FromSize_t(plan_bytes(place, to_graph(arguments.tuple())));
}

PyObject* py_make_plan(Members arguments) {
  const Place place = to_place(arguments.tuple());
  const Graph graph = to_graph(arguments.tuple());
  const Workspace memory = to_workspace(arguments.tuple());
  const Plan plan = without_gil([&] { return make_plan(place, graph, memory); });
  return Py_BuildValue("LLL", plan.pieces, plan.parts, plan.merges);
}

// Most calls need no workspace. So this returns 0 when it has run, or else the bytes to call it again with.
PyObject* py_csr_max(Members arguments) {
  const Place place = to_place(arguments.tuple());
  const Graph graph = to_graph(arguments.tuple());
  const Features features = to_features(arguments.tuple());
  const Maxima out = to_maxima(arguments.tuple());
  const Plan given = to_plan(arguments.optional_tuple());
  const Workspace workspace = to_workspace(arguments.optional_tuple());
  const Plan* plan = given.memory != nullptr ? &given : nullptr;
  const std::size_t needed = csr_max_workspace_bytes(place, graph, features, out.argmax != nullptr, plan);
  if (needed > workspace.bytes) return PyLong_FromSize_t(needed);
  without_gil([&] { csr_max(place, graph, features, out, workspace, plan); });
  return PyLong_FromSize_t(0);
}

PyObject* py_screened_csr_max(Members arguments) {
  const Place place = to_place(arguments.tuple());
  const Graph graph = to_graph(arguments.tuple());
  const Features features = to_features(arguments.tuple());
  const Maxima out = to_maxima(arguments.tuple());
  const bool done = without_gil([&] { return screened_csr_max(place, graph, features, out); });
  return PyBool_FromLong(static_cast<long>(done));
}

// Returns what py_csr_max does.
PyObject* py_csr_max_backward(Members arguments) {
  const Place place = to_place(arguments.tuple());
  const Indices col_idx = to_indices(arguments.tuple());
  const Gradients gradients = to_gradients(arguments.tuple());
  const Workspace workspace = to_workspace(arguments.optional_tuple());
  const std::size_t needed = csr_max_backward_workspace_bytes(place, gradients);
  if (needed > workspace.bytes) return PyLong_FromSize_t(needed);
  without_gil([&] { csr_max_backward(place, col_idx, gradients, workspace); });
  return PyLong_FromSize_t(0);
}

PyObject* py_masked_row_broadcast(Members arguments) {
  const Place place = to_place(arguments.tuple());
  const Broadcast job = to_broadcast(arguments.tuple());
  without_gil([&] { masked_row_broadcast(place, job); });
  Py_RETURN_NONE;
}

template <PyObject* (*kFunction)(Members)>
PyObject* with_python_errors(PyObject* /*module*/, PyObject* arguments) {
  try {
    return kFunction(Members(arguments));
  } catch (const BadArgument&) {
    return nullptr;
  } catch (const std::invalid_argument& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const std::runtime_error& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  }
  return nullptr;
}

PyMethodDef ops_functions[] = {
    {"plan_bytes", with_python_errors<py_plan_bytes>, METH_VARARGS, nullptr},
    {"make_plan", with_python_errors<py_make_plan>, METH_VARARGS, nullptr},
    {"csr_max", with_python_errors<py_csr_max>, METH_VARARGS, nullptr},
    {"screened_csr_max", with_python_errors<py_screened_csr_max>, METH_VARARGS, nullptr},
    {"csr_max_backward", with_python_errors<py_csr_max_backward>, METH_VARARGS, nullptr},
    {"masked_row_broadcast", with_python_errors<py_masked_row_broadcast>, METH_VARARGS, nullptr},
    {}};
PyModuleDef ops_module = {PyModuleDef_HEAD_INIT, "winnow._ops", nullptr, -1, ops_functions};

}  // namespace
}  // namespace winnow::ops

PyMODINIT_FUNC PyInit__ops() { return PyModule_Create(&winnow::ops::ops_module); }
