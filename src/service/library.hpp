// The tools as the Python API uses them: JSON text in, JSON text out. All of it throws UsageError,
// MachineError and Cancelled, and is safe from many threads.
#pragma once

#include <map>

#include "service/kernel_tracker.hpp"
#include "service/own_kernels.hpp"

namespace winnow::service {

class Library {
 public:
  explicit Library(std::unique_ptr<Tools> tools) : tools_(std::move(tools)) {}

  Tools& tools() { return *tools_; }
  // Enters every kernel into that store's record. Call it before anything else.
  void keep_record(const base::Path& store);
  // From a ToolRequest to a ToolResult. A fault of the machine is retried. A request with a series may name
  // that series' earlier kernels by id, if `remember` is set.
  std::string call(std::string_view request, bool remember);
  // Drops the kernels of a series.
  void forget(const std::string& series);

 private:
  struct Series {
    explicit Series(Record* record) : shelf(kernels, record) {}
    Kernels kernels;
    OwnKernels shelf;
  };
  std::shared_ptr<Series> series_of(const std::string& name);
  ToolResult call_once(const ToolRequest& request);

  std::unique_ptr<Tools> tools_;
  std::unique_ptr<store::Store> store_;
  std::unique_ptr<Record> record_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Series>> series_;
};

// Gives them back.
std::string check_options(const std::string& options);
// The name, description and parameters of each tool that `choice` names, as `--tools` does.
std::string tool_schemas(const std::string& choice);

}  // namespace winnow::service
