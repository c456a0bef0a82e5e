#include "bindings/python_host.hpp"

#include "base/text_decoder.hpp"
#include "bindings/python_errors.hpp"
#include "sweep/host.hpp"

namespace winnow::bindings {
namespace {

std::string string_from_bytes(const Owned& bytes) {
  char* data = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(bytes.get(), &data, &size) != 0) checked(nullptr);
  return {data, static_cast<std::size_t>(size)};
}

std::string torch_version() {
  const HeldGil gil;
  const Owned version = checked(imported("importlib.metadata", "version").release());
  const Owned text(PyObject_CallFunction(version.get(), "s", "torch"));
  if (text) return string_from_bytes(checked(PyUnicode_AsUTF8String(text.get())));
  PyErr_Clear();  // A PyTorch that was built in place has no metadata.
  return "unknown";
}

std::string decode_in_python(std::string_view bytes) {
  const HeldGil gil;
  const Owned decode = checked(imported("winnow._text", "as_utf8").release());
  return string_from_bytes(checked(PyObject_CallFunction(decode.get(), "(N)", to_bytes(bytes))));
}

void close_cluster(PyObject* cluster) {
  const HeldGil gil;
  const Owned last_reference(cluster);
  if (!Owned(PyObject_CallMethod(cluster, "close", nullptr))) PyErr_WriteUnraisable(cluster);
}

sweep::Cluster join_cluster(const sweep::ClusterSettings& settings) {
  const HeldGil gil;
  const Owned join = checked(imported("winnow._engine", "join_cluster").release());
  const std::shared_ptr<PyObject> cluster(
      checked(PyObject_CallFunction(join.get(), "ssy", settings.address.c_str(), settings.device.c_str(),
                                    settings.hidden.c_str()))
          .release(),
      close_cluster);
  const auto call = [cluster](const std::string& request, const std::string& series) {
    const HeldGil calling;
    return string_from_bytes(
        checked(PyObject_CallMethod(cluster.get(), "call", "y#y", request.data(),
                                    static_cast<Py_ssize_t>(request.size()), series.c_str())));
  };
  const Owned devices = checked(PyObject_CallMethod(cluster.get(), "devices", nullptr));
  return {call, static_cast<int>(PyLong_AsLong(devices.get()))};
}

}  // namespace

void provide_host() {
  base::as_utf8 = decode_in_python;
  sweep::host() = {join_cluster, torch_version};
}

}  // namespace winnow::bindings
