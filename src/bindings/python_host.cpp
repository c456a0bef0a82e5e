#include "bindings/python_host.hpp"

#include "base/json_fields.hpp"
#include "base/text_decoder.hpp"
#include "bindings/python_errors.hpp"
#include "service/host.hpp"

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

// The tools behind a Cluster of winnow._cluster.
class ClusterTools final : public service::Tools {
 public:
  explicit ClusterTools(Owned cluster) : cluster_(std::move(cluster)) {}

  ~ClusterTools() override {
    const HeldGil gil;
    const Owned cluster = std::move(cluster_);
    if (!Owned(PyObject_CallMethod(cluster.get(), "close", nullptr))) PyErr_WriteUnraisable(cluster.get());
  }

  service::ToolResult call(const service::ToolRequest& request,
                           const judge::Progress& /*progress*/) override {
    try {
      const auto answer = base::parse_json(send(base::dump_json(to_json(request)), request.series));
      if (!answer) throw base::MachineError("a node's answer is not JSON: " + answer.error().message);
      return service::result_from_json(*answer);
    } catch (const base::MachineError& error) {
      return {service::ToolStatus::MachineFault, error.what()};
    }
  }

 private:
  std::string send(const std::string& request, const std::string& series) const {
    const HeldGil gil;
    return string_from_bytes(
        checked(PyObject_CallMethod(cluster_.get(), "call", "yy", request.c_str(), series.c_str())));
  }

  Owned cluster_;
};

service::Cluster join_cluster(const std::string& address, const std::string& device,
                              const std::optional<judge::Confinement>& confinement) {
  const std::string confined = base::dump_json(base::json_of(confinement));
  const HeldGil gil;
  const Owned join = checked(imported("winnow._engine", "join_cluster").release());
  Owned cluster =
      checked(PyObject_CallFunction(join.get(), "ssy", address.c_str(), device.c_str(), confined.c_str()));
  const Owned devices = checked(PyObject_CallMethod(cluster.get(), "devices", nullptr));
  const Owned on_gpus = checked(PyObject_GetAttrString(cluster.get(), "on_gpus"));
  return {std::make_unique<ClusterTools>(std::move(cluster)), static_cast<int>(PyLong_AsLong(devices.get())),
          on_gpus.get() == Py_True};
}

void serve_http(const std::string& settings) {
  const HeldGil gil;
  const Owned serve = checked(imported("winnow._server", "serve").release());
  checked(PyObject_CallFunction(serve.get(), "y", settings.c_str()));
}

}  // namespace

void provide_host() {
  base::as_utf8 = decode_in_python;
  service::host() = {join_cluster, serve_http, torch_version};
}

}  // namespace winnow::bindings
