// winnow._core: the judge's side, for the command and the Python API. It never imports PyTorch.
// _core.pyi describes its functions.
#include <unistd.h>

#include <semaphore>

#include "agent/time_limit.hpp"
#include "base/json_fields.hpp"
#include "bindings/python_errors.hpp"
#include "bindings/python_host.hpp"
#include "cli/main.hpp"
#include "compat/exec_result.hpp"
#include "device/device_id.hpp"
#include "device/lock.hpp"
#include "mcp/server.hpp"
#include "problem/source_file.hpp"
#include "problem/suite.hpp"
#include "profile/hotspots.hpp"
#include "service/host.hpp"
#include "service/library.hpp"
#include "service/remote.hpp"
#include "service/toolbox.hpp"

namespace winnow::bindings {
namespace {

constexpr const char* kLibraryCapsule = "winnow.library";
constexpr const char* kStopCapsule = "winnow.stop";
constexpr const char* kMcpCapsule = "winnow.mcp";

// The GIL guards `library`. A call keeps its own reference, so closing never pulls it away.
struct LibraryHandle {
  std::shared_ptr<service::Library> library;
  pid_t owner = getpid();
};

template <typename T>
T& capsule_content(PyObject* capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule, name);
  if (pointer == nullptr) checked(nullptr);
  return *static_cast<T*>(pointer);
}

void destroy_library(PyObject* capsule) {
  auto* handle = static_cast<LibraryHandle*>(PyCapsule_GetPointer(capsule, kLibraryCapsule));
  if (handle->owner == getpid()) delete handle;  // A forked child must not end its parent's workers.
}

void destroy_stop(PyObject* capsule) {
  delete static_cast<std::stop_source*>(PyCapsule_GetPointer(capsule, kStopCapsule));
}

template <typename Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return work();
}

PyObject* run_main(PyObject* /*module*/, PyObject* arguments) {
  const char* python = nullptr;
  const char* package = nullptr;
  PyObject* list = nullptr;
  if (PyArg_ParseTuple(arguments, "yyO!", &python, &package, &PyList_Type, &list) == 0) return nullptr;
  std::vector<std::string> words;
  for (Py_ssize_t i = 0; i < PyList_Size(list); ++i) {
    const char* word = PyBytes_AsString(PyList_GetItem(list, i));
    if (word == nullptr) return nullptr;
    words.emplace_back(word);
  }
  return PyLong_FromLong(without_gil([&] { return cli::main({python, package}, words); }));
}

PyObject* library_capsule(std::unique_ptr<service::Tools> tools) {
  return PyCapsule_New(new LibraryHandle{std::make_shared<service::Library>(std::move(tools))},
                       kLibraryCapsule, destroy_library);
}

PyObject* open_local(PyObject* /*module*/, PyObject* arguments) {
  const char* python = nullptr;
  const char* package = nullptr;
  const char* confinement = nullptr;
  if (PyArg_ParseTuple(arguments, "yyy", &python, &package, &confinement) == 0) return nullptr;
  judge::JudgeSettings settings;
  if (const Json given = Json::parse(confinement); !given.is_null())
    settings.confinement = base::from_json<judge::Confinement>(given, base::Reading::Message);
  return library_capsule(std::make_unique<service::Toolbox>(base::Installation{python, package}, settings));
}

// The library of a Gate or of RemoteTools, and their offer.
template <typename Tools>
PyObject* library_and_offer(std::unique_ptr<Tools> tools) {
  const service::Offer offer = tools->offer();
  return Py_BuildValue("Nsi", library_capsule(std::move(tools)), offer.device.c_str(), offer.devices);
}

PyObject* open_remote(PyObject* /*module*/, PyObject* arguments) {
  const char* url = nullptr;
  if (PyArg_ParseTuple(arguments, "s", &url) == 0) return nullptr;
  return library_and_offer(without_gil([&] { return std::make_unique<service::RemoteTools>(url); }));
}

PyObject* open_gate(PyObject* /*module*/, PyObject* arguments) {
  const char* python = nullptr;
  const char* package = nullptr;
  const char* text = nullptr;
  if (PyArg_ParseTuple(arguments, "yyy", &python, &package, &text) == 0) return nullptr;
  auto settings = base::from_json<service::GateSettings>(Json::parse(text), base::Reading::Settings);
  return library_and_offer(
      std::make_unique<service::Gate>(base::Installation{python, package}, std::move(settings)));
}

struct McpHandle {
  McpHandle(std::shared_ptr<service::Library> shared, const char* package, const char* folder,
            judge::Options options)
      : library(std::move(shared)),
        store(folder, store::Store::Open::BestEffort),
        tools(library->tools(), store, {.options = std::move(options), .caller = service::Caller::Confined},
              {"", package}) {}

  std::shared_ptr<service::Library> library;
  store::Store store;
  mcp::ToolService tools;
};

void destroy_mcp(PyObject* capsule) {
  delete static_cast<McpHandle*>(PyCapsule_GetPointer(capsule, kMcpCapsule));
}

PyObject* open_mcp(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  const char* package = nullptr;
  const char* folder = nullptr;
  const char* options = nullptr;
  if (PyArg_ParseTuple(arguments, "Oyyy", &capsule, &package, &folder, &options) == 0) return nullptr;
  const auto library = capsule_content<LibraryHandle>(capsule, kLibraryCapsule).library;
  if (!library) throw base::Cancelled();
  return PyCapsule_New(
      new McpHandle(library, package, folder, judge::options_from_json(Json::parse(options))), kMcpCapsule,
      destroy_mcp);
}

PyObject* serve_mcp(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  int socket = -1;
  const char* version = nullptr;
  if (PyArg_ParseTuple(arguments, "Ois", &capsule, &socket, &version) == 0) return nullptr;
  mcp::ToolService& tools = capsule_content<McpHandle>(capsule, kMcpCapsule).tools;
  mcp::Channel channel(socket, socket);
  without_gil([&] { mcp::serve(channel, tools, version); });
  return Py_NewRef(Py_None);
}

PyObject* open_cluster(PyObject* /*module*/, PyObject* arguments) {
  const char* address = nullptr;
  const char* device = nullptr;
  if (PyArg_ParseTuple(arguments, "ss", &address, &device) == 0) return nullptr;
  service::Cluster cluster = service::host().join_cluster(address, device, {});
  return Py_BuildValue("Ni", library_capsule(std::move(cluster.tools)), cluster.devices);
}

PyObject* close_library(PyObject* /*module*/, PyObject* capsule) {
  auto& handle = capsule_content<LibraryHandle>(capsule, kLibraryCapsule);
  if (handle.owner == getpid()) {
    std::shared_ptr<service::Library> last = std::move(handle.library);
    without_gil([&last] { last.reset(); });
  }
  return Py_NewRef(Py_None);
}

PyObject* call_library(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* stop = nullptr;
  const char* request = nullptr;
  int remember = 0;
  double seconds = 0;
  if (PyArg_ParseTuple(arguments, "OypOd", &capsule, &request, &remember, &stop, &seconds) == 0)
    return nullptr;
  const std::shared_ptr<service::Library> library =
      capsule_content<LibraryHandle>(capsule, kLibraryCapsule).library;
  if (!library) throw base::Cancelled();
  const base::CancelScope scope(capsule_content<std::stop_source>(stop, kStopCapsule).get_token());
  return to_bytes(without_gil([&] {
    const agent::TimeLimit limit(seconds);
    return library->call(request, remember != 0);
  }));
}

PyObject* keep_record(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  const char* store = nullptr;
  if (PyArg_ParseTuple(arguments, "Oy", &capsule, &store) == 0) return nullptr;
  const auto library = capsule_content<LibraryHandle>(capsule, kLibraryCapsule).library;
  without_gil([&] { library->keep_record(store); });
  return Py_NewRef(Py_None);
}

PyObject* forget_series(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  const char* series = nullptr;
  if (PyArg_ParseTuple(arguments, "Os", &capsule, &series) == 0) return nullptr;
  const auto& handle = capsule_content<LibraryHandle>(capsule, kLibraryCapsule);
  if (handle.library && handle.owner == getpid()) handle.library->forget(series);
  return Py_NewRef(Py_None);
}

PyObject* new_stop(PyObject* /*module*/, PyObject* /*nothing*/) {
  return PyCapsule_New(new std::stop_source, kStopCapsule, destroy_stop);
}

PyObject* request_stop(PyObject* /*module*/, PyObject* capsule) {
  return PyBool_FromLong(capsule_content<std::stop_source>(capsule, kStopCapsule).request_stop() ? 1 : 0);
}

PyObject* hold_device(PyObject* /*module*/, PyObject* arguments) {
  const char* name = nullptr;
  PyObject* stop = nullptr;
  PyObject* on_held = nullptr;
  if (PyArg_ParseTuple(arguments, "sOO", &name, &stop, &on_held) == 0) return nullptr;
  const std::stop_token token = capsule_content<std::stop_source>(stop, kStopCapsule).get_token();
  const base::CancelScope scope(token);
  const auto lock = without_gil([&] {
    return std::make_unique<device::DeviceLock>(device::query_specs(device::resolve_device(name)),
                                                device::DeviceLock::Purpose::Measure, 0);
  });
  checked(PyObject_CallNoArgs(on_held));
  std::binary_semaphore stopped(0);  // Asleep, so that it disturbs nothing.
  const std::stop_callback wake(token, [&] { stopped.release(); });
  without_gil([&] { stopped.acquire(); });
  return Py_NewRef(Py_None);
}

PyObject* is_cancelled(PyObject* /*module*/, PyObject* /*nothing*/) {
  return PyBool_FromLong(base::cancelled() ? 1 : 0);
}

PyObject* version_of_core(PyObject* /*module*/, PyObject* /*nothing*/) {
  return PyUnicode_FromString(std::string(base::version()).c_str());
}

std::string device_name(const std::string& text) { return device::resolve_device(text).name(); }

// A function from bytes to bytes.
template <std::string (*kFunction)(const std::string&)>
PyObject* on_bytes(PyObject* /*module*/, PyObject* argument) {
  char* data = nullptr;
  if (PyBytes_AsStringAndSize(argument, &data, nullptr) != 0) return nullptr;
  return to_bytes(without_gil([&] { return kFunction(data); }));
}

PyObject* load_problem(PyObject* /*module*/, PyObject* arguments) {
  const char* package = nullptr;
  const char* name = nullptr;
  const char* text = nullptr;
  Py_ssize_t size = 0;
  if (PyArg_ParseTuple(arguments, "yyz#", &package, &name, &text, &size) == 0) return nullptr;
  return to_bytes(base::dump_json(base::json_of(without_gil([&] {
    return text != nullptr ? problem::make_problem(name, std::string_view(text, size))
                           : problem::load_problem({"", package}, name);
  }))));
}

PyObject* load_candidate(PyObject* /*module*/, PyObject* arguments) {
  const char* entry_points = nullptr;
  const char* name = nullptr;
  const char* text = nullptr;
  Py_ssize_t size = 0;
  if (PyArg_ParseTuple(arguments, "yyz#", &entry_points, &name, &text, &size) == 0) return nullptr;
  const auto entry =
      base::from_json<problem::EntryPoints>(Json::parse(entry_points), base::Reading::Settings);
  return to_bytes(base::dump_json(base::json_of(without_gil([&] {
    return text != nullptr ? problem::make_source(name, std::string_view(text, size), entry)
                           : problem::read_source(name, entry);
  }))));
}

PyObject* suite_problem(PyObject* /*module*/, PyObject* arguments) {
  const char* folder = nullptr;
  const char* choice = nullptr;
  if (PyArg_ParseTuple(arguments, "yy", &folder, &choice) == 0) return nullptr;
  auto place = base::from_json<problem::SuitePlace>(Json::parse(choice), base::Reading::Settings);
  place.folder = folder;
  return to_bytes(place.one().string());
}

PyMethodDef core_functions[] = {{"main", run_main, METH_VARARGS, nullptr},
                                {"open_local", guarded<open_local>, METH_VARARGS, nullptr},
                                {"open_cluster", guarded<open_cluster>, METH_VARARGS, nullptr},
                                {"open_remote", guarded<open_remote>, METH_VARARGS, nullptr},
                                {"open_gate", guarded<open_gate>, METH_VARARGS, nullptr},
                                {"open_mcp", guarded<open_mcp>, METH_VARARGS, nullptr},
                                {"serve_mcp", guarded<serve_mcp>, METH_VARARGS, nullptr},
                                {"close", guarded<close_library>, METH_O, nullptr},
                                {"call", guarded<call_library>, METH_VARARGS, nullptr},
                                {"forget", guarded<forget_series>, METH_VARARGS, nullptr},
                                {"keep_record", guarded<keep_record>, METH_VARARGS, nullptr},
                                {"new_stop", new_stop, METH_NOARGS, nullptr},
                                {"request_stop", guarded<request_stop>, METH_O, nullptr},
                                {"hold_device", guarded<hold_device>, METH_VARARGS, nullptr},
                                {"version", version_of_core, METH_NOARGS, nullptr},
                                {"cancelled", is_cancelled, METH_NOARGS, nullptr},
                                {"load_problem", guarded<load_problem>, METH_VARARGS, nullptr},
                                {"load_candidate", guarded<load_candidate>, METH_VARARGS, nullptr},
                                {"suite_problem", guarded<suite_problem>, METH_VARARGS, nullptr},
                                {"least_times", guarded<on_bytes<profile::least_times>>, METH_O, nullptr},
                                {"resolve_device", guarded<on_bytes<device_name>>, METH_O, nullptr},
                                {"check_options", guarded<on_bytes<service::check_options>>, METH_O, nullptr},
                                {"tool_schemas", guarded<on_bytes<service::tool_schemas>>, METH_O, nullptr},
                                {"exec_result", guarded<on_bytes<compat::exec_result_text>>, METH_O, nullptr},
                                {}};
PyModuleDef core_module = {PyModuleDef_HEAD_INIT, "winnow._core", nullptr, -1, core_functions};

}  // namespace
}  // namespace winnow::bindings

PyMODINIT_FUNC PyInit__core() {
  winnow::bindings::provide_host();
  return PyModule_Create(&winnow::bindings::core_module);
}
