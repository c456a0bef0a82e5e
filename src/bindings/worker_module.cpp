// winnow._worker: the native side of the workers. python/winnow/worker/native.py gives it names and types.
#include "base/python.hpp"

#include <optional>
#include <utility>

#include "bindings/worker_operations.hpp"
#include "device/backend.hpp"
#include "worker/channel.hpp"

namespace winnow::bindings {
namespace {

PyObject* device_error = nullptr;
// Never destroyed. If exit() closed it early, the judge would kill the process, and not learn its status.
std::optional<worker::Channel>& channel = *new std::optional<worker::Channel>;
// Goes out with the next answer, and never passes through Python, where a candidate could edit it.
std::string measured;  // A record for each call.

template <typename Work>
PyObject* raising_device_errors(const Work& work) {
  try {
    return work();
  } catch (const device::OutOfMemory& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const base::MachineError& error) {
    PyErr_SetString(device_error, error.what());
  }
  return nullptr;
}

PyObject* operate(PyObject* /*module*/, PyObject* arguments) {
  const char* name = nullptr;
  const char* json = nullptr;
  if (PyArg_ParseTuple(arguments, "ss", &name, &json) == 0) return nullptr;
  return raising_device_errors([&] { return to_bytes(run_operation(name, json)); });
}

PyObject* call_model(PyObject* /*module*/, PyObject* arguments) {
  PyObject* model = nullptr;
  PyObject* inputs = nullptr;
  PyObject* list_outputs = nullptr;
  const char* plan = nullptr;
  if (PyArg_ParseTuple(arguments, "OO!Os", &model, &PyTuple_Type, &inputs, &list_outputs, &plan) == 0)
    return nullptr;
  return raising_device_errors([&]() -> PyObject* {
    call_timer().before_call(parse_call_plan(plan));
    const Owned result(PyObject_CallObject(model, inputs));
    if (!result) return nullptr;
    call_timer().after_return();
    const Owned outputs(PyObject_CallFunctionObjArgs(list_outputs, result.get(), nullptr));
    const char* json = outputs ? PyUnicode_AsUTF8AndSize(outputs.get(), nullptr) : nullptr;
    if (json == nullptr) return nullptr;
    measured += (measured.empty() ? "" : ",") + hand_over(json);
    Py_RETURN_NONE;
  });
}

PyObject* connect_channel(PyObject* /*module*/, PyObject* arguments) {
  int socket = -1;
  if (PyArg_ParseTuple(arguments, "i", &socket) == 0) return nullptr;
  channel.emplace(base::UniqueFd(socket));
  Py_RETURN_NONE;
}

PyObject* send_answer(PyObject* /*module*/, PyObject* arguments) {
  const char* body = nullptr;
  int descriptor = -1;
  if (PyArg_ParseTuple(arguments, "si", &body, &descriptor) == 0) return nullptr;
  const std::string payload =
      std::string(R"({"body":)") + body + R"(,"measured":[)" + std::exchange(measured, {}) + "]}";
  // If the judge has gone, the next receive() says so.
  channel->send(payload, descriptor >= 0 ? std::vector{descriptor} : std::vector<int>{});
  Py_RETURN_NONE;
}

PyObject* receive_request(PyObject* /*module*/, PyObject* /*arguments*/) {
  auto message = [] {
    const ReleasedGil released;
    return channel->receive();
  }();
  if (!message) Py_RETURN_NONE;
  PyObject* descriptors = PyList_New(0);
  for (base::UniqueFd& descriptor : message->descriptors) {
    PyList_Append(descriptors, Owned(PyLong_FromLong(descriptor.release())).get());
  }
  return Py_BuildValue("NN", to_bytes(message->payload), descriptors);
}

PyMethodDef worker_functions[] = {
    {"operate", operate, METH_VARARGS, nullptr},         {"call", call_model, METH_VARARGS, nullptr},
    {"connect", connect_channel, METH_VARARGS, nullptr}, {"send", send_answer, METH_VARARGS, nullptr},
    {"receive", receive_request, METH_NOARGS, nullptr},  {}};
PyModuleDef worker_module = {PyModuleDef_HEAD_INIT, "winnow._worker", nullptr, -1, worker_functions};

}  // namespace
}  // namespace winnow::bindings

PyMODINIT_FUNC PyInit__worker() {
  using namespace winnow::bindings;
  PyObject* module = PyModule_Create(&worker_module);
  device_error = PyErr_NewException("winnow._worker.DeviceError", PyExc_RuntimeError, nullptr);
  if (module != nullptr) PyModule_AddObjectRef(module, "DeviceError", device_error);
  return module;
}
