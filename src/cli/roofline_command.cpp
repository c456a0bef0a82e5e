#include "cli/tool_client.hpp"

namespace winnow::cli {
namespace {

class RooflineCommand final : public Command {
 public:
  Help help() const override {
    return {"roofline", "Measure a device's bandwidth, throughput and launch floor",
            "winnow roofline --device cuda:0"};
  }

  void declare(Arguments& arguments) override {
    arguments.option("--device", options_.device, "cpu, cuda or cuda:N (default: a GPU if there is one)");
    arguments.flag("--refresh", refresh_, "Measures again, and replaces the cached figures");
  }

  int run(const Context& context) override {
    return call_and_print(context, {service::kGetGpuSpecs, {}, {}, options_, {{"refresh", refresh_}}});
  }

 private:
  judge::Options options_;
  bool refresh_ = false;
};

}  // namespace

std::unique_ptr<Command> roofline_command() { return std::make_unique<RooflineCommand>(); }

}  // namespace winnow::cli
